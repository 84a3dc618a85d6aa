"""Live frames and motion into paced windows, and what is wrong with them. It needs no ROS."""

from __future__ import annotations

import math
from collections.abc import Mapping

from drivecap_ros.drive.buffer import STALE_SECONDS, WindowBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame, Window, WindowSpec
from drivecap_ros.nodes.health import SILENT_SECONDS, Drops, Health, Level, Meter

JUMP_BACK_SECONDS = 0.5
"""A stamp that falls back further means a loop or a seek. One that falls back less is out of order."""
_STAMP_ROUNDING = 1e-3
_SKEW_SECONDS = 1.0  # more than a camera's delay
_ENOUGH_HZ = 3.0
_VIDEO_ALONE = "so captions come from the video alone"


class Feed:
    """`now` is always the steady time of arrival, and `t` a stamp."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self.buffer: WindowBuffer | None = None
        self.first = self._due = self._newest = math.inf
        self._frames, self._windows, self._drops = Meter(), Meter(), Drops()
        self._unstamped = False
        self._resets = 0
        self._was_due = math.inf
        self._camera_lead = math.nan
        self._motion_leads: dict[str, float] = {}
        self._speeds = Meter()

    def want(self, spec: WindowSpec) -> None:
        # A restarted model usually wants the same, and then finds the history ready.
        if self.buffer is None or self.buffer.spec != spec:
            self.buffer = WindowBuffer(spec)

    def note_frame(self, t: float, stamped: bool, now: float) -> None:
        """A frame has arrived, whether or not it will be added."""
        self._camera_lead, self._unstamped = t - now, not stamped

    def note_motion(self, topic: str, sample: MotionSample, now: float) -> None:
        self._motion_leads[topic] = sample.t - now
        if sample.speed is not None and math.isfinite(sample.speed):
            self._speeds.tick(now)

    def arrival_time(self, clock: float, now: float) -> float:
        """A stamp for motion that has none: `clock`, unless the camera is on another one."""
        camera = now + self._camera_lead
        return camera if abs(camera - clock) > _SKEW_SECONDS else clock

    def add_motion(self, sample: MotionSample) -> None:
        assert self.buffer
        self.buffer.add_motion(sample)

    def add_frame(self, frame: RawFrame, now: float, wanted: bool = True) -> Window | None:
        """The window that ends at this frame, if one is due and `wanted`."""
        assert self.buffer
        if 0 <= (back := self._newest - frame.t) < JUMP_BACK_SECONDS:
            self._drops.add(now, f"its stamp is {'before' if back else 'the same as'} the last frame's")
            return None
        if back > 0:
            if math.isfinite(back):  # the motion goes too, lest a lap's speeds be narrated in the next
                self.buffer = WindowBuffer(self.buffer.spec)
                self._resets += 1
            self.first, self._due = frame.t, frame.t + 1 / self._rate
            self._was_due = now
        self._newest = frame.t
        self._frames.tick(now)
        self.buffer.add_frame(frame)
        if frame.t < self._due - _STAMP_ROUNDING:
            return None
        self._was_due = now
        window = self._decodable_window(self.buffer, now) if wanted else None
        if window is None or window.t != frame.t:
            return None
        # Stepping from the last due time keeps the mean rate exact, whatever the camera's.
        self._due = max(self._due + 1 / self._rate, frame.t + 0.5 / self._rate)
        self._windows.tick(now)
        return window

    def _decodable_window(self, buffer: WindowBuffer, now: float) -> Window | None:
        while True:  # each failure takes one frame out of the buffer
            try:
                return buffer.window()
            except DrivecapError as error:
                self._drops.add(now, str(error))

    def camera_health(self, link: Health, arrivals: Meter, no_clock: bool, now: float) -> Health:
        """`link` is the subscription's own health."""
        values = {
            **link.values,
            "window_rate_hz": self._windows.rate(now),
            "dropped": self._drops.count,
            "time_resets": self._resets,
            "stamps": "arrival time" if self._unstamped else "header",
        }
        level, faults = link.level, [link.message] * (link.level is not Level.OK)
        if not faults:
            if self._drops.running(now):
                blind = not self._windows.running(now)
                level = Level.ERROR if blind else Level.WARN
                faults.append(f"{'no usable frame' if blind else 'dropped a frame'}: {self._drops.cause}")
            rate = arrivals.rate(arrivals.last)  # up to now, a camera that has just stopped would look slow
            if arrivals.settled(arrivals.last) and rate < min(_ENOUGH_HZ, 0.7 * self._rate):
                faults.append(f"only {rate:.1f} frames a second arrive; large frames may be getting lost")
            elif self._frames.last - self._was_due > SILENT_SECONDS:
                faults.append("the stamps advance too slowly for a window to fall due")
            if self._unstamped:
                faults.append("the frames have no stamps, so arrival times are used")
        if no_clock:
            faults.append("use_sim_time is set, but nothing has come on /clock")
        if faults:
            return Health(max(level, Level.WARN), "; ".join(faults), values)
        return Health(Level.OK, link.message, values)

    def motion_health(self, links: Mapping[str, Health], camera: Meter, paired: bool, now: float) -> Health:
        """`links` has each topic's subscription. If frames must be `paired` with motion, faults stop them."""
        if not links:
            return Health(Level.OK, f"no topic is set, {_VIDEO_ALONE}")
        values: dict[str, object] = {}
        faults = []
        for index, (topic, link) in enumerate(links.items()):
            skew = self._motion_leads.get(topic, math.nan) - self._camera_lead
            if link.level is not Level.OK or now - camera.last > _SKEW_SECONDS:
                skew = math.nan  # a paused bag is no evidence
            suffix = f"_{index + 1}" if index else ""
            values |= {key + suffix: value for key, value in {**link.values, "offset_s": skew}.items()}
            if link.level is not Level.OK:
                faults.append(link.message)
            elif abs(skew) > STALE_SECONDS:
                faults.append(f"{topic} is stamped {skew:+.1f} s from the camera: they need one clock")
        unpaired = paired and camera.running(now) and camera.settled(now) and not self._frames.running(now)
        measured = self.buffer is not None and self.buffer.motion(self._newest) is not None
        flowing = any(link.values["rate_hz"] for link in links.values())
        if not faults and flowing and not self._speeds.running(now):
            faults.append(f"no speed comes on {' or '.join(links)}")
        if unpaired:
            cause = "; ".join(faults) or "no motion is stamped within slop of a frame"
            return Health(Level.ERROR, f"{cause}, and sync is approximate, so there are no captions", values)
        if faults:
            effect = "" if paired or (measured and self._speeds.running(now)) else f", {_VIDEO_ALONE}"
            return Health(Level.WARN, "; ".join(faults) + effect, values)
        return Health(Level.OK, "; ".join(link.message for link in links.values()), values)
