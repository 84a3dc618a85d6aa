"""How a part of the graph is doing, and the measurements behind it. Times are `time.monotonic()`."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import IntEnum

SILENT_SECONDS = 2.5
"""A stream that is quiet for this long has stopped. With a report each second, users know within 5 s."""
_RATE_SECONDS = 3.0


class Level(IntEnum):
    """The numbers of `DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Health:
    level: Level
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


class Meter:
    """How often something happens."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()
        self._first = math.inf
        self.last = -math.inf
        self.count = 0

    def tick(self, now: float) -> None:
        if not self.running(now):
            self._times.clear()
            self._first = now
        self._times.append(now)
        self.last = now
        self.count += 1
        while self._times[0] < now - _RATE_SECONDS:
            self._times.popleft()

    def running(self, now: float) -> bool:
        return now - self.last < SILENT_SECONDS

    def rate(self, now: float) -> float:
        """Per second, lately. Time before the stream began or resumed does not count."""
        start = max(self._first, now - _RATE_SECONDS)
        return sum(t > start for t in self._times) / (now - start) if now > start else 0.0

    def settled(self, now: float) -> bool:
        """Whether it has run long enough for its rate to be judged."""
        return now - self._first >= _RATE_SECONDS


class Drops(Meter):
    """What was thrown away, and why."""

    cause = ""

    def add(self, now: float, cause: str) -> None:
        self.tick(now)
        self.cause = cause


def no_publisher(topic: str, usable: Sequence[str]) -> str:
    """Names the published topics of a usable type that are most like `topic`."""
    alike = sorted(usable, key=lambda name: (-SequenceMatcher(None, topic, name).ratio(), name))[:3]
    return f"no publisher on {topic}" + (f" (similar topics: {', '.join(alike)})" if alike else "")
