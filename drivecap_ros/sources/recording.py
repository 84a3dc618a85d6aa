"""A video or a bag, with its signals, as one stream of frames and motion."""

from __future__ import annotations

import heapq
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame, Series
from drivecap_ros.sources.can import CanSignals
from drivecap_ros.sources.signals import load_signals

_log = logging.getLogger(__name__)

Selection = Callable[[Series], NDArray[np.bool_]]
"""Given the times of all frames, marks those that will be looked at."""

_BAG_ENDINGS = (".bag", ".db3", ".mcap")
_TABLE_ENDINGS = (".csv", ".tsv", ".CSV", ".TSV")
_CAPTION_HEADER = b"source,t,action,narration,"


@dataclass(frozen=True)
class Recording:
    """Frames and motion in time order, in seconds from the first frame. It can be read more than once."""

    path: Path
    duration: float
    _stream: Callable[[Selection | None], Iterable[RawFrame | MotionSample]]
    _table: Iterable[MotionSample]
    _times: Series | None = None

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
) -> Iterator[Recording]:
    """Open and check a video or a bag.

    Motion comes from `signals`, else from the table beside a video or from a bag's topics; with
    `motion=False`, from none of them. `signals_offset` is how many seconds into the table the input starts.
    `can` says how to read a bag's raw CAN frames.
    """
    path = Path(path)
    _check_readable(path)
    if sum((signals is not None, bool(motion_topics or can), not motion)) > 1:
        raise DrivecapError("choose only one of --signals, --motion-topic (or --dbc) and --no-signals")
    if signals is None and motion:
        signals = table_beside(path)
    if signals is None and signals_offset is not None:
        raise DrivecapError(f"{path}: --signals-offset was given, but there is no signal table")

    with ExitStack() as stack:
        if is_bag(path):
            from drivecap_ros.sources.bag import Bag

            from_topics = motion and signals is None
            bag = stack.enter_context(Bag(path, image_topic, motion_topics if from_topics else None, can))
            table = _aligned(signals, signals_offset, bag.duration, bag.start_stamp)
            yield Recording(path, bag.duration, lambda _: bag, table)
        else:
            from drivecap_ros.sources.video import Video

            if image_topic or motion_topics or can:
                raise DrivecapError(f"{path}: only a bag has topics to choose from")
            video = Video(path)
            table = _aligned(signals, signals_offset, video.duration, None)
            yield Recording(
                path,
                video.duration,
                lambda select: video.frames(select(video.times) if select else None),
                table,
                video.times,
            )


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix in _BAG_ENDINGS


def table_beside(video: Path) -> Path | None:
    """The table with a video's stem, unless it holds captions that we wrote."""
    if is_bag(video):
        return None
    for ending in _TABLE_ENDINGS:
        if (table := video.with_suffix(ending)).is_file() and not _holds_captions(table):
            return table
    return None


def _holds_captions(table: Path) -> bool:
    with table.open("rb") as file:
        start = file.read(100)
    # A spreadsheet may have saved it again, with a byte-order mark, quotes or semicolons.
    return _CAPTION_HEADER in start.replace(b'"', b"").replace(b";", b",")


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
    if path.suffix in _TABLE_ENDINGS:
        raise DrivecapError(f"{path}: a table, not a video or a bag; give it with --signals")
    if path.name == "metadata.yaml" or path.suffix == ".zstd":
        raise DrivecapError(f"{path}: only a part of a bag; give its folder")


def _aligned(
    path: str | Path | None, offset: float | None, duration: float, start_stamp: float | None
) -> Iterable[MotionSample]:
    """A table's samples on the input's time line."""
    if path is None:
        return []
    signals = load_signals(path)
    span = signals.t[-1]
    if offset is None and signals.clock_start is not None:
        if start_stamp is not None and -duration < start_stamp - signals.clock_start < span:
            offset = start_stamp - signals.clock_start
        elif start_stamp is None and abs(span - duration) <= STALE_SECONDS:
            _log.warning(
                "%s has clock times and the video's length, so both are taken to start together", path
            )
        else:
            raise DrivecapError(
                f"{path}: its clock times cannot be matched to the input (the table lasts {span:.1f} s, the "
                f"input {duration:.1f} s); say how far into the table the input starts with --signals-offset"
            )
    samples = replace(signals, t=(signals.t - (offset or 0)).round(6))
    first, last = samples.t[0], samples.t[-1]
    extent = f"its times run from {first:.1f} to {last:.1f} s, and the input from 0 to {duration:.1f} s"
    if not (first <= duration and last >= 0):
        raise DrivecapError(f"{path}: {extent}, so they do not overlap; shift them with --signals-offset")
    if first > STALE_SECONDS or last < duration - STALE_SECONDS:
        _log.warning("%s: %s; elsewhere, motion comes from the video", path, extent)
    return samples
