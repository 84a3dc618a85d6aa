"""The grounded model's training examples, drawn afresh for every batch from BDD-X without its video.

- A *whole* example is a segment as its annotator saw it: seven readings and the narration. A segment
  without readings borrows those of one that is described alike and has the same motion class.
- A *live* example is a trailing window whose action is the one narrated, with evidence derived from the
  reasoning. Only sentences that the window supports are learnt.
- A *forecast* example has no text: a made-up window, or the first readings of a real segment, and what
  came next.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from drivecap_ros.captioning.lexicon import Claim, read_narration
from drivecap_ros.captioning.support import EXPLAINS, Situation, action_named, motion_facts
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.types import Action, Kind, Motion
from drivecap_ros.model.features import FORECAST_OFFSETS, Features, Floats, features
from drivecap_ros.training.bddx import STEPS_PER_READING, Readings, Segment
from drivecap_ros.training.grounded.made_up_evidence import evidence_for, reasons_by_kind
from drivecap_ros.training.grounded.made_up_motion import Moment, moments

T = TypeVar("T")

VIDEO_ONLY = 0.2
APPARENT = dict.fromkeys([Action.CRUISING, Action.ACCELERATING, Action.SLOWING], Action.MOVING)
_TELLING_WORDS = frozenset({"left", "right", "highway", "slowly", "slightly", "parked"})


@dataclass(frozen=True)
class Example:
    inputs: Features
    narration: str = ""
    reasoning: str = ""
    """Empty where there is none to learn."""
    learn_narration: bool = False
    control: Floats | None = None
    """The forecast to learn, NaN where it is unknown."""


def pick(rng: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def likeness(segment: Segment) -> list[object]:
    """Keys of the segments whose motion would suit this one, best first."""
    claims = read_narration(segment.narration)
    words = _TELLING_WORDS.intersection(segment.narration.split())
    return [(claims, words, segment.motion_class), (claims, words), claims - {Claim.UNCHECKABLE}]


def jittered(readings: Readings, rng: np.random.Generator) -> Readings:
    """Another drive much like this one, so that the few real ones cannot be learnt by heart."""
    speed = readings.speed * rng.uniform(0.8, 1.25) * (1 + 0.006 * rng.normal(size=len(readings.speed)))
    course = readings.course * rng.uniform(0.7, 1.3) * (rng.random() < 0.85)
    return Readings(readings.step_seconds * rng.uniform(0.8, 1.25), speed, course)


def from_video_alone(situation: Situation) -> Situation:
    action = APPARENT.get(situation.action, situation.action)
    return Situation(action, motion_facts(action), situation.evidence)


def made_up_windows(rng: np.random.Generator, count: int) -> list[tuple[Moment, Situation]]:
    return [(moment, Situation.of(kinematics.states(moment.motion)[-1])) for moment in moments(rng, count)]


def forecast_of(moment: Moment, situation: Situation) -> Example:
    inputs = features(moment.t, moment.motion, situation.action)
    return Example(inputs, control=inputs.target(moment.speed, moment.heading_change))


class Examples:
    def __init__(self, segments: Sequence[Segment], windows: int, rng: np.random.Generator) -> None:
        self.segments = [segment.normalised() for segment in segments]
        self._reasons = reasons_by_kind(segment.reasoning for segment in self.segments)
        self._real = [s.readings for s in self.segments if s.readings and s.readings.speed.min() >= 0]
        self._alike: dict[object, list[Readings]] = defaultdict(list)
        self._narrated: dict[Action, list[Segment]] = defaultdict(list)
        for segment in self.segments:
            if segment.readings:
                for key in likeness(segment):
                    self._alike[key].append(segment.readings)
            self._narrated[action_named(segment.narration)].append(segment)
        self._windows = made_up_windows(rng, windows)
        self._reversing = [m.motion for m, situation in self._windows if situation.action is Action.REVERSING]

    def sentences(self) -> list[str]:
        """All the text that an example can hold."""
        said = [text for segment in self.segments for text in (segment.narration, segment.reasoning)]
        return said + [text for texts in self._reasons.values() for text in texts]

    def whole(self, rng: np.random.Generator) -> Example:
        segment = pick(rng, self.segments)
        donors = next((self._alike[key] for key in likeness(segment) if key in self._alike), self._real)
        motion = jittered(segment.readings or pick(rng, donors), rng).motion()
        # BDD-X's speed has no sign, but a vehicle's has.
        if Claim.REVERSING in read_narration(segment.narration) and self._reversing:
            motion = pick(rng, self._reversing)
        return Example(features(motion.t[-1], motion, None), segment.narration, learn_narration=True)

    def live(self, rng: np.random.Generator) -> Example:
        moment, situation = pick(rng, self._windows)
        motion: Motion | None = moment.motion
        if rng.random() < VIDEO_ONLY:
            motion, situation = None, from_video_alone(situation)
        told = self._narrated[Action.CRUISING if situation.action is Action.MOVING else situation.action]
        for _ in range(4):
            segment = pick(rng, told or self.segments)
            if supported := situation.supports_narration(segment.narration):
                break
        situation, reasoning = self._explained(situation, segment.reasoning, rng)
        # A car that is about to drive off is not being held, so the forecast learns to wait with its cause.
        if motion is not None and situation.action is Action.STOPPED and moment.speed[-1] > 0.5:
            situation, reasoning = replace(situation, evidence=()), ""
        inputs = features(moment.t, motion, situation.action, situation.possible_causes)
        control = None if motion is None else inputs.target(moment.speed, moment.heading_change)
        return Example(inputs, segment.narration, reasoning, supported, control)

    def _explained(
        self, situation: Situation, reasoning: str, rng: np.random.Generator
    ) -> tuple[Situation, str]:
        """The segment's own reason if evidence can support it, else another that explains its action."""
        kinds = [kind for kind in Kind if kind in EXPLAINS[situation.action] and kind in self._reasons]
        for _ in range(4):
            situation = replace(situation, evidence=evidence_for(reasoning, rng))
            if situation.supports_reasoning(reasoning):
                return situation, reasoning
            reasoning = pick(rng, self._reasons[pick(rng, kinds)]) if kinds else ""
        return situation, ""

    def made_up_forecast(self, rng: np.random.Generator) -> Example:
        return forecast_of(*pick(rng, self._windows))

    def real_forecast(self, rng: np.random.Generator) -> Example:
        readings = jittered(pick(rng, self._real), rng)
        full = replace(readings, course=readings.course * rng.choice([-1, 1])).motion()
        assert full.heading is not None
        count = int(rng.choice([4, 5, 6], p=[0.2, 0.3, 0.5]))
        past = Motion(full.t[:count], full.speed[:count], full.heading[:count])
        gap = readings.step_seconds * STEPS_PER_READING
        # The readings were interpolated from a 1 Hz receiver, so closer ones know the future a little.
        action = kinematics.states(past)[-1].action if 0.7 < gap < 1.4 and rng.random() < 0.5 else None
        offsets = gap * np.linspace(0.75, 1.5, len(FORECAST_OFFSETS))
        inputs = features(past.t[-1], past, action, offsets=tuple(offsets))
        speed, heading = (
            np.interp(past.t[-1] + offsets, full.t + 1e-9, v, right=np.nan)
            for v in (full.speed, full.heading)
        )
        return Example(inputs, control=inputs.target(speed, heading - full.heading[count - 1]))
