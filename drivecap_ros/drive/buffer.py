"""The window buffer that files, live topics and training share."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import deque
from contextlib import suppress

import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.kinematics import integral
from drivecap_ros.drive.pictures import centre_square, shrink
from drivecap_ros.drive.types import (
    SAME_TIME,
    Frame,
    Motion,
    MotionSample,
    RawFrame,
    Series,
    Window,
    WindowSpec,
)

STALE_SECONDS = 2.0
"""Motion older than this says nothing about now. It leaves room for a 1 Hz receiver to be late."""
_LEAD_SECONDS = 5.0  # how far motion may run ahead of the camera, whose frames take longer to arrive
_HELD_SECONDS = 1.0  # the slowest sensor whose value a faster log may repeat


class _Signal:
    """The last `seconds` of one measured quantity."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.samples: deque[tuple[float, float]] = deque()

    def add(self, t: float, value: float | None) -> None:
        if value is None or not math.isfinite(value):
            return
        if self.samples and t <= self.samples[-1][0]:
            if self.samples[-1][0] - t < STALE_SECONDS / 4:  # repeated or slightly out of order
                return
            self.samples.clear()
        self.samples.append((t, value))
        while self.samples[0][0] < t - self._seconds:
            self.samples.popleft()

    def between(self, start: float, end: float) -> tuple[Series, Series] | None:
        """Times and values in the span, or None if they are stale at its end."""
        t, values = np.array(self.samples, np.float64).reshape(-1, 2).T
        inside = (t >= start - SAME_TIME) & (t <= end + SAME_TIME)
        if not inside.any() or t[inside][-1] < end - STALE_SECONDS:
            return None
        return t[inside], values[inside]


def _updates(t: Series, values: Series) -> tuple[Series, Series]:
    """The readings without those that only repeat a slow or coarse sensor, and would make steps of a ramp."""
    changed = np.diff(values, prepend=np.nan) != 0
    changes = t[changed]
    # A value that has stood for longer than the one before it is really constant.
    expected = changes[-1] + min(_HELD_SECONDS, 1.2 * (changes[-1] - changes[-2])) if len(changes) > 1 else 0
    awaited = len(changes) > 1 and t[-1] < expected - SAME_TIME
    following = np.append(changes[1:], t[-1] if awaited else np.inf)[np.cumsum(changed) - 1]
    kept = changed | (following - t >= _HELD_SECONDS - SAME_TIME)
    return t[kept], values[kept]


def _heading_at(times: Series, t: Series, heading: Series) -> Series:
    """Between fixes of a slower sensor the turn goes on; holding the heading would end it."""
    t, heading = _updates(t, np.unwrap(heading))
    rate = (heading[-1] - heading[-2]) / (t[-1] - t[-2]) if len(t) > 1 else 0.0
    return np.interp(times, t, heading) + rate * np.maximum(times - t[-1], 0)


class MotionBuffer:
    """Takes readings as they come, and gives the `seconds` of motion before a time."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._speed, self._yaw_rate, self._heading = (_Signal(seconds + _LEAD_SECONDS) for _ in range(3))

    def add(self, sample: MotionSample) -> None:
        self._speed.add(sample.t, sample.speed)
        self._yaw_rate.add(sample.t, sample.yaw_rate)
        self._heading.add(sample.t, sample.heading)

    def until(self, t: float) -> Motion | None:
        """Motion measured up to `t`, or None if there is no recent speed."""
        start = t - self._seconds
        if (speeds := self._speed.between(start, t)) is None:
            return None
        updates = _updates(*speeds)
        times = speeds[0][speeds[0] <= updates[0][-1]]
        speed = np.interp(times, *updates)
        rates, headings = self._yaw_rate.between(start, t), self._heading.between(start, t)
        # Some publishers leave the angular velocity at zero and fill only the pose.
        if rates is not None and (headings is None or rates[1].any()):
            return Motion(times, speed, integral(times, np.interp(times, *rates)))
        if headings is not None:
            return Motion(times, speed, _heading_at(times, *headings))
        return Motion(times, speed)


class WindowBuffer:
    """Takes frames and motion as they come, and gives the window that ends at the newest frame.

    No frame is decoded twice, and most only if they enter a window. When a stream's time runs backwards, as
    when a bag loops, its history is dropped.
    """

    def __init__(self, spec: WindowSpec) -> None:
        self.spec = spec
        self._frames: list[RawFrame | Frame] = []
        self._motion = MotionBuffer(spec.motion_seconds)

    def add_frame(self, frame: RawFrame) -> None:
        if self._frames and frame.t < self._frames[-1].t:
            self._frames.clear()
        elif self._frames and frame.t == self._frames[-1].t:
            self._frames.pop()
        self._frames.append(frame)
        del self._frames[: self._index_at(frame.t + self.spec.frame_offsets[0])]
        if self.spec.clip:  # seconds of whole frames could take gigabytes
            with suppress(DrivecapError):  # it is raised again if a window needs the frame
                self._frames[-1] = self._reduced(frame)

    def add_motion(self, sample: MotionSample) -> None:
        self._motion.add(sample)

    def window(self) -> Window | None:
        """The newest window, or None before the first frame. A frame that cannot be decoded raises once."""
        if not self._frames:
            return None
        t = self._frames[-1].t
        scale = self.spec.offset_scale(t - self._frames[0].t)
        frames = tuple(self._decoded(self._index_at(t + scale * lag)) for lag in self.spec.frame_offsets)
        return Window(t, frames, self.motion(t))

    def motion(self, t: float) -> Motion | None:
        return self._motion.until(t)

    def _index_at(self, t: float) -> int:
        """The last frame at or before `t`, else the first."""
        return max(0, bisect_right(self._frames, t + SAME_TIME, key=lambda frame: frame.t) - 1)

    def _reduced(self, frame: RawFrame) -> Frame:
        reduce = centre_square if self.spec.clip else shrink
        return Frame(frame.t, reduce(frame.load(), self.spec.long_side))

    def _decoded(self, index: int) -> Frame:
        frame = self._frames[index]
        if isinstance(frame, RawFrame):
            del self._frames[index]
            frame = self._reduced(frame)
            self._frames.insert(index, frame)
        return frame
