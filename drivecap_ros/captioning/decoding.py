"""Beam search over the caption head, one sentence at a time, for both models."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from drivecap_ros.captioning.text_cache import Prediction, StepLayout, TextCache, Tokens
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.runtime.graph import Resident, Runner


@dataclass(frozen=True)
class Sentence:
    text: str = ""
    log_probability: float = 0.0
    ids: Tokens = ()
    """The tokens that were chosen, [SEP] included."""


def mean_probability(*sentences: Sentence) -> float:
    """The geometric mean over all chosen tokens."""
    tokens = sum(len(sentence.ids) for sentence in sentences)
    return math.exp(sum(sentence.log_probability for sentence in sentences) / tokens) if tokens else 0.0


class Search:
    """The likeliest `count` sentences that follow `prefix` and leave the text at most `limit` slots long.

    With `accept`, a sentence is any run of ordinary words that it passes. Without, nothing is barred, and a
    beam ends when it chooses [SEP] or reaches the limit; with one beam, that is greedy decoding.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        prefix: Tokens,
        limit: int,
        accept: Callable[[str], bool] | None = None,
        count: int = 1,
    ) -> None:
        self._vocabulary, self._start, self._limit = vocabulary, len(prefix), limit
        self._accept, self._count = accept, count
        self._barred = vocabulary.special if accept else frozenset()
        self.beams: list[tuple[float, Tokens]] = [(0.0, prefix)] if len(prefix) < limit else []
        self.found: list[Sentence] = []
        """Best first."""

    def advance(self, prediction: Prediction, clip: int) -> None:
        end, width = self._vocabulary.end, prediction.best_ids.shape[1]
        best = zip(prediction.best_scores[clip].tolist(), prediction.best_ids[clip].tolist(), strict=True)
        options = [
            (score + step, text, token)
            for (score, text), (steps, tokens) in zip(self.beams, best, strict=False)
            for step, token in zip(steps, tokens, strict=True)
            if token not in self._barred
        ]
        options.sort(key=lambda option: -option[0])
        grown = [(score, (*text, token)) for score, text, token in options[:width]]
        going = [(score, text) for score, text in grown if text[-1] != end and len(text) < self._limit]
        if self._accept:
            endings = zip(self.beams, prediction.end_score[clip].tolist(), strict=False)
            ended = [(score + step, (*text, end)) for (score, text), step in endings]
        else:
            ended = [beam for beam in grown if beam not in going]
        for score, text in ended:
            if score > self._floor():
                self._offer(score, text[self._start :])
        # A sentence only gets less likely as it grows.
        self.beams = going if going and going[0][0] >= self._floor() else []

    def _floor(self) -> float:
        return self.found[-1].log_probability if len(self.found) == self._count else -math.inf

    def _offer(self, score: float, ids: Tokens) -> None:
        text = self._vocabulary.decode(ids[:-1])
        if self._accept is None or self._accept(text):
            ranked = sorted([*self.found, Sentence(text, score, ids)], key=lambda s: -s.log_probability)
            self.found = ranked[: self._count]


def run(text: TextCache, searches: Sequence[Search]) -> list[list[Sentence]]:
    """What each clip's search finds. The clips share steps and nothing else."""
    while any(search.beams for search in searches):
        prediction = text.predict([[tokens for _, tokens in search.beams] for search in searches])
        for clip, search in enumerate(searches):
            if search.beams:
                if not np.isfinite(prediction.best_scores[clip, 0, 0]):
                    raise DrivecapError("the model gives no numbers: its weights are faulty, or need fp32")
                search.advance(prediction, clip)
    return [search.found for search in searches]


class Decoder:
    """A loaded step graph."""

    def __init__(self, layout: StepLayout, step: Runner, vocabulary: Vocabulary) -> None:
        self._layout, self._step, self._mask = layout, step, vocabulary.mask
        zeros = layout.keys_values(layout.memory_tokens), layout.keys_values(layout.places)
        self._empty = step(*layout.blank(), *zeros)[0]  # so that every text starts from a resident cache

    def start(self, memory: np.ndarray | Resident, memory_bias: np.ndarray | float = 0.0) -> TextCache:
        return TextCache(self._layout, self._step, self._mask, memory, self._empty, memory_bias)
