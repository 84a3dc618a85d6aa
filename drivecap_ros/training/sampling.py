"""Which span, frames and readings stand for a segment. The rules are ADAPT's."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.types import SAME_TIME, MotionSample, Series

POINTS = 32
"""A segment is first sampled this often. A clip of another length picks from those points."""
SHORTEST_SECONDS = 2
_BRIDGED_SECONDS = 1.5  # so a 1 Hz receiver may be late, but a fix that it missed is never made up
_HELD_SECONDS = 1.0  # before the first reading and after the last


def cut(start: float, end: float, duration: float) -> tuple[float, float] | None:
    """A labelled span, kept inside its video and grown to 2 s. None if it is reversed or starts too late."""
    if end > duration:
        end = math.floor(duration) if float(end).is_integer() else duration
    if end < start:
        return None
    if (missing := SHORTEST_SECONDS - (end - start)) > 0:
        if start < SHORTEST_SECONDS:
            end += missing
        elif missing <= 1 or duration - end < SHORTEST_SECONDS:
            start -= missing
        else:
            start, end = start - missing / 2, end + missing / 2
    return start, min(end, duration)


def picks(length: int, count: int) -> NDArray[np.intp]:
    """`count` evenly spread indices into a series, from its first to its last."""
    return np.rint(np.linspace(0, length - 1, count)).astype(np.intp)


def frame_times(span: tuple[float, float], frames: int) -> Series:
    """A clip shows the newest frame at each of these, as FFmpeg's `fps` filter does."""
    start, end = span
    return start + (picks(POINTS, frames) + 0.5) * (end - start) / POINTS


def signal_times(span: tuple[float, float], frames: int) -> Series:
    return np.linspace(*span, POINTS)[picks(POINTS, frames)]


class MotionLog:
    """Speed and heading at any time of a drive, and NaN where they were not measured."""

    def __init__(self, samples: Iterable[MotionSample]) -> None:
        rows = np.array([(s.t, s.speed, s.heading) for s in samples], np.float64).reshape(-1, 3)
        self._speeds, self._headings = (rows[np.isfinite(rows[:, n])][:, [0, n]].T for n in (1, 2))
        self._headings[1] = np.unwrap(self._headings[1])

    def speed(self, times: Series) -> Series:
        return _measured_at(times, *self._speeds)

    def heading(self, times: Series) -> Series:
        return _measured_at(times, *self._headings)

    def signals(self, span: tuple[float, float], frames: int) -> NDArray[np.float32]:
        """(frames, 2): degrees turned clockwise since the point before, which is 0 at first, and speed."""
        times = signal_times(span, frames)
        course = -np.degrees(self.heading(times))
        turned = 180 - (180 - np.diff(course, prepend=course[0])) % 360
        return np.stack([turned, self.speed(times)], 1).astype(np.float32)


def _measured_at(times: Series, t: Series, values: Series) -> Series:
    if not len(t):
        return np.full(len(times), np.nan)
    bridged = max(_BRIDGED_SECONDS, 1.25 * min(float(np.median(np.diff(t))), 2.0)) if len(t) > 1 else 0
    before = t[np.maximum(t.searchsorted(times + SAME_TIME, "right") - 1, 0)]
    after = t[np.minimum(t.searchsorted(times - SAME_TIME), len(t) - 1)]
    near = np.abs(times - np.clip(times, t[0], t[-1])) <= _HELD_SECONDS + SAME_TIME
    return np.where(near & (after - before <= bridged), np.interp(times, t, values), np.nan)
