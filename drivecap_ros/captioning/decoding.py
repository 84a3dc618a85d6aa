"""Beam search over the caption head's graphs, one sentence at a time, with cached keys and values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drivecap_ros.model.config import HIDDEN, SENTENCE_SLOTS
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.runtime.graph import Runner

BEAMS = 6


@dataclass(frozen=True)
class Sentence:
    text: str = ""
    log_probability: float = 0.0
    tokens: int = 0


def mean_probability(*sentences: Sentence) -> float:
    """The geometric mean over all tokens, [SEP] included."""
    tokens = sum(sentence.tokens for sentence in sentences)
    return math.exp(sum(sentence.log_probability for sentence in sentences) / tokens) if tokens else 0.0


@dataclass(frozen=True)
class Context:
    """What a sentence attends to: keys and values (L, 2, 1, H, n, D), and a bias (n,) that hides some."""

    keys_values: np.ndarray
    bias: np.ndarray
    first_slot: int


def prefill_inputs(memory: np.ndarray, memory_bias: np.ndarray, ids: list[int]) -> tuple[np.ndarray, ...]:
    """Inputs of the graph that reads a finished narration. It keeps all but its last token, a spare."""
    count = SENTENCE_SLOTS + 1
    causal = np.triu(np.full((count, count), HIDDEN, np.float32), 1)
    bias = np.concatenate([np.tile(memory_bias, (count, 1)), causal], 1)
    return np.array([ids + ids[-1:] * (count - len(ids))]), np.arange(count)[None], bias[None, None], memory


def step_inputs(context: Context) -> tuple[np.ndarray, ...]:
    """Blank inputs of the graph that feeds each beam's newest token and [MASK]: ids, slots, bias, context
    and the beams' own cache.
    """
    layers, _, _, heads, _, width = context.keys_values.shape
    bias = np.tile(np.concatenate([context.bias, np.full(SENTENCE_SLOTS, HIDDEN), [0, 0]]), (1, 1, 2, 1))
    bias[..., 0, -1] = HIDDEN
    return (
        np.zeros((BEAMS, 2), np.int64),
        np.array([[context.first_slot, context.first_slot + 1]]),
        bias.astype(np.float32),
        context.keys_values,
        np.zeros((layers, 2, BEAMS, heads, SENTENCE_SLOTS, width), np.float32),
    )


def narration_context(memory: np.ndarray, memory_bias: np.ndarray) -> Context:
    """The narration's slots are still empty, so that both sentences run on the same graph."""
    empty = np.zeros((*memory.shape[:-2], SENTENCE_SLOTS, memory.shape[-1]), np.float32)
    hidden = np.full(SENTENCE_SLOTS, HIDDEN)
    return Context(np.concatenate([memory, empty], -2), np.concatenate([memory_bias, hidden]), 0)


@dataclass(frozen=True)
class Decoder:
    vocabulary: Vocabulary
    prefill: Runner
    step: Runner

    def reasoning_context(self, memory: np.ndarray, memory_bias: np.ndarray, narration: str) -> Context:
        ids = [self.vocabulary.start, *self.vocabulary.encode(narration), self.vocabulary.end]
        _, text = self.prefill(*prefill_inputs(memory, memory_bias, ids))
        padding = np.where(np.arange(SENTENCE_SLOTS) < len(ids), 0, HIDDEN)
        return Context(
            np.concatenate([memory, text], -2), np.concatenate([memory_bias, padding]), SENTENCE_SLOTS
        )

    def search(self, context: Context, accept: Callable[[str], bool], count: int = 1) -> list[Sentence]:
        """Up to `count` of the likeliest whole sentences that `accept` passes, best first."""
        vocabulary = self.vocabulary
        special = [vocabulary.pad, vocabulary.unknown, vocabulary.start, vocabulary.end, vocabulary.mask]
        ids, slots, bias, shared, cache = step_inputs(context)
        ids[:] = vocabulary.start, vocabulary.mask
        beams: list[list[int]] = [[] for _ in range(BEAMS)]
        scores = np.array([0.0] + [-np.inf] * (BEAMS - 1))
        found: list[Sentence] = []
        for length in range(SENTENCE_SLOTS - 1):
            logits, fresh = self.step(ids, slots + length, bias, shared, cache)
            logits = logits - logits.max(1, keepdims=True)
            totals = scores[:, None] + logits - np.log(np.exp(logits).sum(1, keepdims=True))
            floor = found[-1].log_probability if len(found) == count else -np.inf
            for beam, total in zip(beams, totals[:, vocabulary.end].tolist(), strict=True):
                if total > floor and accept(text := vocabulary.decode(beam)):
                    found.append(Sentence(text, total, length + 1))
            found = sorted(found, key=lambda sentence: -sentence.log_probability)[:count]

            totals[:, special] = -np.inf
            best = np.argpartition(totals, -BEAMS, axis=None)[-BEAMS:]
            scores = totals.flat[best]
            if len(found) == count and scores.max() < found[-1].log_probability:
                break  # a sentence only gets less likely as it grows
            parents, ids[:, 0] = np.unravel_index(best, totals.shape)
            beams = [
                [*beams[parent], token] for parent, token in zip(parents, ids[:, 0].tolist(), strict=True)
            ]
            cache[..., length, :] = fresh[..., 0, :]
            cache[..., : length + 1, :] = cache[:, :, parents, :, : length + 1]
            bias[..., len(context.bias) + length] = 0
        return found
