"""Narration and next-step control on BDD-X segments, from their signals alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.support import Situation
from drivecap_ros.captioning.whole import tell_whole
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.features import FORECAST_OFFSETS, features
from drivecap_ros.training.bddx import STEPS_PER_READING, Readings, Segment
from drivecap_ros.training.scores.sentences import MODEL, constant, sentence_tables
from drivecap_ros.training.scores.signals import measures, signal_tables
from drivecap_ros.training.scores.table import Table
from drivecap_ros.training.scores.text import TextScorer


def narrate(narrator: Narrator, readings: Readings) -> str:
    motion = readings.motion()
    return tell_whole(narrator, motion, [Situation.of(state) for state in kinematics.states(motion)])[1].text


def next_reading(narrator: Narrator, readings: Readings) -> tuple[float, float]:
    """Speed, and course in BDD-X's terms, one reading after the last."""
    motion = readings.motion()
    last = (len(readings.speed) - 1) * STEPS_PER_READING * readings.step_seconds
    offsets = (STEPS_PER_READING * readings.step_seconds,) * len(FORECAST_OFFSETS)
    inputs = features(last, motion, None, offsets=offsets)
    control = narrator.encode(inputs).control
    assert control is not None
    return control.speed[-1], -np.degrees(control.heading_change[-1]) / STEPS_PER_READING


def score_next_readings(
    narrator: Narrator, cases: Sequence[tuple[Readings, tuple[float, float]]]
) -> list[Table]:
    """The forecast against the speed and course that followed each set of readings."""
    if not cases:
        return []
    truth = np.array([following for _, following in cases])
    systems = {
        MODEL: np.array([next_reading(narrator, readings) for readings, _ in cases]),
        "repeat the last value": np.array([(r.speed[-1], r.course[-1]) for r, _ in cases]),
        "always zero": np.zeros_like(truth),
    }
    scores = {
        signal: {name: measures(guess[:, column], truth[:, column]) for name, guess in systems.items()}
        for column, signal in enumerate(("speed", "course"))
    }
    return signal_tables(f"Next-step RMSE on {len(cases)} segments", scores)


def score_segments(
    narrator: Narrator, segments: Sequence[Segment], training: Sequence[Segment]
) -> list[Table]:
    """Score those of `segments` that have signals. `training` gives the baseline its sentence."""
    cases = [(segment, segment.readings) for segment in segments if segment.readings]
    if not (cases and training):
        raise DrivecapError("this split has no segments with signals, or there are no training segments")
    score_text = TextScorer()
    said = [
        narrate(narrator, readings) for _, readings in tqdm(cases, "narrating", disable=None, leave=False)
    ]
    narration = sentence_tables(
        f"Narration of {len(cases)} segments from signals alone (x100)",
        "narration",
        {MODEL: said, **constant((segment.narration for segment in training), len(cases))},
        [segment.narration for segment, _ in cases],
        score_text,
    )
    followed = [(readings, segment.next_reading) for segment, readings in cases if segment.next_reading]
    return [*narration, *score_next_readings(narrator, followed)]
