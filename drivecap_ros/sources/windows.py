"""Cuts a recording into causal windows that end on a regular grid."""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.ahead import read_ahead
from drivecap_ros.drive.buffer import WindowBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import SAME_TIME, MotionSample, RawFrame, Series, Window, WindowSpec
from drivecap_ros.sources.limits import check_rate
from drivecap_ros.sources.recording import Recording

_log = logging.getLogger(__name__)

_AHEAD = 3  # windows; some cost a model far more than others
_STALE_FRAME_SECONDS = 0.5  # a window whose newest frame is older than this ends at that frame
_HELD_SAMPLES = 50_000


def windows(recording: Recording, spec: WindowSpec, rate: float) -> Generator[Window, None, None]:
    """Windows that end at 1/rate, 2/rate and so on, up to the last frame, wherever there is a new frame.

    An input shorter than 1/rate gives one window. The next few are decoded while the caller works.
    """
    check_rate(rate)
    yield from read_ahead(_cut(recording, spec, rate), _AHEAD)


def whole_window(recording: Recording, spec: WindowSpec) -> Generator[Window, None, None]:
    """One window that spans the input, with frames evenly spaced by number, as ADAPT's authors take them."""
    times, count = recording.frame_times(), len(spec.frame_offsets)
    faults: list[str] = []
    window = None
    if len(times):
        chosen = times[np.arange(count) * (len(times) - 1) // (count - 1)]
        if spec.motion_seconds > -spec.frame_offsets[0]:  # motion is wanted for every frame
            spec = replace(spec, motion_seconds=spec.motion_seconds + float(times[-1] - times[0]))
        buffer = WindowBuffer(replace(spec, frame_offsets=tuple((chosen - times[-1]).tolist())))
        for item in recording.read(lambda every: np.isin(every, chosen)):
            if isinstance(item, RawFrame):
                if item.t in chosen:
                    buffer.add_frame(item)
            elif item.t <= times[-1] + SAME_TIME:
                buffer.add_motion(item)
        window = _sound_window(buffer, faults)
    _report(recording, window is not None, faults)
    assert window is not None
    yield window


def needed_frames(times: Series, spec: WindowSpec, rate: float) -> NDArray[np.bool_]:
    """Marks the frames that enter some window."""
    newest = times[np.diff(_tick(times, rate), append=np.inf) > 0]
    needed = np.zeros(len(times), bool)
    scale = spec.offset_scale(newest - times[0])
    for offset in spec.frame_offsets:
        needed[np.maximum(times.searchsorted(newest + scale * offset + SAME_TIME, "right") - 1, 0)] = True
    return needed


def _tick(t: Any, rate: float) -> Any:
    """The first time on the grid at or after `t`."""
    return np.maximum(np.ceil((t - SAME_TIME) * rate), 1) / rate


def _cut(recording: Recording, spec: WindowSpec, rate: float) -> Iterator[Window]:
    buffer = WindowBuffer(spec)
    faults: list[str] = []
    shown = -1.0
    for end in _fill(buffer, recording.read(partial(needed_frames, spec=spec, rate=rate)), rate):
        window = _sound_window(buffer, faults)
        if window is not None and window.t > shown:
            shown = window.t
            stale = end - window.t > _STALE_FRAME_SECONDS
            yield window if stale else Window(end, window.frames, buffer.motion(end))
    _report(recording, shown >= 0, faults)


def _report(recording: Recording, any_window: bool, faults: list[str]) -> None:
    if not any_window:
        raise DrivecapError(f"{recording.path}: no frame can be decoded")
    if faults:
        _log.warning("%s: dropped %d faulty frames; the first: %s", recording.path, len(faults), faults[0])


def _fill(buffer: WindowBuffer, items: Iterable[RawFrame | MotionSample], rate: float) -> Iterator[float]:
    """Feeds the buffer, and pauses at the end of each window to give its time."""
    newest, due = 0.0, math.inf
    later: deque[MotionSample] = deque(maxlen=_HELD_SAMPLES)
    for item in items:
        if isinstance(item, RawFrame):
            if item.t > due + SAME_TIME:
                yield due
            newest, due = item.t, float(_tick(item.t, rate))
            while later:
                buffer.add_motion(later.popleft())
            buffer.add_frame(item)
        elif item.t > min(due, newest + _STALE_FRAME_SECONDS) + SAME_TIME:
            later.append(item)  # kept back, or a gap in the camera would push this window's motion out
        else:
            buffer.add_motion(item)
    if due <= newest + SAME_TIME:
        yield due
    elif due == 1 / rate:
        yield newest


def _sound_window(buffer: WindowBuffer, faults: list[str]) -> Window | None:
    while True:
        try:
            return buffer.window()
        except DrivecapError as error:  # the buffer has dropped that frame
            faults.append(str(error))
