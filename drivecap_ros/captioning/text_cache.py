"""Runs the caption head on growing texts, and feeds each token once.

The cache is a pool of places. A token's keys and values depend only on the text up to it, so that text
names its place: beams share what they have in common, and nothing is ever reordered. Which places a token
sees is in the attention bias.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from drivecap_ros.model.config import HIDDEN, SENTENCE_SLOTS, ModelConfig
from drivecap_ros.model.vocabulary import SPECIAL, Vocabulary
from drivecap_ros.runtime.graph import Arrays, Graph, Resident, Runner

if TYPE_CHECKING:
    from torch import nn

    from drivecap_ros.model.heads import CaptionHead

Tokens = tuple[int, ...]
"""One for each slot, from the first."""
ABSENT = -1
"""In a slot that nothing attends to."""


@dataclass(frozen=True)
class StepLayout:
    """The sizes of the step graph."""

    heads: ModelConfig
    memory_tokens: int
    beams: int
    feed: int
    """How many tokens one step takes, apart from a [MASK] for each beam."""
    clips: int = 1
    sentence_slots: int = SENTENCE_SLOTS
    cross_attention: bool = True
    """Whether the second sentence sees the first."""

    @property
    def places(self) -> int:
        needed = (self.beams + 1) * self.sentence_slots + self.beams
        return needed + -needed % 8  # GPU kernels want multiples of eight

    def keys_values(self, count: int) -> np.ndarray:
        """Zeros (L, 2, B, H, count, D)."""
        layers, heads, width = self.heads.caption_layers, self.heads.heads, self.heads.width
        return np.zeros((layers, 2, self.clips, heads, count, width // heads), np.float32)

    def blank(self) -> Arrays:
        """Ids, slots, write and bias of a step that feeds nothing."""
        columns = self.feed + self.beams
        bias = np.zeros((self.clips, 1, columns, self.memory_tokens + self.places), np.float32)
        bias[..., self.memory_tokens :] = HIDDEN
        ids, slots = np.zeros((2, self.clips, columns), np.int64)
        return ids, slots, np.zeros((self.clips, 1, self.places, columns), np.float32), bias

    def graph(self, name: str, key: str, head: Callable[[], CaptionHead], vocabulary: Vocabulary) -> Graph:
        def build() -> nn.Module:
            from drivecap_ros.model.graph_modules import Step

            # Enough choices for every beam to come from one, even after the special tokens are barred.
            choices = min(self.beams + len(SPECIAL), len(vocabulary.tokens))
            return Step(head(), self.beams, choices, vocabulary.end)

        return Graph(
            name,
            f"{key} {self}",
            build,
            (*self.blank(), self.keys_values(self.memory_tokens), self.keys_values(self.places)),
            resident_inputs=(4, 5),
            resident_outputs=(0, 1),
            output_names=("new_cache", "logits", "best_scores", "best_ids", "end_score"),
        )


class Prediction(NamedTuple):
    """What may come next, by clip and beam. Scores are log-probabilities."""

    logits: Resident
    best_scores: np.ndarray
    best_ids: np.ndarray
    end_score: np.ndarray


class TextCache:
    """The texts of one batch of clips. `memory_bias` (N,) hides rows of the memory."""

    def __init__(
        self,
        layout: StepLayout,
        step: Runner,
        mask: int,
        memory: np.ndarray | Resident,
        empty: np.ndarray | Resident,
        memory_bias: np.ndarray | float = 0.0,
    ) -> None:
        self._layout, self._step, self._mask = layout, step, mask
        self._memory, self._cache = memory, empty
        self._blank = layout.blank()
        self._blank[-1][..., : layout.memory_tokens] = memory_bias
        self._place_of: list[dict[Tokens, int]] = [{} for _ in range(layout.clips)]
        # Row p is the bias of the token in place p. The last row sees nothing.
        self._sees = np.full((layout.clips, layout.places + 1, layout.places), HIDDEN, np.float32)

    def predict(self, texts: Sequence[Sequence[Tokens]]) -> Prediction:
        """The slot after each text, of which each clip has up to one for each beam."""
        layout = self._layout
        unfed: list[list[tuple[int, int, int]]] = [[] for _ in texts]
        masks = [
            [self._admit_mask(clip, beam, text, unfed[clip]) for beam, text in enumerate(beams)]
            for clip, beams in enumerate(texts)
        ]
        for start in range(0, max(1, *map(len, unfed)), layout.feed):  # only the last step's [MASK]s count
            ids, slots, write, bias = (array.copy() for array in self._blank)
            for clip, tokens in enumerate(unfed):
                columns = (
                    *enumerate(tokens[start : start + layout.feed]),
                    *enumerate(masks[clip], layout.feed),
                )
                for column, (token, slot, place) in columns:
                    ids[clip, column], slots[clip, column], write[clip, 0, place, column] = token, slot, 1
                    bias[clip, 0, column, layout.memory_tokens :] = self._sees[clip, place]
            self._cache, *outputs = self._step(ids, slots, write, bias, self._memory, self._cache)
        return Prediction(*outputs)

    def _admit_mask(
        self, clip: int, beam: int, text: Tokens, unfed: list[tuple[int, int, int]]
    ) -> tuple[int, int, int]:
        """Each beam's [MASK] has a place of its own at the end of the pool, which the next overwrites."""
        place = self._layout.places - 1 - beam
        self._link(clip, place, len(text), self._admit(clip, text, unfed))
        return self._mask, len(text), place

    def _admit(self, clip: int, text: Tokens, unfed: list[tuple[int, int, int]]) -> int:
        """The place of the text's last token. Id, slot and place of each new token are added to `unfed`."""
        while text and text[-1] == ABSENT:
            text = text[:-1]
        known = self._place_of[clip]
        if text and text not in known:
            before = self._admit(clip, text[:-1], unfed)
            known[text] = len(known)
            assert len(known) <= self._layout.places - self._layout.beams, "the cache is full"
            self._link(clip, known[text], len(text) - 1, before)
            unfed.append((text[-1], len(text) - 1, known[text]))
        return known.get(text, -1)

    def _link(self, clip: int, place: int, slot: int, before: int) -> None:
        """A token sees itself, and whatever the token before it sees."""
        afresh = slot == self._layout.sentence_slots and not self._layout.cross_attention
        self._sees[clip, place] = self._sees[clip, -1 if afresh else before]
        self._sees[clip, place, place] = 0
