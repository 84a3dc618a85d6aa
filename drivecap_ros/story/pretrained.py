"""Other people's models, from the Hugging Face hub or a folder. No code that comes with them is run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from drivecap_ros.drive.errors import DrivecapError, first_line
from drivecap_ros.model.downloads import bound_timeout


def load(kind: str, name: str, **options: Any) -> Any:
    """`kind` names the class in transformers that reads it."""
    import transformers

    bound_timeout()
    try:
        return getattr(transformers, kind).from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise DrivecapError(f"cannot load {name}: {first_line(error)}") from error


def device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def identity(name: str) -> str:
    """A cache's name for a model. That of a folder changes with the files in it."""
    if not (folder := Path(name)).is_dir():
        return name
    return f"{folder.resolve()} {max((file.stat().st_mtime_ns for file in folder.iterdir()), default=0)}"
