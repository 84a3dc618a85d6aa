"""Decides which windows need the detector, and gives the others what it last found.

Only stamps and pictures count, never the clock, so the same windows get the same captions on any machine.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from drivecap_ros.drive.types import Box
from drivecap_ros.perception.detector import Detection
from drivecap_ros.perception.following import View

_SOONEST = 0.15  # seconds between looks: any window at 5 Hz however its stamp jitters, every other at 10 Hz
_CARRY_SECONDS = 0.6
_STILL_SECONDS = 1.6


@dataclass(frozen=True)
class Outlook:
    """What one window leaves the next to go by."""

    settled: bool = False
    """Nothing is coming, going or in doubt."""
    standing: bool = False
    cited: Sequence[Box] = ()
    """Detections that must not be lost."""


class Lookout:
    """For one drive. A look is a run of the detector."""

    def __init__(self) -> None:
        self._looked: View | None = None
        self._last: View | None = None
        self._found: list[Detection] = []
        self._carried: list[Detection] = []

    def saw(self, view: View, found: list[Detection]) -> None:
        self._looked = self._last = view
        self._found = self._carried = found

    def may_look(self, t: float) -> bool:
        return self._looked is None or t - self._looked.t >= _SOONEST

    def carry(self, view: View, outlook: Outlook) -> list[Detection] | None:
        """The last look's detections where they are now, or None if it is time for another look."""
        looked, last = self._looked, self._last
        if looked is None or last is None or looked.image.shape != view.image.shape or view.t <= last.t:
            return None
        age, may_look = view.t - looked.t, self.may_look(view.t)
        # Even a picture that stays the same is worth another try, while something in it may have been missed.
        patience = _STILL_SECONDS if outlook.settled else _CARRY_SECONDS
        if outlook.standing and age < patience and view.looks_like(looked):
            self._last, self._carried = view, self._found
            return self._carried
        if may_look and not (outlook.settled and last is looked and age < _CARRY_SECONDS):
            return None
        moves = list(zip(self._carried, last.follow([d.box for d in self._carried], view), strict=True))
        if may_look and any(box is None and found.box in outlook.cited for found, box in moves):
            return None
        self._last, self._carried = view, [replace(found, box=box) for found, box in moves if box]
        return self._carried
