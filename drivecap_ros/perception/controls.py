"""Which traffic light or stop sign governs us."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from drivecap_ros.drive.types import Action, Evidence, Image, Kind, Trend
from drivecap_ros.perception.boxes import centre, inside, overlap, shared_area, size
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.ego import Ego
from drivecap_ros.perception.latch import Latch
from drivecap_ros.perception.lights import BATCH, CLASSES, COLOURS, LightReader

_HOUSING, _SIGN = 1.0, 0.75  # metres
_SURE = 0.8, 0.5  # of a colour, to take it up and to keep it
_LIKELY = 0.65, 0.3  # the same, times the detector's score
_HALT = Kind.RED_LIGHT, Kind.YELLOW_LIGHT
_YELLOW_SECONDS = 6.0
_CHANGED_SECONDS = 4.0
_AT_THE_LINE_SECONDS = 8.0


@dataclass(frozen=True)
class _Lit:
    found: Detection
    evidence: Evidence
    weight: float
    distance: float


class Lights:
    """Lights move too far between windows to be followed one by one, so they vote on one colour."""

    def __init__(self, reader: LightReader) -> None:
        self._reader = reader
        self._latches = {colour: Latch() for colour in COLOURS}
        self._known: Detection | None = None
        self._colours: set[Kind] = set()
        self._shown: Kind | None = None
        self._shown_at = self._changed_at = self._reached_at = -math.inf

    @property
    def settled(self) -> bool:
        return all(latch.settled for latch in self._latches.values())

    def look_different(self, image: Image, detections: Sequence[Detection], ego: Ego) -> bool:
        """Whether other colours show than at the last update."""
        return {light.evidence.kind for light in self._lit(image, detections, ego)} != self._colours

    def update(self, t: float, image: Image, detections: Sequence[Detection], ego: Ego) -> Evidence | None:
        """`detections` must be empty for an image without colour."""
        if ego.action is not Action.STOPPED:
            self._known = None
        lit = self._lit(image, detections, ego)
        self._colours = {light.evidence.kind for light in lit}
        winner = _vote(lit)
        if winner:
            self._reached_at = t + winner.distance / max(ego.speed - ego.slower, 0.1)
        self._known, colour = (winner.found, winner.evidence.kind) if winner else (self._known, None)
        # Red is what follows yellow, so it need not prove itself.
        expected = colour is Kind.RED_LIGHT and self._latches[Kind.YELLOW_LIGHT].value is not None
        for kind, latch in self._latches.items():
            latch.update(t, winner.evidence if winner and kind is colour else None, expected)
        replaced = colour is not None and self._latches[colour].value is not None
        # A wrong "red" is the worst thing to say, so it is not held over any sight of green.
        green = any(light.evidence.kind is Kind.GREEN_LIGHT for light in lit)
        for kind, latch in self._latches.items():
            if kind is not colour and (replaced or t > self._reached_at or (green and kind in _HALT)):
                latch.drop()
        return self._with_trend(t, next((k.value for k in self._latches.values() if k.value), None))

    def _lit(self, image: Image, detections: Sequence[Detection], ego: Ego) -> list[_Lit]:
        """The lights that show us a colour and are near enough to govern us."""
        # Yellow is brief, and never follows red. A lamp that only looks yellow then is a red one.
        overdue = self._latches[Kind.YELLOW_LIGHT].lasted > _YELLOW_SECONDS
        may_be_yellow = not (overdue or self._latches[Kind.RED_LIGHT].value)
        lights = [d for d in detections if d.thing is Thing.LIGHT and _is_raised(d, detections, ego)]
        lights.sort(key=lambda light: -light.score * _weight(*_place(light, _HOUSING, ego)))
        # While we stand, a light stays where it was, even when the detector misses it.
        if self._known and not any(overlap(self._known.box, light.box) > 0.5 for light in lights):
            lights.insert(0, self._known)
        del lights[2 * BATCH :]
        lit: list[_Lit] = []
        readings = self._reader.read(image, [light.box for light in lights])
        for light, chances, looseness in zip(lights, *readings, strict=True):
            colour, sure = _colour(chances, may_be_yellow)
            held = any(self._latches[kind].value for kind in (_HALT if colour in _HALT else (colour,)))
            distance, aside = _place(light, _HOUSING * looseness, ego)
            near = distance < (45 + 3 * ego.speed) * (1.3 if held else 1) and aside < 11
            # We meet our own red light ahead. One first seen far to the side is for walkers or another road.
            near = near and (held or colour is Kind.GREEN_LIGHT or aside < min(9, 0.5 * distance))
            # One light often gets several boxes, and must not get several votes.
            repeated = any(
                other.evidence.kind is colour and shared_area(other.found.box, light.box) for other in lit
            )
            if sure > _SURE[held] and sure * light.score > _LIKELY[held] and near and not repeated:
                score = sure * light.score
                weight = score * _weight(distance, aside)
                lit.append(_Lit(light, Evidence(colour, score, light.box), weight, distance))
        return lit

    def _with_trend(self, t: float, light: Evidence | None) -> Evidence | None:
        if light is None:
            return None
        if t - self._shown_at > 2.0:  # after a gap it may well be another junction
            self._changed_at = -math.inf
        elif light.kind is not self._shown:
            self._changed_at = t
        self._shown, self._shown_at = light.kind, t
        return replace(light, trend=Trend.CHANGED) if t - self._changed_at < _CHANGED_SECONDS else light


def _colour(chances: np.ndarray, may_be_yellow: bool) -> tuple[Kind, float]:
    """A light's colour, and how sure it is. Cameras make red lamps orange, and red is lit far longer."""
    red, yellow, green = chances[: len(COLOURS)].tolist()
    if green > red + yellow:
        return Kind.GREEN_LIGHT, green
    return Kind.YELLOW_LIGHT if may_be_yellow and yellow > 3 * red else Kind.RED_LIGHT, red + yellow


def _place(found: Detection, metres: float, ego: Ego) -> tuple[float, float]:
    """Metres ahead and off our path, for a thing whose longer side is `metres`."""
    distance, right = ego.place(found.box, max(ego.extent(found.box)) / metres)
    return distance, min(abs(right), abs(right - ego.path(distance)))


def _is_raised(light: Detection, detections: Sequence[Detection], ego: Ego) -> bool:
    """Tail lamps and reflections lie on a vehicle, below distant roofs or below the horizon."""
    vehicles = [d.box for d in detections if d.thing is Thing.VEHICLE and d.score > 0.8]
    roofs = [box.top for box in vehicles if size(box)[0] < 0.1]
    lowest = min(ego.horizon + ego.horizon_doubt, median(roofs) if len(roofs) > 1 else 1.0)
    return centre(light.box)[1] < lowest and not any(inside(light.box, box) > 0.7 for box in vehicles)


def _weight(distance: float, aside: float) -> float:
    """Nearer lights, and those over our path, count for more."""
    return math.exp(-((aside / 4.5) ** 2)) / max(distance, 12) ** 2


def _vote(lit: Sequence[_Lit]) -> _Lit | None:
    """The best light of the winning colour; None if red and green both have a claim."""
    red, yellow, green = (sum(k.weight for k in lit if k.evidence.kind is colour) for colour in COLOURS)
    if red + yellow > 3 * green:
        winner = Kind.RED_LIGHT if red >= yellow else Kind.YELLOW_LIGHT
    elif green > red + yellow:
        winner = Kind.GREEN_LIGHT
    else:
        return None
    return max((light for light in lit if light.evidence.kind is winner), key=lambda light: light.weight)


def _agree(score: float, chance: float) -> bool:
    """Whether the odds of the detector and the classifier, multiplied, are better than three to one."""
    score = min(score, 0.99)
    return score * chance > 3 * (1 - score) * (1 - chance)


class StopSigns:
    def __init__(self, reader: LightReader) -> None:
        self._reader = reader
        self._latch = Latch()
        self._passed: tuple[float, Evidence] | None = None
        self._stood = False

    @property
    def settled(self) -> bool:
        return self._latch.settled

    def update(
        self, t: float, image: Image | None, detections: Sequence[Detection], ego: Ego
    ) -> Evidence | None:
        """`image` is None if it has no colour by which to check the detector."""
        signs = [d for d in detections if d.thing is Thing.STOP_SIGN and d.score > 0.7]
        signs = [d for d in signs if (p := _place(d, _SIGN, ego))[0] < 25 + 3 * ego.speed and p[1] < 9]
        if image is not None:  # detectors also call no-entry signs and the backs of signs stop signs
            chances = self._reader.read(image, [sign.box for sign in signs])[0][
                :, CLASSES.index(Kind.STOP_SIGN)
            ]
            signs = [sign for sign, chance in zip(signs, chances, strict=True) if _agree(sign.score, chance)]
        sign = min(signs, key=lambda sign: _place(sign, _SIGN, ego)[0], default=None)
        seen = self._latch.update(t, Evidence(Kind.STOP_SIGN, sign.score, sign.box) if sign else None)
        if seen and sign and _place(sign, _SIGN, ego)[0] < 25:
            self._passed = t, replace(seen, box=None)
        # At the line the sign is beside us, out of view. It holds until we drive on.
        drove_on = ego.action is Action.ACCELERATING or (self._stood and ego.action is not Action.STOPPED)
        self._stood = ego.action is Action.STOPPED
        if self._passed and (drove_on or t - self._passed[0] > _AT_THE_LINE_SECONDS):
            self._passed = None
        if seen is None and self._passed and ego.action in (Action.SLOWING, Action.STOPPED):
            return self._passed[1]
        return seen
