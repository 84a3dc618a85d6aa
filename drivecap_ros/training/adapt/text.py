"""Sentences as the caption head learns them: rows of tokens, and which of them each one sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from drivecap_ros.model.config import HIDDEN, AdaptConfig
from drivecap_ros.model.heads import CaptionHead
from drivecap_ros.model.vocabulary import Vocabulary

_TO_MASK, _TO_RANDOM = 0.8, 0.1


class Row(NamedTuple):
    id: int
    slot: int
    target: int = -1
    """The token to predict here, if any."""
    seen: bool = True
    """Whether later slots attend to it."""


def plain_rows(sentences: Sequence[str], config: AdaptConfig, vocabulary: Vocabulary) -> list[Row]:
    """The true text. Every token but [CLS] and padding is a target."""
    rows, slots = [], config.sentence_slots
    for number, sentence in enumerate(sentences):
        first, ids = number * slots, [*vocabulary.encode(sentence)[: slots - 2], vocabulary.end]
        rows.append(Row(vocabulary.start, first))
        rows += [Row(token, slot, token) for slot, token in enumerate(ids, first + 1)]
        if config.sees_padding and number + 1 < len(sentences):
            rows += [Row(vocabulary.pad, slot) for slot in range(first + 1 + len(ids), first + slots)]
    return rows


def masked(rows: Sequence[Row], share: float, vocabulary: Vocabulary, rng: np.random.Generator) -> list[Row]:
    """BERT's objective: a share of the tokens are learnt, and most of those are hidden."""
    candidates = [index for index, row in enumerate(rows) if row.target >= 0]
    count = max(1, round(share * sum(row.id != vocabulary.pad for row in rows)))
    result = [row._replace(target=-1) for row in rows]
    for index in rng.permutation(candidates)[:count]:
        row, chance = rows[index], rng.random()
        if chance < _TO_MASK:
            row = row._replace(id=vocabulary.mask)
        elif chance < _TO_MASK + _TO_RANDOM:
            row = row._replace(id=int(rng.integers(len(vocabulary.tokens))))
        result[index] = row
    return result


def every_word(rows: Sequence[Row], vocabulary: Vocabulary) -> list[Row]:
    """A [MASK] beside each true token, so that all are learnt, on just the context that generation gives."""
    masks = [Row(vocabulary.mask, row.slot, row.target, seen=False) for row in rows if row.target >= 0]
    return [*(row._replace(target=-1) for row in rows), *masks]


class Text(NamedTuple):
    ids: Tensor
    slots: Tensor
    bias: Tensor
    """(B, 1, n, n)"""
    learnt: Tensor
    """Indices into the flattened rows. A mask in their place would make a GPU wait for the count."""
    targets: Tensor

    @classmethod
    def of(cls, texts: Sequence[Sequence[Row]], config: AdaptConfig) -> Text:
        padded = pad_sequence([torch.tensor(rows) for rows in texts], True, -1)
        ids, slots, targets, seen = padded.unbind(-1)
        query, key = slots[:, :, None], slots[:, None, :]
        visible = (key < query) & (seen[:, None, :] == 1)
        if config.cross_attention != "forward":
            visible &= key // config.sentence_slots == query // config.sentence_slots
        visible |= torch.eye(ids.shape[1], dtype=torch.bool)
        learnt = (targets.flatten() >= 0).nonzero()[:, 0]
        bias = HIDDEN * ~visible[:, None]
        return cls(ids.clamp(min=0), slots.clamp(min=0), bias, learnt, targets.flatten()[learnt])

    def loss(self, head: CaptionHead, memory: Tensor) -> Tensor:
        """Summed cross-entropy. Only the rows that are learnt go through the word head."""
        states = head(self.ids, self.slots, F.pad(self.bias, (memory.shape[-2], 0)), memory)
        logits = head.word_head(states.flatten(0, 1).index_select(0, self.learnt))
        return F.cross_entropy(logits.float(), self.targets, reduction="sum")
