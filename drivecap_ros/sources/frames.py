"""A folder of pictures as a video."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError, naming
from drivecap_ros.drive.types import Image, RawFrame, Series
from drivecap_ros.sources.columns import Quantity, find_column
from drivecap_ros.sources.inputs import frame_files, time_files
from drivecap_ros.sources.limits import check_frame_rate, check_frame_size
from drivecap_ros.sources.table import Layout, Table, read_table, read_text
from drivecap_ros.sources.times import clock_seconds, epoch_scale, is_date, read_times

_log = logging.getLogger(__name__)

_TIMES = Layout([(Quantity.TIME,)], "timestamp, or nothing but a time on each line")
_UNIX_TIME = re.compile(r"(?<!\d)(\d{9,19})(?:\.(\d+)|[_-](\d{9}))?(?!\d)")
_DATE = re.compile(r"(?<!\d)(\d{4})\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)(?:\.(\d+)|\D?(\d{3,9}))?$")
_FRAMES_TO_TRY = 30


class FrameFolder:
    """Times come from a file of time stamps, else from names that are stamps, else from `frame_rate`."""

    def __init__(self, path: Path, frame_rate: float | None = None) -> None:
        with naming(path):
            files = _one_series(frame_files(path))
            times = _listed_times(files, time_files(path))
            times = _named_times(files) if times is None else times
            times = _counted_times(files, frame_rate) if times is None else times
            times, order = np.unique(times, return_index=True)
            step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
            check_frame_rate(1 / step if step else np.inf)
            self._files = [files[index] for index in order]
            self._check_pictures()
        self.start_stamp = float(times[0]) if is_date(times[0]) else None
        self.times = (times - times[0]).round(6)
        self.duration = float(self.times[-1] + step)

    def frames(self, wanted: NDArray[np.bool_] | None = None) -> Iterator[RawFrame]:
        for index in range(len(self.times)) if wanted is None else np.flatnonzero(wanted).tolist():
            yield RawFrame(float(self.times[index]), partial(_pixels, self._files[index]))

    def _check_pictures(self) -> None:
        for file in self._files[1:_FRAMES_TO_TRY]:
            with suppress(DrivecapError):
                _pixels(file)
                return
        _pixels(self._files[0])


def _pixels(file: Path) -> Image:
    """Upright, and in 8 bits. The size is checked before any pixel is decoded."""
    image = None
    with suppress(OSError, ValueError, cv2.error, PIL.Image.DecompressionBombError):
        with PIL.Image.open(file) as picture:
            check_frame_size(*picture.size)
        image = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise DrivecapError(f"{file.name} is not a whole picture, or is far too large")
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)


def _one_series(files: list[Path]) -> list[Path]:
    """Without a stray picture such as a cover. Two cameras must not be shuffled into one drive."""
    patterns = [re.sub(r"\d+(\.\d+)?", "#", file.name.lower()) for file in files]
    series = [pattern for pattern, count in Counter(patterns).items() if count > 1]
    if len(series) > 1:
        raise DrivecapError(
            f"several series of pictures ({series[0]}, {series[1]}); give each its own folder"
        )
    if not series:
        raise DrivecapError("its pictures are not numbered, so their order is unknown")
    return [file for file, pattern in zip(files, patterns, strict=True) if pattern == series[0]]


def _listed_times(files: list[Path], places: list[Path]) -> Series | None:
    if (path := next(filter(Path.is_file, places), None)) is None:
        return None
    with naming(path):
        lines = enumerate(read_text(path).splitlines(), 1)
        cells = {number: line.strip() for number, line in lines if line.strip()[:1] not in ("", "#")}
        if next(iter(cells.values()), "")[:1].isdigit():
            table = Table(["time"], ";", list(cells), {0: list(cells.values())})
        else:
            table = read_table(path, _TIMES)
        column = find_column(table.titles, Quantity.TIME)
        assert column is not None
        times = read_times(table, column)
        if len(times) != len(files):
            raise DrivecapError(f"{len(times)} times for {len(files)} pictures")
        if not (rising := np.diff(times) >= 0).all():
            raise table.fault(column, int(rising.argmin()) + 1, "does not follow the time before it")
        if column.scale is None and not is_date(times[0]) and np.median(np.diff(times)) > STALE_SECONDS:
            raise DrivecapError("these may not be seconds; put a line such as time_ms or time_s above them")
    return times


def _named_times(files: list[Path]) -> Series | None:
    times = [_stamp_in(file.stem) for file in files]
    return None if None in times or len(set(times)) < len(times) else np.array(times)


def _stamp_in(name: str) -> float | None:
    if re.fullmatch(r"\d{1,8}\.\d+", name):
        return float(name)
    for whole, *fraction in reversed(_UNIX_TIME.findall(name)):
        if scale := epoch_scale(int(whole)):
            return float(f"{whole}.{''.join(fraction)}") * scale
    if match := _DATE.search(name):
        with suppress(ValueError):
            return clock_seconds("{}-{}-{} {}:{}:{}.{}{}0".format(*match.groups("")))
    return None


def _counted_times(files: list[Path], frame_rate: float | None) -> Series:
    """A number that is missing from the names is a gap in time."""
    if frame_rate is None:
        raise DrivecapError("its frames have no times; give --frame-rate, or add a timestamps.txt")
    check_frame_rate(frame_rate)
    numbers = [re.findall(r"\d+", file.stem) for file in files]
    changing = [place for place in zip(*numbers, strict=False) if len(set(place)) > 1]
    steps = np.ones(len(files) - 1)
    if len(changing) > 1 and len({number[-1] for number in numbers}) <= len(files) / 2:
        _log.warning("%s: more than one number changes in the names; is it one camera?", files[0].parent)
    elif len(changing) == 1 and (apart := np.diff(np.array(changing[0], float))).min() > 0:
        steps = np.maximum(np.round(apart / np.median(apart)), 1)
    return np.concatenate([[0], np.cumsum(steps)]) / frame_rate
