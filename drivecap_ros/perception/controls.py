"""Which traffic light or stop sign governs us."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drivecap_ros.drive.types import Action, Evidence, Image, Kind, Trend
from drivecap_ros.perception.boxes import centre, inside
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.ego import Ego
from drivecap_ros.perception.latch import Latch
from drivecap_ros.perception.lights import CLASSES, COLOURS, LightReader

_HOUSING, _SIGN = 1.0, 0.75  # metres
_MOST_LIGHTS = 8
_SURE = 0.8, 0.5  # of a colour, to take it up and to keep it
_CHANGED_SECONDS = 4.0
_AT_THE_LINE_SECONDS = 8.0


class Lights:
    """Lights move too far between windows to be followed one by one, so they vote on one colour."""

    def __init__(self, reader: LightReader) -> None:
        self._reader = reader
        self._latches = {colour: Latch[Evidence]() for colour in COLOURS}
        self._known: Detection | None = None
        self._shown: Kind | None = None
        self._shown_at = self._changed_at = -math.inf

    def update(self, t: float, image: Image, detections: Sequence[Detection], ego: Ego) -> Evidence | None:
        """`detections` must be empty for an image without colour."""
        lights = [d for d in detections if d.thing is Thing.LIGHT and _may_govern(d, detections, ego)]
        lights = sorted(lights, key=lambda light: -_weight(light, ego))[:_MOST_LIGHTS]
        # While we stand, a light stays where it was, even when the detector misses it.
        known = self._known if ego.action is Action.STOPPED else None
        if known and not any(inside(known.box, light.box) > 0.3 for light in lights):
            lights = [known, *lights[: _MOST_LIGHTS - 1]]
        chances = self._reader.read(image, [light.box for light in lights])
        lit = []
        for light, chance in zip(lights, chances, strict=True):
            colour = COLOURS[int(chance[: len(COLOURS)].argmax())]
            sure = float(chance[COLOURS.index(colour)])
            # A doubtful detection needs a surer colour.
            if (
                self._latches[colour].value
                and sure > _SURE[1]
                or min(sure, sure * light.score + 0.35) > _SURE[0]
            ):
                lit.append((Evidence(colour, sure * light.score, light.box), light))
        seen = _vote(lit, ego)
        self._known = next((light for evidence, light in lit if evidence is seen), known)
        held = {
            c: latch.update(t, seen if seen and seen.kind is c else None)
            for c, latch in self._latches.items()
        }
        # A wrong "red" is the worst thing to say, so it does not outlast any sight of green.
        green = any(evidence.kind is Kind.GREEN_LIGHT for evidence, _ in lit)
        for colour, latch in self._latches.items():
            replaced = seen is not None and held[seen.kind] is not None
            if (seen is None or seen.kind is not colour) and (
                replaced or (green and colour is not Kind.GREEN_LIGHT)
            ):
                latch.drop()
        return self._with_trend(t, next((k.value for k in self._latches.values() if k.value), None))

    def _with_trend(self, t: float, light: Evidence | None) -> Evidence | None:
        if light is None:
            return None
        if t - self._shown_at > 2.0:  # after a gap it may well be another junction
            self._changed_at = -math.inf
        elif light.kind is not self._shown:
            self._changed_at = t
        self._shown, self._shown_at = light.kind, t
        return replace(light, trend=Trend.CHANGED) if t - self._changed_at < _CHANGED_SECONDS else light


def _place(found: Detection, metres: float, ego: Ego) -> tuple[float, float]:
    """Metres ahead and off our path, for a thing whose longer side is `metres`."""
    distance, right = ego.place(found.box, max(ego.extent(found.box)) / metres)
    return distance, min(abs(right), abs(right - ego.path(distance)))


def _may_govern(light: Detection, detections: Sequence[Detection], ego: Ego) -> bool:
    distance, aside = _place(light, _HOUSING, ego)
    on_a_vehicle = any(
        d.thing is Thing.VEHICLE and d.score > 0.8 and inside(light.box, d.box) > 0.7 for d in detections
    )
    raised = centre(light.box)[1] < ego.horizon + (0.1 if ego.horizon == 0.5 else 0.01)
    return raised and not on_a_vehicle and distance < 45 + 3 * ego.speed and aside < 12


def _weight(light: Detection, ego: Ego) -> float:
    """Nearer lights, and those over our path, count for more."""
    distance, aside = _place(light, _HOUSING, ego)
    return light.score / max(distance, 12) ** 2 / (1 + (aside / 5) ** 2)


def _vote(lit: Sequence[tuple[Evidence, Detection]], ego: Ego) -> Evidence | None:
    """The best light of the winning colour; None if red and green both have a claim."""
    if not lit:
        return None
    weights = np.array([[_weight(light, ego) * (seen.kind is c) for c in COLOURS] for seen, light in lit])
    red, yellow, green = weights.sum(0)
    if red + yellow > 3 * green:
        winner = Kind.RED_LIGHT if red >= yellow else Kind.YELLOW_LIGHT
    elif green > red + yellow:
        winner = Kind.GREEN_LIGHT
    else:
        return None
    return lit[int(weights[:, COLOURS.index(winner)].argmax())][0]


class StopSigns:
    def __init__(self, reader: LightReader) -> None:
        self._reader = reader
        self._latch = Latch[Evidence]()
        self._passed: tuple[float, Evidence] | None = None
        self._stood = False

    def update(
        self, t: float, image: Image | None, detections: Sequence[Detection], ego: Ego
    ) -> Evidence | None:
        """`image` is None if it has no colour by which to check the detector."""
        signs = [d for d in detections if d.thing is Thing.STOP_SIGN and d.score > 0.7]
        signs = [d for d in signs if (p := _place(d, _SIGN, ego))[0] < 25 + 3 * ego.speed and p[1] < 9]
        if image is not None:  # detectors also call no-entry signs and the backs of signs stop signs
            chances = self._reader.read(image, [sign.box for sign in signs])[:, CLASSES.index(Kind.STOP_SIGN)]
            signs = [sign for sign, chance in zip(signs, chances, strict=True) if chance > 0.3]
        sign = min(signs, key=lambda sign: _place(sign, _SIGN, ego)[0], default=None)
        seen = self._latch.update(t, sign and Evidence(Kind.STOP_SIGN, sign.score, sign.box))
        if seen and sign and _place(sign, _SIGN, ego)[0] < 25:
            self._passed = t, replace(seen, box=None)
        # At the line the sign is beside us, out of view. It holds until we drive on.
        drove_on = self._stood and ego.action is not Action.STOPPED
        self._stood = ego.action is Action.STOPPED
        if self._passed and (drove_on or t - self._passed[0] > _AT_THE_LINE_SECONDS):
            self._passed = None
        if seen is None and self._passed and ego.action in (Action.SLOWING, Action.STOPPED):
            return self._passed[1]
        return seen
