"""Compiled models on disk."""

from __future__ import annotations

import hashlib
import logging
import mmap
import os
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

_log = logging.getLogger(__name__)

_LIMIT_BYTES = 10 << 30  # each new set of adapt weights adds a gigabyte


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drivecap"


def cached(
    name: str, identity: str, make: Callable[[], bytes | memoryview], stale: bool = False
) -> memoryview:
    """What `make` returns, made once for each `identity` however many processes ask.

    A damaged or `stale` file is made again. A folder that cannot be written costs time but is no fault.
    """
    path = cache_folder() / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.blob"
    if not stale and (content := _read(path)) is not None:
        return content
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        except OSError as error:
            _log.warning("cannot cache %s, so every start will be slow: %s", name, error)
            return memoryview(make())
        if not stale and (content := _read(path)) is not None:  # another process made it while we waited
            return content
        content = memoryview(make())
        return (_write(path, content) and _read(path)) or content


def page_out(content: memoryview) -> None:
    """Stop counting cached content against this process's memory. It is read again when touched."""
    if isinstance(content.obj, mmap.mmap):
        content.obj.madvise(mmap.MADV_DONTNEED)


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4, "big")


def _read(path: Path) -> memoryview | None:
    """The file is mapped, so that a backend can use the weights in it where they lie."""
    try:
        with path.open("rb") as file:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        path.touch()  # marks it as in use
    content, checksum = whole[:-4], whole[-4:]
    return content if content and checksum == _checksum(content) else None


def _write(path: Path, content: memoryview) -> bool:
    partial = path.with_suffix(".partial")  # only the holder of the lock writes it
    try:
        with partial.open("wb") as file:
            file.writelines([content, _checksum(content)])
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        _log.warning("cannot cache %s, so every start will be slow: %s", path.name, error)
        return False
    with suppress(OSError):  # another process may be pruning too
        _prune(path.parent)
    return True


def _prune(folder: Path) -> None:
    """Delete what has gone unused for longest, down to the limit."""
    files = sorted(folder.glob("*.blob"), key=lambda path: -path.stat().st_mtime_ns)
    total = files[0].stat().st_size
    for path in files[1:]:
        total += path.stat().st_size
        if total > _LIMIT_BYTES:
            path.unlink()
