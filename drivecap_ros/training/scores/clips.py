"""A model's answers for the segments of a converted data set, beside baselines and a shuffled control."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drivecap_ros.drive.types import Kind, Series
from drivecap_ros.model.config import SIGNALS
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.sampling import picks
from drivecap_ros.training.scores import paper
from drivecap_ros.training.scores.sentences import MODEL, constant, sentence_tables
from drivecap_ros.training.scores.signals import UNITS, measures, signal_tables
from drivecap_ros.training.scores.table import Table
from drivecap_ros.training.scores.text import TextScorer

_log = logging.getLogger(__name__)

SHUFFLED = "model, shuffled videos"
_SEGMENTS_FOR_MEAN = 1000  # each may mean reading another bag


class Answer(NamedTuple):
    sentences: dict[str, str]
    """Narration and reasoning, as far as the model gives them."""
    signals: dict[str, Series]
    """(T,) for each signal that the model estimates."""


def shuffled(count: int) -> list[int]:
    """For each segment, the one whose video it is given. None keeps its own, unless it is alone."""
    order = np.random.RandomState(0).permutation(count)
    return np.roll(order, 1)[np.argsort(order)].tolist()


def score_sentences(
    answers: Sequence[Answer],
    clips: Clips,
    training: Clips,
    score_text: TextScorer,
    seen: Sequence[frozenset[Kind]] | None,
) -> list[Table]:
    """An answer depends on its segment's input alone, so shuffling the answers is shuffling the inputs.

    A sentence is scored on the segments whose labels have one.
    """
    tables = []
    for part in answers[0].sentences:
        if not (labelled := _labelled(clips, part)):
            _log.warning("no %s segment has a %s, so that is not scored", clips.segments[0].split, part)
            continue
        said, references = [answers[index].sentences[part] for index in labelled], list(labelled.values())
        systems = {
            MODEL: said,
            SHUFFLED: [said[i] for i in shuffled(len(said))],
            **constant((_labelled(training, part) or labelled).values(), len(said)),
        }
        title = f"{part.capitalize()} of {len(said)} {clips.segments[0].split} segments (x100)"
        evidence = seen and [seen[index] for index in labelled]
        tables += sentence_tables(title, part, systems, references, score_text, evidence)
    return tables


def _labelled(clips: Clips, part: str) -> dict[int, str]:
    sentences = (getattr(label.annotation, part) for label in clips.segments)
    return {index: text for index, text in enumerate(sentences) if any(map(str.isalnum, text))}


def score_estimates(answers: Sequence[Answer], clips: Clips, training: Clips) -> list[Table]:
    """The signals within each clip, pooled over all frames that have a reading."""
    if not answers[0].signals:
        return []
    truth = np.stack([clips.signals(index) for index in range(len(clips))])
    sample = picks(len(training), min(len(training), _SEGMENTS_FOR_MEAN))
    learnt = np.ma.masked_invalid([training.signals(index) for index in sample])
    scores = {}
    for name in UNITS:
        measured = truth[..., SIGNALS.index(name)]
        if name not in answers[0].signals or np.isnan(measured).all():
            continue
        said = np.stack([answer.signals[name] for answer in answers])
        systems = {MODEL: said, SHUFFLED: said[shuffled(len(said))]}
        if (values := learnt[..., SIGNALS.index(name)]).count():
            systems[f"mean of {training.segments[0].split}"] = values.mean()
        scores[name] = {system: measures(guess, measured) for system, guess in systems.items()}
        scores[name][paper.NAME] = paper.SIGNALS[name]
    count = np.isfinite(truth).any((1, 2)).sum()
    return signal_tables(f"RMSE over the {truth.shape[1]} frames of {count} segments", scores)
