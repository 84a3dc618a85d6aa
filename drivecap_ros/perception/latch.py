"""Steadiness in time rather than in frames, so that results do not depend on the caption rate."""

from __future__ import annotations

import math
from dataclasses import replace

from drivecap_ros.drive.types import Evidence

CONFIRM_SECONDS = 0.35
HOLD_SECONDS = 1.05


class Latch:
    """Passes on what is seen once it has lasted `confirm` seconds, and keeps it for `hold` after it goes.

    Evidence that is only held has no box, since it is no longer where it was.
    """

    def __init__(self, confirm: float = CONFIRM_SECONDS, hold: float = HOLD_SECONDS) -> None:
        self._confirm, self._hold = confirm, hold
        self._updated = self._first = self._last = -math.inf
        self.value: Evidence | None = None

    @property
    def lasted(self) -> float:
        """Seconds from the first to the last sighting of what it holds."""
        return self._last - self._first if self.value else 0.0

    @property
    def settled(self) -> bool:
        """It is neither waiting to confirm what it saw, nor holding what it no longer sees."""
        return self._last == self._updated if self.value else self._last + self._hold <= self._updated

    def update(self, t: float, seen: Evidence | None, expected: bool = False) -> Evidence | None:
        # With no recent look to compare against, as in the first window, one sighting has to do.
        unwatched, lapsed = t - self._updated > self._hold, t - self._last > self._hold
        self._updated = t
        self.value = None if lapsed or self.value is None else replace(self.value, box=None)
        if seen is not None:
            self._first, self._last = t if lapsed else self._first, t
            if unwatched or expected or self.value is not None or t - self._first >= self._confirm:
                self.value = seen
        return self.value

    def drop(self) -> None:
        """Forget it now, because something contrary was seen."""
        self.value, self._last = None, -math.inf
