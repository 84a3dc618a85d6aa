"""A video, a folder of frames or a bag, with its signals, as one stream of frames and motion."""

from __future__ import annotations

import heapq
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError, naming
from drivecap_ros.drive.types import MotionSample, RawFrame, Series
from drivecap_ros.sources.can import CanSignals
from drivecap_ros.sources.captions import CAPTIONS
from drivecap_ros.sources.inputs import frame_files, is_bag
from drivecap_ros.sources.signals import SIGNALS, Signals, load_signals
from drivecap_ros.sources.table import has_header, read_text
from drivecap_ros.sources.times import clock_seconds, into_clock, is_date

_log = logging.getLogger(__name__)

Selection = Callable[[Series], NDArray[np.bool_]]
"""Given the times of all frames, marks those that will be looked at."""

_TABLE_ENDINGS = (".csv", ".tsv", ".gpx", ".CSV", ".TSV", ".GPX")
_LARGEST_CAPTION_TABLE = 1_000_000
_CAPTION_HEADER = b"source,t,action,narration,"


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
        with naming(signals):
            offset = signals_offset
            if offset is None:
                offset = _offset(signals, loaded, duration, start_stamp, created)
            return _aligned(signals, loaded, offset, duration)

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


def table_beside(video: Path) -> Path | None:
    """The table or GPX track that gives a video or a folder of frames its motion by default."""
    return next((table for table in tables_beside(video) if not _is_caption_table(table)), None)


def tables_beside(video: Path) -> list[Path]:
    """Those that are named like it, except captions that we wrote."""
    if is_bag(video):
        return []
    if video.name in ("", ".."):
        video = video.resolve()
    stem = video.name if video.is_dir() else video.stem
    tables = (video.parent / f"{stem}{ending}" for ending in _TABLE_ENDINGS)
    return [table for table in tables if table.is_file() and not _is_ours(table)]


def _is_ours(table: Path) -> bool:
    with suppress(OSError), table.open("rb") as file:
        # A spreadsheet may have saved it again, with a byte-order mark, quotes or semicolons.
        return _CAPTION_HEADER in file.read(100).replace(b'"', b"").replace(b";", b",")
    return False


def _is_caption_table(table: Path) -> bool:
    with suppress(DrivecapError, OSError):  # reading it as signals names the fault
        text = read_text(table, _LARGEST_CAPTION_TABLE)
        return has_header(text, CAPTIONS) and not has_header(text, SIGNALS)
    return False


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


def _offset(
    path: str | Path, signals: Signals, duration: float, start_stamp: float | None, created: str
) -> float:
    """How far into a table the input starts, where their clocks or their lengths show it."""
    first, span = signals.clock_start, float(signals.t[-1])
    if first is None:
        return 0.0
    if start_stamp is not None:
        offset = into_clock(start_stamp, first) if is_date(start_stamp) else start_stamp - first
        if -duration < offset < span:
            return offset
    elif abs(span - duration) <= STALE_SECONDS:
        _log.warning("%s has clock times and the video's length, so both are taken to start together", path)
        return 0.0
    hint = ""
    with suppress(ValueError):
        if -duration < (offset := into_clock(clock_seconds(created), first)) < span + duration:
            hint = f" ({offset:.1f}, if the video's creation time is that of its start)"
    raise DrivecapError(
        f"its clock times cannot be matched to the input (the table lasts {span:.1f} s, the input "
        f"{duration:.1f} s); say how far into the table the input starts with --signals-offset{hint}"
    )


def _aligned(path: str | Path, signals: Signals, offset: float, duration: float) -> Signals:
    """A table on the input's time line."""
    t = (signals.t - offset).round(6)
    extent = f"its times run from {t[0]:.1f} to {t[-1]:.1f} s, and the input from 0 to {duration:.1f} s"
    if not (t[0] <= duration and t[-1] >= 0):
        raise DrivecapError(f"{extent}, so they do not overlap; shift them with --signals-offset")
    near = t[~np.isnan(signals.values[:, 0]) & (t > -STALE_SECONDS) & (t < duration + STALE_SECONDS)]
    if not near.size:
        raise DrivecapError(f"it has no speed for 0 to {duration:.1f} s; shift it with --signals-offset")
    if np.diff([0, *near.tolist(), duration]).max() > STALE_SECONDS:
        _log.warning("%s: %s; where it has no speed, motion comes from the video", path, extent)
    return replace(signals, t=t)
