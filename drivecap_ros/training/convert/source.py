"""What every kind of source gives the bag writer."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.pictures import jpeg, shrink
from drivecap_ros.drive.types import MotionSample, Series
from drivecap_ros.sources.recording import Recording
from drivecap_ros.training.dataset import FORMAT_VERSION, Label

_JPEG_QUALITY = 75
_EARLY = 0.9  # of a period: 30 Hz becomes an even 15 Hz however its stamps jitter


class Picture(NamedTuple):
    t: float
    jpeg: NDArray[np.uint8]


@dataclass(frozen=True)
class Quality:
    """Frames are shrunk and left out to stay within these."""

    long_side: int
    rate: float


@dataclass(frozen=True)
class Contents:
    duration: float
    labels: Sequence[Label]
    items: Iterable[Picture | MotionSample]
    """In time order."""
    remarks: list[str] = field(default_factory=list)
    """What the bag will lack. Reading `items` may add to it."""


@dataclass(frozen=True)
class Source:
    """One bag to be. Nothing is decoded until it is opened."""

    name: str
    files: Sequence[Path]
    facts: object
    """Whatever else the bag depends on."""
    opened: Callable[[], AbstractContextManager[Contents]]

    def origin(self) -> str:
        """The same wherever the files lie, so a download can be moved without converting it again."""
        files = [
            part for path in self.files for part in (sorted(path.iterdir()) if path.is_dir() else [path])
        ]
        stats = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        return hashlib.sha256(ascii((FORMAT_VERSION, self.name, stats, self.facts)).encode()).hexdigest()[:32]


class Skip(NamedTuple):
    """A drive that has no bag. Those with the same `reason` are counted together."""

    reason: str
    detail: str


def contents_of(
    recording: Recording, labels: Sequence[Label], quality: Quality, remarks: list[str]
) -> Contents:
    times = recording.frame_times()
    kept = _thinned(times, quality.rate)
    wanted = set(times[kept].tolist())

    def items() -> Iterator[Picture | MotionSample]:
        for item in recording.read(lambda _: kept):
            if isinstance(item, MotionSample):
                yield item
            elif item.t in wanted:
                try:
                    yield Picture(item.t, jpeg(shrink(item.load(), quality.long_side), _JPEG_QUALITY))
                except DrivecapError:
                    remarks.append("frames that cannot be decoded")

    # A bag's own duration is by the recorder's clock.
    return Contents(float(2 * times[-1] - times[-2:][0]), labels, items(), remarks)


def _thinned(times: Series, rate: float) -> NDArray[np.bool_]:
    kept, due = np.zeros(len(times), bool), -np.inf
    for index, t in enumerate(times.tolist()):
        if t >= due:
            kept[index], due = True, t + _EARLY / rate
    return kept
