"""Finds the files of a pretrained model, in a folder or on the Hugging Face hub."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError, first_line

_PINNED = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_DAY = 86_400


def bound_timeout() -> None:
    """A huge HF_HUB_ETAG_TIMEOUT means "wait", but from 25 days it overflows in the hub's HTTP library."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)


def locate_pretrained(role: str, name: str, files: Sequence[str]) -> tuple[Path, list[tuple[int, int]]]:
    """The folder that has `files`, and their sizes and times. The network is used only while one is missing.

    `name` is a folder or `owner/name`, optionally with `@revision`. `role` is for messages.
    """
    folder = Path(name)
    if not folder.is_dir():
        folder = _download(role, name, files)
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise DrivecapError(f"{role} '{name}' has no {' or '.join(missing)}")
    stats = [(folder / file).stat() for file in files]
    return folder.resolve(), [(stat.st_size, stat.st_mtime_ns) for stat in stats]


def _download(role: str, name: str, files: Sequence[str]) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    repo, _, revision = name.partition("@")
    revision = revision or _PINNED.get(repo, "main")
    # The hub's own look-up imports its HTTP client, which is a fifth of the wait for the first caption.
    snapshot = Path(HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots", revision)
    if revision == _PINNED.get(repo) and all((snapshot / file).is_file() for file in files):
        return snapshot

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    bound_timeout()
    try:
        for file in files:
            path = try_to_load_from_cache(repo, file, revision=revision)
            if not isinstance(path, str):
                path = hf_hub_download(repo, file, revision=revision)
    except Exception as error:  # the hub's HTTP library, and so its errors, change between releases
        raise DrivecapError(
            f"cannot download {file} of {role} '{name}', needed once: {first_line(error)}"
        ) from error
    return Path(str(path)).parent
