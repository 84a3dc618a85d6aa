"""Narration and next-step control on BDD-X segments, from their signals alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.support import Situation
from drivecap_ros.captioning.whole import tell_whole
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.features import FORECAST_OFFSETS, features
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.training.bddx import STEPS_PER_READING, Readings, Segment
from drivecap_ros.training.scores.forecast import rmse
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


def score_segments(
    narrator: Narrator, segments: Sequence[Segment], training: Sequence[Segment]
) -> list[Table]:
    """Score those of `segments` that have signals. `training` gives the baseline its sentence."""
    cases = [(segment, segment.readings) for segment in segments if segment.readings]
    if not (cases and training):
        raise DrivecapError("there are no test segments with signals, or no training segments")
    score_text = TextScorer()
    references = [segment.narration for segment, _ in cases]
    said = [
        narrate(narrator, readings) for _, readings in tqdm(cases, "narrating", disable=None, leave=False)
    ]
    commonest = Counter(normalise(segment.narration) for segment in training).most_common(1)[0][0]
    systems = {"model": said, f'always "{commonest}"': [commonest] * len(cases)}
    narration = Table(
        f"Narration of {len(cases)} segments from signals alone (x100)",
        {name: dict(score_text(sentences, references)) for name, sentences in systems.items()},
    )

    followed = [(readings, segment.next_reading) for segment, readings in cases if segment.next_reading]
    if not followed:
        return [narration]
    speed, course = np.array([truth for _, truth in followed]).T
    ours = np.array([next_reading(narrator, readings) for readings, _ in followed]).T
    last = np.array([(readings.speed[-1], readings.course[-1]) for readings, _ in followed]).T
    rows: dict[str, dict[str, float | None]] = {
        name: {"speed, m/s": rmse(guess[0] - speed), "course, degrees": rmse(guess[1] - course)}
        for name, guess in (("model", ours), ("repeat the last value", last))
    }
    rows["always zero"] = {"speed, m/s": rmse(speed), "course, degrees": rmse(course)}
    return [narration, Table(f"Next-step RMSE on {len(followed)} segments", rows)]
