"""Runs either kind of model over the segments of a converted data set, and scores what it says."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.support import Situation
from drivecap_ros.captioning.whole import tell_whole
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Motion
from drivecap_ros.model.checkpoint import AdaptCheckpoint, Checkpoint
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.training.bddx import STEPS, STEPS_PER_READING, Readings
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.dataset import read_drives
from drivecap_ros.training.grounded.sightings import Observer
from drivecap_ros.training.sampling import POINTS
from drivecap_ros.training.scores.clips import Answer, score_estimates, score_sentences
from drivecap_ros.training.scores.segments import score_next_readings
from drivecap_ros.training.scores.table import Table
from drivecap_ros.training.scores.text import TextScorer


class _Observed(NamedTuple):
    motion: Motion | None
    situations: list[Situation]


def evaluate_converted(
    folder: Path,
    split: str,
    checkpoint: Checkpoint | AdaptCheckpoint,
    runtime: Runtime,
    observer: Observer | None,
    answers_file: Path | None,
) -> list[Table]:
    """A grounded model needs the `observer`. For an adapt model it only checks the reasons."""
    config = checkpoint.config if isinstance(checkpoint, AdaptCheckpoint) else None
    sizes = (config.frames, config.side) if config else (POINTS,)
    clips, training = Clips(folder, split, *sizes), Clips(folder, "train", *sizes)
    if not len(clips):
        raise DrivecapError(f"{folder} has no segments in the {split} split; choose another with --split")
    training = training if len(training) else clips
    score_text = TextScorer() if config is None or config.sentences else None  # it may refuse, so it is first
    observed = list(_observed(folder, split, observer)) if observer else []

    if isinstance(checkpoint, AdaptCheckpoint):
        answers = list(_from_pixels(ClipNarrator(checkpoint, runtime), clips))
        tables = score_estimates(answers, clips, training)
    else:
        narrator = Narrator(checkpoint, runtime)
        answers = [_from_evidence(narrator, each) for each in tqdm(observed, "narrating", disable=None)]
        tables = score_next_readings(narrator, list(_followed_readings(clips)))
    if answers_file:
        _write_answers(answers_file, clips, answers)
    if score_text is None:
        return tables
    seen = [frozenset(e.kind for moment in each.situations for e in moment.evidence) for each in observed]
    return [*score_sentences(answers, clips, training, score_text, seen or None), *tables]


def _observed(folder: Path, split: str, observer: Observer) -> Iterator[_Observed]:
    """In the order of the split's clips."""
    for drive in tqdm(read_drives(folder, split), "detecting", unit="drive", disable=None):
        sightings = observer(drive)
        for span in (label.cut for label in drive.segments(split) if label.cut):
            situations = [sightings.observed(index)[2] for index in sightings.within(span)]
            yield _Observed(sightings.motion(*span), situations)


def _from_pixels(narrator: ClipNarrator, clips: Clips) -> Iterator[Answer]:
    for clip in tqdm(clips, "captioning", unit="clip", disable=None):
        tokens = narrator.encode(clip.frames[None])
        (told,) = narrator.tell(tokens, clip.signals[None])
        sentences = {part: getattr(told, part) for part in sorted(narrator.config.sentences)}
        yield Answer(sentences, {name: np.array(rows[0]) for name, rows in narrator.signals(tokens).items()})


def _from_evidence(narrator: Narrator, observed: _Observed) -> Answer:
    if not observed.situations:  # no window ends in it
        return Answer({"narration": "", "reasoning": ""}, {})
    _, narration, reasoning = tell_whole(narrator, *observed)
    return Answer({"narration": narration.text, "reasoning": reasoning.text}, {})


def _followed_readings(clips: Clips) -> Iterator[tuple[Readings, tuple[float, float]]]:
    """The first seven of a segment's eight readings and the last, as in `segments.jsonl`."""
    for index, label in enumerate(clips.segments):
        course, speed = clips.signals(index)[::STEPS_PER_READING].astype(float).T
        if label.cut and np.isfinite([course, speed]).all():
            readings = Readings((label.cut[1] - label.cut[0]) / STEPS, np.abs(speed[:-1]), course[:-1])
            yield readings, (abs(speed[-1]), course[-1])


def _write_answers(path: Path, clips: Clips, answers: Sequence[Answer]) -> None:
    with staged(path) as temporary, temporary.open("w") as file:
        for label, answer in zip(clips.segments, answers, strict=True):
            signals = {name: values.tolist() for name, values in answer.signals.items()}
            row = {"id": label.id, **answer.sentences, **signals, "label": asdict(label.annotation)}
            print(json.dumps(row), file=file)
