"""A video, a folder of frames or a bag, with its signals, as one stream of frames and motion."""

from __future__ import annotations

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame, Series
from drivecap_ros.sources.alignment import aligned
from drivecap_ros.sources.beside import TABLE_ENDINGS, table_beside
from drivecap_ros.sources.can import CanSignals
from drivecap_ros.sources.inputs import frame_files, is_bag
from drivecap_ros.sources.signals import load_signals

Selection = Callable[[Series], NDArray[np.bool_]]
"""Given the times of all frames, marks those that will be looked at."""


@dataclass(frozen=True)
class Recording:
    """Frames and motion in time order, in seconds from the first frame. It can be read more than once."""

    path: Path
    duration: float
    _stream: Callable[[Selection | None], Iterable[RawFrame | MotionSample]]
    _table: Iterable[MotionSample]
    _times: Series | None = None
    start_stamp: float | None = None
    """The first frame's time on the recording's own clock, usually since 1970. A video has none."""

    def __iter__(self) -> Iterator[RawFrame | MotionSample]:
        return self.read()

    def frame_times(self) -> Series:
        """A bag has to be read through for this."""
        if self._times is not None:
            return self._times
        return np.array([item.t for item in self._stream(None) if isinstance(item, RawFrame)])

    def read(self, select: Selection | None = None) -> Iterator[RawFrame | MotionSample]:
        """With `select`, a source may leave out the other frames, to save decoding them."""
        return heapq.merge(self._table, self._stream(select), key=lambda item: item.t)

    def between(self, start: float, end: float) -> Recording:
        """The frames and motion of a span, on the same time line. Little else of a video is decoded."""

        def inside(times: Series) -> NDArray[np.bool_]:
            return (times >= start) & (times <= end)

        def stream(select: Selection | None) -> Iterator[RawFrame | MotionSample]:
            items = self.read(lambda times: inside(times) & (select(times) if select else True))
            return takewhile(lambda item: item.t <= end, dropwhile(lambda item: item.t < start, items))

        times = None if self._times is None else self._times[inside(self._times)]
        return Recording(self.path, min(end, self.duration), stream, (), times, self.start_stamp)


@contextmanager
def open_recording(
    path: str | Path,
    signals: str | Path | None = None,
    *,
    signals_offset: float | None = None,
    motion: bool = True,
    image_topic: str | None = None,
    motion_topics: Sequence[str] = (),
    can: CanSignals | None = None,
    frame_rate: float | None = None,
    speed_unit: str | None = None,
) -> Iterator[Recording]:
    """Open and check a video, a folder of frames or a bag.

    Motion comes from `signals`, else from the table beside a video or from a bag's topics; with
    `motion=False`, from none of them. `signals_offset` is how many seconds into the table the input starts.
    `can` says how to read a bag's raw CAN frames. `frame_rate` is for a folder of frames that has no times,
    and `speed_unit` for a table that names none.
    """
    path = Path(path)
    _check_readable(path)
    if sum((signals is not None, bool(motion_topics or can), not motion)) > 1:
        raise DrivecapError("choose only one of --signals, --motion-topic (or --dbc) and --no-signals")
    if signals is None and motion:
        signals = table_beside(path)
    if signals is None and signals_offset is not None:
        raise DrivecapError(f"{path}: --signals-offset was given, but there is no signal table")

    def table(duration: float, start_stamp: float | None, created: str = "") -> Iterable[MotionSample]:
        if signals is None:
            return []
        loaded = load_signals(signals, speed_unit)
        return aligned(signals, loaded, signals_offset, duration, start_stamp, created)

    if is_bag(path) or (path.is_dir() and not frame_files(path)):
        from drivecap_ros.sources.bag import Bag

        with Bag(path, image_topic, motion_topics if motion and signals is None else None, can) as bag:
            samples = table(bag.duration, bag.start_stamp)
            yield Recording(path, bag.duration, lambda _: bag, samples, None, bag.start_stamp)
        return
    if image_topic or motion_topics or can:
        raise DrivecapError(f"{path}: only a bag has topics to choose from")
    from drivecap_ros.sources.frames import FrameFolder
    from drivecap_ros.sources.video import Video

    video = FrameFolder(path, frame_rate) if path.is_dir() else Video(path)
    start_stamp, created = (None, video.created) if isinstance(video, Video) else (video.start_stamp, "")
    yield Recording(
        path,
        video.duration,
        lambda select: video.frames(select(video.times) if select else None),
        table(video.duration, start_stamp, created),
        video.times,
        start_stamp,
    )


def _check_readable(path: Path) -> None:
    if not path.exists():
        raise DrivecapError(f"{path}: no such file or folder")
    if not os.access(path, os.R_OK):
        raise DrivecapError(f"{path}: permission denied")
    if path.is_dir():
        return
    if not path.is_file():
        raise DrivecapError(f"{path}: a pipe or a device cannot be read twice; give a file")
    if not path.stat().st_size:
        raise DrivecapError(f"{path}: the file is empty")
    if path.suffix.lower() in TABLE_ENDINGS:
        raise DrivecapError(f"{path}: a table, not a video or a bag; give it with --signals")
    if path.name == "metadata.yaml" or path.suffix == ".zstd":
        raise DrivecapError(f"{path}: only a part of a bag; give its folder")
