"""A folder with one file for each input. A file appears whole, and replaces that input's older one."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.atomic import UNFINISHED


def part_name(path: Path) -> str:
    """The same however the input's path is spelt."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:20]


@contextmanager
def in_use(folder: Path) -> Iterator[bool]:
    """Make the folder, and tell whether no other run has it.

    A run that is alone clears away what killed runs left half written, and the folder if it stays empty.
    """
    new = not folder.exists()
    try:
        folder.mkdir(exist_ok=True)
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        cause = "it is a file, not a folder" if folder.is_file() else error.strerror
        raise DrivecapError(f"cannot write {folder}: {cause}") from None
    try:
        alone = True
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for file in folder.glob(UNFINISHED.format("*")):
                file.unlink()
        except OSError as error:  # some network file systems have no locks; then nothing is cleared
            alone = not isinstance(error, BlockingIOError)
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_SH)
        yield alone
    finally:
        with suppress(OSError):
            if new:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                folder.rmdir()
        os.close(handle)
