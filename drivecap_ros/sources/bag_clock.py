"""One time line for a bag's topics, whatever their stamps say."""

from __future__ import annotations

import logging

_log = logging.getLogger(__name__)

_SAME_CLOCK_SECONDS = 2.0  # more than a sensor's delay, so stamps further apart are on different clocks
_JUMP_BACK_SECONDS = 0.5
_JUMP_AHEAD_SECONDS = 10.0


class BagClock:
    """Seconds since the first frame, on the camera's clock.

    Stamps are preferred, because a simulator runs at its own pace and a recorder adds delay. Where they
    are missing, frozen, jump or belong to another clock, the time of arrival at the recorder stands in.
    """

    def __init__(self, first_stamp: float | None, first_arrival: float) -> None:
        self.origin = first_arrival if first_stamp is None else first_stamp
        self._stamp: float | None = None
        self._t = 0.0
        self._arrival = first_arrival
        self._told: set[str] = set()

    def frame_time(self, stamp: float | None, arrival: float) -> float:
        t = by_arrival = self._t + arrival - self._arrival
        if stamp is None and t > 0:  # a simulator's first stamp is rightly zero
            self._tell("unstamped", "the camera's stamps are zero, so the recorder's times are used")
        elif stamp is not None and stamp != self._stamp:
            t = stamp - self.origin
            if not self._t - _JUMP_BACK_SECONDS < t < by_arrival + _JUMP_AHEAD_SECONDS:
                if self._stamp is not None:
                    self._tell("jump", f"the camera's stamps jump by {t - by_arrival:+.1f} s")
                self.origin, t = stamp - by_arrival, by_arrival
        self._stamp, self._t, self._arrival = stamp, t, arrival
        return round(t, 6)  # seconds since 1970 hold no more than that

    def motion_time(self, topic: str, stamp: float | None, arrival: float) -> float:
        since_frame = arrival - self._arrival
        t = self._t + since_frame
        if stamp is not None:
            offset = stamp - self.origin - t
            if abs(offset) < _SAME_CLOCK_SECONDS + abs(since_frame):
                return round(stamp - self.origin, 6)
            self._tell(
                topic,
                f"{topic} is stamped {offset:+.1f} s from the camera, so the recorder's times align them",
            )
        return round(t, 6)

    def _tell(self, subject: str, text: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            _log.warning("%s", text)
