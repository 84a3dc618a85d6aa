"""The clips of a converted data set, as ADAPT takes them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.pictures import centre_square
from drivecap_ros.drive.types import SAME_TIME, Image, MotionSample, RawFrame, Series
from drivecap_ros.training.dataset import Drive, Label, read_drives
from drivecap_ros.training.frame_cache import ClipFile, Pieces
from drivecap_ros.training.sampling import MotionLog, frame_times

CACHE_FOLDER = ".cache"


@dataclass(frozen=True)
class Clip:
    id: str
    frames: Image
    """(T, size, size, 3), RGB."""
    signals: NDArray[np.float32]
    """(T, 2): degrees turned clockwise since the frame before, and speed. NaN where they are missing."""
    narration: str
    reasoning: str


class Clips(Sequence[Clip]):
    """The segments of one split, by video and then by number. Threads and processes may share it.

    Decoded frames are kept in `cache`, by default a folder inside `folder`; with False, nowhere. With a
    `margin`, they are that many pixels wider on either side, for a crop to be drawn from.
    """

    def __init__(
        self,
        folder: str | Path,
        split: str,
        frames: int,
        size: int = 224,
        cache: str | Path | Literal[False] | None = None,
        margin: int = 0,
    ) -> None:
        self._margin = margin
        self.folder, self._split, self._frames, self._size = Path(folder), split, frames, size
        self._cache = None if cache is False else Path(cache or self.folder / CACHE_FOLDER)
        self._drives = {drive.bag.name: drive for drive in read_drives(self.folder, split)}
        self.segments = [label for drive in self._drives.values() for label in drive.segments(split)]
        self._log: tuple[str, MotionLog] | None = None

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, index: int) -> Clip:  # type: ignore[override]
        label = self.segments[index]
        drive = self._drives[label.video]
        pixels, signals = self._cached(drive, label) or self._decoded(drive, label)
        return Clip(label.id, pixels, signals, label.annotation.narration, label.annotation.reasoning)

    def signals(self, index: int) -> NDArray[np.float32]:
        """A clip's signals, without decoding its frames. Going through them in order reads each bag once."""
        label, log = self.segments[index], self._log
        if log is None or log[0] != label.video:
            with self._drives[label.video].opened() as recording:
                log = self._log = label.video, MotionLog(s for s in recording if isinstance(s, MotionSample))
        return log[1].signals(_span(label), self._frames)

    def key(self, index: int) -> str:
        """It changes whenever a clip's pixels would, so what is computed from them can be cached under it."""
        label, shape = self.segments[index], f"{self._frames}x{self._size}+{self._margin}"
        return f"{self._drives[label.video].origin}-{label.number}-{shape}"

    def _cached(self, drive: Drive, label: Label) -> tuple[Image, np.ndarray] | None:
        if self._cache is None:
            return None
        labels = drive.segments(self._split)
        spans = [_span(each) for each in labels]
        file = ClipFile(
            self._cache,
            label.video,
            (drive.origin, spans),
            len(spans),
            self._frames,
            self._size,
            self._margin,
        )

        def pieces() -> Pieces:
            samples: list[MotionSample] = []
            times = np.concatenate([frame_times(span, self._frames) for span in spans])
            for place, image in self._pictures(drive, times, samples):
                yield file.frame_offset(*divmod(place, self._frames)), image
            log = MotionLog(samples)
            for clip, span in enumerate(spans):
                yield file.signals_offset(clip), log.signals(span, self._frames)

        return file.read(labels.index(label)) if file.is_filled() or file.fill(pieces) else None

    def _decoded(self, drive: Drive, label: Label) -> tuple[Image, np.ndarray]:
        samples: list[MotionSample] = []
        pictures = self._pictures(drive, frame_times(_span(label), self._frames), samples)
        pixels = np.stack([image for _, image in pictures])
        return pixels, MotionLog(samples).signals(_span(label), self._frames)

    def _pictures(
        self, drive: Drive, times: Series, samples: list[MotionSample]
    ) -> Iterator[tuple[int, Image]]:
        """In one pass, the newest frame at each of `times` with its place there. Motion goes to `samples`."""
        waiting = np.argsort(times, kind="stable")[::-1].tolist()

        def shown(frame: RawFrame, until: float) -> Iterator[tuple[int, Image]]:
            image = None
            while waiting and times[waiting[-1]] + SAME_TIME < until:
                image = centre_square(frame.load(), self._size, self._margin) if image is None else image
                yield waiting.pop(), image

        newest = None
        with drive.opened() as recording:
            for item in recording:
                if isinstance(item, MotionSample):
                    samples.append(item)
                else:
                    yield from shown(newest or item, item.t)
                    newest = item
        assert newest is not None  # a bag without frames does not open
        yield from shown(newest, np.inf)


def _span(label: Label) -> tuple[float, float]:
    assert label.cut is not None
    return label.cut
