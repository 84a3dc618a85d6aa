"""Runs the grounded model: a situation in, supported sentences and a forecast out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from drivecap_ros.captioning.decoding import (
    Decoder,
    Sentence,
    narration_context,
    prefill_inputs,
    step_inputs,
)
from drivecap_ros.captioning.lexicon import read_narration
from drivecap_ros.captioning.support import NAMES, Situation
from drivecap_ros.drive.types import Control
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.features import Features, features
from drivecap_ros.runtime.graph import Graph, Runner
from drivecap_ros.runtime.runtime import Runtime

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Encoded:
    memory: np.ndarray
    bias: np.ndarray
    control: Control | None


class Narrator:
    """Has no memory of earlier calls."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        model, key = cache(checkpoint.load), checkpoint.fingerprint()

        def text_graph() -> nn.Module:
            from drivecap_ros.model.text_graph import TextGraph

            return TextGraph(model().caption).eval()

        def load(name: str, build: Callable[[], nn.Module], *inputs: np.ndarray) -> Runner:
            return runtime.load(Graph(f"grounded-{name}", key, build, inputs))

        blank = features(0.0, None, None)
        self._encode = load("encode", model, blank.tokens[None], blank.queries[None])
        example = self.encode(blank)
        self._decoder = Decoder(
            checkpoint.vocabulary,
            load("prefill", text_graph, *prefill_inputs(example.memory, example.bias, [0])),
            load("step", text_graph, *step_inputs(narration_context(example.memory, example.bias))),
        )

    def encode(self, inputs: Features) -> Encoded:
        memory, bias, forecast = self._encode(inputs.tokens[None], inputs.queries[None])
        return Encoded(memory, bias.ravel(), inputs.control(forecast[0]))

    def narrate(self, encoded: Encoded, situation: Situation) -> Sentence:
        context = narration_context(encoded.memory, encoded.bias)
        return next(iter(self._decoder.search(context, situation.supports_narration)), Sentence())

    def narrate_whole(self, encoded: Encoded, situations: Sequence[Situation]) -> Sentence:
        """One sentence for a stretch of driving, in which everything said was true at some time."""
        facts = frozenset().union(*(situation.motion for situation in situations))

        def supported(sentence: str) -> bool:
            claims = read_narration(sentence)
            return claims <= facts and not claims.isdisjoint(NAMES.values())

        context = narration_context(encoded.memory, encoded.bias)
        return _consensus(self._decoder.search(context, supported, _CANDIDATES))

    def explain(self, encoded: Encoded, situation: Situation, narration: str) -> Sentence:
        if not (narration and situation.causes):
            return Sentence()
        context = self._decoder.reasoning_context(encoded.memory, encoded.bias, narration)
        return next(iter(self._decoder.search(context, situation.supports_reasoning)), Sentence())


_CANDIDATES = 16


def _consensus(candidates: Sequence[Sentence]) -> Sentence:
    """The candidate that shares most wording with the others, each weighted by its probability.

    A stretch of driving can be told in several ways, and the single likeliest sentence is often just
    the shortest.
    """
    phrases = []
    for candidate in candidates:
        words = candidate.text.removeprefix("the car").split()
        phrases.append({(*words[i : i + n],) for n in (1, 2, 3) for i in range(len(words) - n + 1)})
    overlap = np.array([[len(a & b) / np.sqrt(len(a) * len(b)) for b in phrases] for a in phrases])
    weights = np.exp([candidate.log_probability for candidate in candidates])
    return candidates[int(np.argmax(overlap @ weights))] if candidates else Sentence()
