"""Other people's models, from the Hugging Face hub or a folder. No code that comes with them is run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from drivecap_ros.drive.errors import DrivecapError, first_line, listed
from drivecap_ros.model.hub import bound_timeout


def load(kind: str, name: str, **options: Any) -> Any:
    """`kind` names the class in transformers that reads it."""
    import transformers

    bound_timeout()
    transformers.logging.set_verbosity_error()  # `load_model` checks the one warning that matters
    try:
        return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise DrivecapError(f"cannot load {name}: {first_line(error)}") from error


def load_model(kind: str, name: str) -> Any:
    """In float32. Weights that the files lack would be left random, so that is refused."""
    import transformers
    from huggingface_hub import utils as hub

    shows_downloads = not hub.are_progress_bars_disabled()
    transformers.logging.disable_progress_bar()  # the bar for reading weights, and with it the hub's
    if shows_downloads:
        hub.enable_progress_bars()
    model, report = load(kind, name, dtype="float32", output_loading_info=True)
    if missing := report["missing_keys"]:
        raise DrivecapError(f"cannot load {name}: it has no weights for {listed(sorted(missing))}")
    return model


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def identity(name: str) -> str:
    """A cache's name for a model. That of a folder changes with the files in it."""
    if not (folder := Path(name)).is_dir():
        return name
    return f"{folder.resolve()} {max((file.stat().st_mtime_ns for file in folder.iterdir()), default=0)}"
