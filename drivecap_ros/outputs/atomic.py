"""Files that appear whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError

UNFINISHED = ".drivecap-{}.part"


def check_writable(path: str | Path) -> None:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise DrivecapError(f"cannot write {path}: it is a folder or a device")
    if not target.parent.is_dir():
        raise DrivecapError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise DrivecapError(f"cannot write {path}: it is read-only")


@contextmanager
def staged(path: str | Path) -> Iterator[Path]:
    """An empty file to write, which becomes `path` only if the block ends without an exception."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    temporary = target.with_name(UNFINISHED.format(secrets.token_hex(6)))
    try:
        try:
            temporary.touch(exist_ok=False)
        except OSError as error:
            raise DrivecapError(f"cannot write {path}: {error.strerror}") from None
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        if temporary.exists():
            temporary.unlink()
