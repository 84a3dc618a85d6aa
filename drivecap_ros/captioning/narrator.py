"""Runs the grounded model: a situation in, supported sentences and a forecast out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from drivecap_ros.captioning.decoding import Decoder, Search, Sentence, run
from drivecap_ros.captioning.lexicon import read_narration
from drivecap_ros.captioning.support import NAMES, Situation
from drivecap_ros.captioning.text_cache import ABSENT, StepLayout
from drivecap_ros.drive.types import Control
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.config import SENTENCE_SLOTS
from drivecap_ros.model.features import TOKENS, Features, features
from drivecap_ros.runtime.graph import Graph
from drivecap_ros.runtime.runtime import Runtime

_BEAMS = 6
_CANDIDATES = 16


@dataclass(frozen=True)
class Encoded:
    memory: np.ndarray
    bias: np.ndarray
    control: Control | None


class Narrator:
    """Has no memory of earlier calls."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        model, key = cache(checkpoint.load), checkpoint.fingerprint()
        self._vocabulary = checkpoint.vocabulary
        blank = features(0.0, None, None)
        inputs, outputs = (blank.tokens[None], blank.queries[None]), ("memory", "memory_bias", "forecast")
        self._encode = runtime.load(Graph("grounded-encode", key, model, inputs, output_names=outputs))
        layout = StepLayout(checkpoint.config, TOKENS, _BEAMS, feed=_BEAMS)
        step = runtime.load(layout.graph("grounded-step", key, lambda: model().caption, self._vocabulary))
        self._decoder = Decoder(layout, step, self._vocabulary)

    def encode(self, inputs: Features) -> Encoded:
        memory, bias, forecast = self._encode(inputs.tokens[None], inputs.queries[None])
        return Encoded(memory, bias.ravel(), inputs.control(forecast[0]))

    def narrate(self, encoded: Encoded, situation: Situation) -> Sentence:
        return next(iter(self._search(encoded, situation.supports_narration)), Sentence())

    def narrate_whole(self, encoded: Encoded, situations: Sequence[Situation]) -> Sentence:
        """One sentence for a stretch of driving, in which everything said was true in some situation."""
        facts = frozenset().union(*(situation.motion for situation in situations))
        names = {NAMES[situation.action] for situation in situations}

        def supported(sentence: str) -> bool:
            claims = read_narration(sentence)
            return claims <= facts and not claims.isdisjoint(names)

        return _consensus(self._search(encoded, supported, count=_CANDIDATES))

    def explain(self, encoded: Encoded, situation: Situation, narration: str) -> Sentence:
        if not (narration and situation.causes):
            return Sentence()
        return next(iter(self._search(encoded, situation.supports_reasoning, narration)), Sentence())

    def _search(
        self, encoded: Encoded, accept: Callable[[str], bool], after: str = "", count: int = 1
    ) -> list[Sentence]:
        """Narrations, or reasons that come `after` one. Its padding is hidden, as in training."""
        vocabulary = self._vocabulary
        before = [vocabulary.start, *vocabulary.encode(after), vocabulary.end] if after else []
        before += [ABSENT] * (-len(before) % SENTENCE_SLOTS)
        search = Search(vocabulary, (*before, vocabulary.start), len(before) + SENTENCE_SLOTS, accept, count)
        return run(self._decoder.start(encoded.memory, encoded.bias), [search])[0]


def _consensus(candidates: Sequence[Sentence]) -> Sentence:
    if not candidates:
        return Sentence()
    shared = agreement([each.text for each in candidates], [each.log_probability for each in candidates])
    return candidates[int(np.argmax(shared))]


def agreement(narrations: Sequence[str], log_probabilities: Sequence[float]) -> np.ndarray:
    """How much wording each shares with all of them, each weighted by its probability.

    A stretch of driving can be told in several ways, and the single likeliest sentence is often just
    the shortest.
    """
    phrases = []
    for narration in narrations:
        words = narration.removeprefix("the car").split()
        phrases.append({(*words[i : i + n],) for n in (1, 2, 3) for i in range(len(words) - n + 1)})
    overlap = np.array([[len(a & b) / np.sqrt(len(a) * len(b)) for b in phrases] for a in phrases])
    return overlap @ np.exp(log_probabilities)
