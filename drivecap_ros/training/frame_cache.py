"""Decoded clips on disk: one file for each bag, mapped a clip at a time."""

from __future__ import annotations

import hashlib
import logging
import math
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from filelock import FileLock

from drivecap_ros.drive.types import Image
from drivecap_ros.outputs.atomic import staged

_log = logging.getLogger(__name__)

_VERSION = 1  # part of every file's name: raise it when the layout or the preprocessing changes
_SPARE_BYTES = 2 << 30  # a cache must not take the room that a checkpoint needs

Pieces = Iterable[tuple[int, np.ndarray]]
"""Arrays, each with its offset in the file."""


class ClipFile:
    """`count` records, each the (frames, size, size, 3) pixels of a clip and then its (frames, 2) signals.

    Nothing stays open or mapped between calls, so memory and open files do not grow with the data set.
    """

    def __init__(
        self, folder: Path, name: str, identity: object, count: int, frames: int, size: int, margin: int = 0
    ) -> None:
        digest = hashlib.sha256(repr((_VERSION, identity, frames, size, margin)).encode()).hexdigest()[:16]
        self._path = folder / f"{name[:40]}-{digest}.clips"
        self._shape = frames, size, size + 2 * margin, 3
        self._pixel_bytes = math.prod(self._shape)
        self._record_bytes = self._pixel_bytes + frames * 2 * 4
        self._bytes = count * self._record_bytes

    def frame_offset(self, clip: int, frame: int) -> int:
        return clip * self._record_bytes + frame * self._pixel_bytes // self._shape[0]

    def signals_offset(self, clip: int) -> int:
        return clip * self._record_bytes + self._pixel_bytes

    def read(self, clip: int) -> tuple[Image, np.ndarray]:
        record = np.memmap(self._path, np.uint8, "r", clip * self._record_bytes, self._record_bytes)
        pixels, signals = np.array(record[: self._pixel_bytes]), np.array(record[self._pixel_bytes :])
        return pixels.reshape(self._shape), signals.view(np.float32).reshape(-1, 2)

    def is_filled(self) -> bool:
        return self._path.is_file() and self._path.stat().st_size == self._bytes

    def fill(self, pieces: Callable[[], Pieces]) -> bool:
        """Write the file once, however many processes ask. False if there is no room or no permission."""
        folder = self._path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock")):
                if self.is_filled():
                    return True
                if shutil.disk_usage(folder).free < self._bytes + _SPARE_BYTES:
                    raise OSError(0, "the disk is nearly full")
                with staged(self._path) as temporary, temporary.open("r+b") as file:
                    for offset, array in pieces():
                        file.seek(offset)
                        file.write(array.tobytes())
        except OSError as error:
            _log.warning("cannot cache frames in %s, so reading will be slow: %s", folder, error.strerror)
            return False
        return True
