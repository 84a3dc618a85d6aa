"""Follows road users from window to window, and places them on the road by their apparent size."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import linear_regression

from drivecap_ros.drive.types import Trend
from drivecap_ros.perception.boxes import centre
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.ego import Ego
from drivecap_ros.perception.latch import HOLD_SECONDS

_HISTORY_SECONDS = 1.55
_GROWTH = 0.1, 0.05  # per second, to enter a trend and to stay in it
_JITTER = 0.004  # of a box's size, in image widths


@dataclass(frozen=True)
class Sighting:
    t: float
    detection: Detection
    scale: float
    """Image widths a metre."""
    distance: float
    right: float
    """Metres to the right of straight ahead."""
    bearing: float
    """Where it would be in the image had we never turned."""


@dataclass(eq=False)
class Track:
    sightings: deque[Sighting] = field(default_factory=deque)
    trend: Trend = Trend.NONE
    mounted: float = 0.0
    """Seconds for which a person has been seen on two wheels, less a share of those seen without."""
    driven: float = 0.0
    """Likewise, seconds for which a vehicle has been seen to travel our way."""
    in_path: bool = False
    crossed: bool = False
    """A person has moved across our way since entering it."""

    @property
    def drives(self) -> bool:
        """It is not parked."""
        return self.driven > 0.9

    @property
    def last(self) -> Sighting:
        return self.sightings[-1]

    @property
    def seconds(self) -> float:
        """How much history the rates rest on."""
        return self.last.t - self.sightings[0].t

    @property
    def step(self) -> float:
        """Seconds between the last two sightings."""
        return self.last.t - self.sightings[-2].t if len(self.sightings) > 1 else 0.0

    @property
    def growth(self) -> float:
        """Per second: one over the time to contact."""
        return self._slope([math.log(seen.scale) for seen in self.sightings])

    @property
    def closing_speed(self) -> float:
        return self.growth * self.last.distance

    def sideways_speed(self, ego: Ego) -> float:
        """Metres a second to the right, over the ground."""
        shift = self.last.bearing - centre(self.last.detection.box)[0] + ego.ahead
        return self._slope([(seen.bearing - shift) / seen.scale for seen in self.sightings])

    def add(self, sighting: Sighting) -> None:
        self.sightings.append(sighting)
        while len(self.sightings) > 2 and self.sightings[0].t < sighting.t - _HISTORY_SECONDS:
            self.sightings.popleft()
        trend = Trend.CLOSING if (growth := self.growth) > 0 else Trend.RECEDING
        jitter = _JITTER / (2 * sighting.scale * max(self.seconds, 0.1))
        clear = self.seconds > 0.35 and abs(growth) > _GROWTH[trend is self.trend] + jitter
        self.trend = trend if clear else Trend.NONE

    def mismatch(self, sighting: Sighting, speed: float) -> float:
        """Below 1 if the sighting may be this road user: going on as it was, or standing as we drive by.

        Without the second, each car in a parked row is taken for the one before, which seems to keep pace.
        """
        last, elapsed = self.last, sighting.t - self.last.t
        if sighting.detection.thing is not last.detection.thing:
            return math.inf

        def miss(shift: float, scale: float) -> float:
            metres = (sighting.bearing - last.bearing - shift) / max(last.scale, sighting.scale)
            resized = math.log(sighting.scale / scale)
            return math.hypot(metres / (0.8 + 2 * elapsed), resized / (0.3 + 0.7 * elapsed))

        known = min(elapsed, self.seconds)
        drift = self._slope([seen.bearing for seen in self.sightings]) * known
        nearer = last.scale / max(1 - speed * elapsed / last.distance, 0.3)
        return min(
            miss(drift, last.scale * math.exp(self.growth * known)),
            miss(last.right * (nearer - last.scale), nearer),
        )

    def _slope(self, values: Sequence[float]) -> float:
        times = [seen.t - self.last.t for seen in self.sightings]
        return linear_regression(times, values).slope if self.seconds else 0.0


def _scale(detection: Detection, ego: Ego) -> float:
    width, height = ego.extent(detection.box)
    if detection.thing is Thing.PERSON:
        return max(height / 1.7, width / 1.2)  # a near person's legs are out of view
    # A side view adds width and a lorry adds height; neither is nearer for it.
    return min(width / 1.8, height / 1.2)


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._t: float | None = None
        self._panned = 0.0

    def update(self, t: float, detections: Sequence[Detection], ego: Ego) -> list[Track]:
        """The tracks seen now, in the order of `detections`."""
        self._panned += ego.yaw_rate * ego.focal * (0.0 if self._t is None else t - self._t)
        self._tracks = [k for k in self._tracks if t - k.last.t <= HOLD_SECONDS or k.last.t == self._t]
        self._t = t
        sightings = []
        for found in detections:
            scale = _scale(found, ego)
            sightings.append(
                Sighting(t, found, scale, *ego.place(found.box, scale), centre(found.box)[0] - self._panned)
            )
        pairs = [
            (k.mismatch(s, ego.speed), i, k) for k, (i, s) in product(self._tracks, enumerate(sightings))
        ]
        matched: dict[int, Track] = {}
        for mismatch, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if mismatch < 1 and index not in matched and track not in matched.values():
                matched[index] = track
        seen = [matched.get(index) or Track() for index in range(len(sightings))]
        for track, sighting in zip(seen, sightings, strict=True):
            track.add(sighting)
        self._tracks += [track for track in seen if track not in self._tracks]
        return seen
