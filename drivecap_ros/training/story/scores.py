"""Scores for the paper's two tasks, and answers that need no model to put beside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from drivecap_ros.story.snippets import Span, overlap
from drivecap_ros.training.scores.text import TextScorer
from drivecap_ros.training.story.alfred import ACTIONS
from drivecap_ros.training.story.episodes import Episode

THRESHOLDS = 0.3, 0.5, 0.7, 0.9
_NO_REFERENCE = "zzzunmatched"

Scores = dict[str, float | None]


class Said(NamedTuple):
    text: str
    span: Span | None
    """None for a paragraph that was written in one go."""
    labels: tuple[int, ...]


Paragraphs = Sequence[Sequence[Said]]


def score_instructions(scorer: TextScorer, paragraphs: Paragraphs, episodes: Sequence[Episode]) -> Scores:
    """Whole paragraphs are compared. Each true snippet is compared with the one selected in its turn."""
    texts = [" ".join(said.text for said in paragraph) for paragraph in paragraphs]
    scores: Scores = {**scorer(texts, [" ".join(episode.script.sentences) for episode in episodes])}
    del scores["ROUGE-L"]
    rows = []
    for paragraph, episode in zip(paragraphs, episodes, strict=True):
        for index, (start, end) in enumerate(episode.script.spans if paragraph[0].span else ()):
            _, span, labels = paragraph[index] if index < len(paragraph) else ("", None, ())
            first, last = span or (0.0, 0.0)
            wrong = (end - start) + (last - first) - 2 * max(0.0, min(end, last) - max(start, first))
            true_actions = set(np.flatnonzero(episode.labels[index, : len(ACTIONS)]))
            right_actions = true_actions == {label for label in labels if label < len(ACTIONS)}
            rows.append(
                (1 - wrong / episode.script.duration, overlap((start, end), (first, last)), right_actions)
            )
    for column, name in enumerate(("snippet accuracy", "tIoU", "action accuracy")):
        scores[name] = 100 * fmean(row[column] for row in rows) if rows else None
    return scores


def score_given(scorer: TextScorer, paragraphs: Paragraphs, episodes: Sequence[Episode]) -> Scores:
    texts = [said.text for paragraph in paragraphs for said in paragraph]
    return {**scorer(texts, [text for episode in episodes for text in episode.script.sentences])}


def score_dense(scorer: TextScorer, paragraphs: Paragraphs, episodes: Sequence[Episode]) -> Scores:
    """The mean over thresholds of tIoU. At each, a sentence is scored against every reference whose span
    it matches, or against nonsense if there is none.
    """
    rows = []
    for threshold in THRESHOLDS:
        pairs, precisions, recalls = [], [], []
        for paragraph, episode in zip(paragraphs, episodes, strict=True):
            _, duration, spans, sentences = episode.script
            matches = np.array(
                [
                    [overlap(said.span or (0, duration), span) >= threshold for span in spans]
                    for said in paragraph
                ]
            )
            for said, row in zip(paragraph, matches, strict=True):
                references = [sentences[index] for index in np.flatnonzero(row)] or [_NO_REFERENCE]
                pairs += [(said.text, reference) for reference in references]
            precisions.append(100 * matches.any(1).mean())
            recalls.append(100 * matches.any(0).mean())
        rows.append(
            scorer(*zip(*pairs, strict=True)) | {"precision": fmean(precisions), "recall": fmean(recalls)}
        )
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def typical(texts: Sequence[str]) -> int:
    """Which text shares most pairs of words with the others, for its length."""
    pairs = [set(pairwise(text.split())) for text in texts]
    counts, usual = Counter(pair for own in pairs for pair in own), fmean(map(len, pairs))
    return int(np.argmax([sum(counts[pair] for pair in own) / (len(own) + usual + 1) for own in pairs]))


def borrowed(source: Episode, duration: float) -> list[Said]:
    """One video's annotations, stretched over another."""
    _, own, spans, sentences = source.script
    return [
        Said(text, (start * duration / own, end * duration / own), tuple(np.flatnonzero(labels).tolist()))
        for (start, end), text, labels in zip(spans, sentences, source.labels, strict=True)
    ]


def baselines(training: Sequence[Episode], episodes: Sequence[Episode]) -> dict[str, Paragraphs]:
    """The annotations of the most typical training video, and of the one whose mean frame is nearest."""
    known, new = (np.stack([each.frames().mean(0) for each in part]) for part in (training, episodes))
    nearest = (new @ known.T - (known**2).sum(1) / 2).argmax(1)
    constant = typical([" ".join(each.script.sentences) for each in training])
    return {
        name: [
            borrowed(training[index], each.script.duration)
            for index, each in zip(chosen, episodes, strict=True)
        ]
        for name, chosen in (
            ("one constant paragraph", [constant] * len(episodes)),
            ("nearest video", nearest),
        )
    }
