"""The grounded model's examples from a converted data set: real motion, and what the detector saw.

A sentence is learnt only at a moment that supports it. Where the detector did not see a segment's reason,
no reason is learnt.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.features import features
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.training.dataset import Drive
from drivecap_ros.training.grounded.examples import (
    VIDEO_ONLY,
    Example,
    forecast_of,
    from_video_alone,
    made_up_windows,
    pick,
)
from drivecap_ros.training.grounded.sightings import Observer, Sightings

_MOMENTS_TRIED = 4


class _Segment(NamedTuple):
    sightings: Sightings
    span: tuple[float, float]
    narration: str
    reasoning: str


class SeenExamples:
    def __init__(
        self, drives: Sequence[Drive], split: str, observe: Observer, windows: int, rng: np.random.Generator
    ) -> None:
        # In an order of its own, so that several processes share the work instead of waiting for each other.
        order = tqdm(np.random.default_rng().permutation(len(drives)), f"observing {split}", disable=None)
        seen = {index: observe(drives[index]) for index in order}
        self.segments = [
            _Segment(seen[index], label.cut, narration, normalise(label.annotation.reasoning))
            for index, drive in enumerate(drives)
            for label in drive.segments(split)
            if label.cut and len(seen[index].within(label.cut))
            if (narration := normalise(label.annotation.narration))
        ]
        if not self.segments:
            raise DrivecapError(f"the data has no {split} segments with an English narration")
        self._windows = made_up_windows(rng, windows)

    def sentences(self) -> list[str]:
        return [text for segment in self.segments for text in (segment.narration, segment.reasoning)]

    def whole(self, rng: np.random.Generator) -> Example:
        segment = pick(rng, self.segments)
        if (motion := segment.sightings.motion(*segment.span)) is None:
            return replace(self.live(rng), control=None)
        return Example(features(motion.t[-1], motion, None), segment.narration, learn_narration=True)

    def live(self, rng: np.random.Generator) -> Example:
        """Of a few moments of a segment, the one that supports most of what was said."""
        sightings, span, narration, reasoning = pick(rng, self.segments)
        video_only, tried = rng.random() < VIDEO_ONLY, []
        for index in rng.permutation(sightings.within(span))[:_MOMENTS_TRIED]:
            t, motion, situation = sightings.observed(index)
            if video_only:
                motion, situation = None, from_video_alone(situation)
            support = situation.supports_reasoning(reasoning), situation.supports_narration(narration)
            tried.append((support, t, motion, situation))
            if all(support):
                break
        (explained, narrated), t, motion, situation = max(tried, key=lambda each: each[0])
        inputs, control = features(t, motion, situation.action, situation.possible_causes), None
        if motion is not None:
            moment = sightings.moment(t, motion)
            control = inputs.target(moment.speed, moment.heading_change)
        return Example(inputs, narration, reasoning if explained else "", narrated, control)

    def made_up_forecast(self, rng: np.random.Generator) -> Example:
        """A data set has one kind of sensor, and the forecast must serve them all."""
        return forecast_of(*pick(rng, self._windows))

    def real_forecast(self, rng: np.random.Generator) -> Example:
        sightings, span, *_ = pick(rng, self.segments)
        t, motion, situation = sightings.observed(int(rng.choice(sightings.within(span))))
        return (
            self.made_up_forecast(rng)
            if motion is None
            else forecast_of(sightings.moment(t, motion), situation)
        )
