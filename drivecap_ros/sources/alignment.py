"""Puts a signal table on its input's time line."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError, naming
from drivecap_ros.sources.signals import Signals
from drivecap_ros.sources.times import clock_seconds, into_clock, is_date

_log = logging.getLogger(__name__)


def aligned(
    path: str | Path,
    signals: Signals,
    offset: float | None,
    duration: float,
    start: float | None,
    created: str,
) -> Signals:
    """The table at `path`, in seconds from the first frame of an input that starts `offset` into it.

    With no `offset`, that is found from the input's `start` stamp. A video's `created` tag is only a hint.
    """
    with naming(path):
        if offset is None:
            offset = _offset(path, signals, duration, start, created)
        return _shifted(path, signals, offset, duration)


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


def _shifted(path: str | Path, signals: Signals, offset: float, duration: float) -> Signals:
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
