"""The grounded model's examples as tensors, and the loss of each head."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from drivecap_ros.model.config import HIDDEN, SENTENCE_SLOTS
from drivecap_ros.model.grounded import Grounded
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.training.grounded.examples import Example

_NO_TARGET = -100
_NO_SLOT = 2 * SENTENCE_SLOTS - 1


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))


def _text_rows(example: Example, vocabulary: Vocabulary) -> Tensor:
    """(id, slot, target) for each token. Beside the true text stands a [MASK] for every slot to be learnt,
    so that one pass trains all of them on just the context that generation will give.
    """
    rows = []
    sentences = (example.narration, example.learn_narration), (example.reasoning, True)
    for first, (sentence, learnt) in zip((0, SENTENCE_SLOTS), sentences, strict=True):
        words = vocabulary.encode(sentence)
        ids = [vocabulary.start, *words[: SENTENCE_SLOTS - 2], vocabulary.end] if words else []
        rows += [(token, slot, _NO_TARGET) for slot, token in enumerate(ids, first)]
        if learnt and len(words) <= SENTENCE_SLOTS - 2:
            rows += [(vocabulary.mask, slot, token) for slot, token in enumerate(ids[1:], first + 1)]
    return torch.tensor(rows)


class Texts(NamedTuple):
    tokens: Tensor
    rows: Tensor
    """(B, n, 3), padded with -1."""

    @classmethod
    def of(cls, examples: Sequence[Example], vocabulary: Vocabulary) -> Texts:
        rows = pad_sequence([_text_rows(example, vocabulary) for example in examples], True, -1)
        return cls(_stacked([example.inputs.tokens for example in examples]), rows)

    def terms(self) -> int:
        return int((self.rows[..., 2] >= 0).sum())

    def loss(self, model: Grounded) -> Tensor:
        """Summed cross-entropy of the words to be learnt."""
        ids, slots, targets = self.rows.unbind(-1)
        is_text = targets == _NO_TARGET
        slots = slots.where(ids >= 0, _NO_SLOT)
        itself = torch.eye(ids.shape[1], dtype=torch.bool, device=ids.device)
        visible = (is_text[:, None, :] & (slots[:, None, :] < slots[:, :, None])) | itself

        encoded, memory_bias = model.encode(self.tokens)
        bias = torch.cat([memory_bias.expand(-1, -1, ids.shape[1], -1), HIDDEN * ~visible[:, None]], -1)
        states = model.caption(ids.clamp(min=0), slots, bias, model.caption.memory(encoded, memory_bias))
        learnt = targets >= 0
        return F.cross_entropy(model.caption.word_head(states[learnt]), targets[learnt], reduction="sum")


class Forecasts(NamedTuple):
    tokens: Tensor
    queries: Tensor
    target: Tensor
    """NaN where it is unknown."""

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Forecasts:
        rows = [(e.inputs.tokens, e.inputs.queries, e.control) for e in examples]
        return cls(*map(_stacked, zip(*rows, strict=True)))

    def terms(self) -> int:
        return int(self.target.isfinite().sum())

    def loss(self, model: Grounded) -> Tensor:
        """Summed squared error of the forecast, growing linearly for wild readings."""
        forecast = model.forecast(*model.encode(self.tokens), self.queries)
        known = self.target.isfinite()
        return 2 * F.huber_loss(forecast[known], self.target[known], reduction="sum", delta=2.0)
