"""Compiled models on disk."""

from __future__ import annotations

import hashlib
import logging
import os
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock

_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drivecap"


def cached(name: str, identity: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, made once for each `identity` however many processes ask.

    A damaged file is made again. A folder that cannot be written costs time but is no fault.
    """
    path = cache_folder() / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.blob"
    if (content := _read(path)) is not None:
        return content
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        except OSError as error:
            _log.warning("cannot cache %s, so every start will be slow: %s", name, error)
            return make()
        if (content := _read(path)) is None:  # unless another process made it while we waited
            content = make()
            _write(path, content)
        return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "big")


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb", buffering=0) as file:
            checksum, content = file.read(4), file.readall()
    except OSError:
        return None
    return content if content and checksum == _checksum(content) else None


def _write(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")  # only the holder of the lock writes it
    try:
        with partial.open("wb") as file:
            file.writelines([_checksum(content), content])
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        _log.warning("cannot cache %s, so every start will be slow: %s", path.name, error)
