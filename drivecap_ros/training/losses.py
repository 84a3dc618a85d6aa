"""Batches of examples, and the joint loss of the two heads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from drivecap_ros.model.config import HIDDEN, SENTENCE_SLOTS
from drivecap_ros.model.grounded import Grounded
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.training.examples import Example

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


def caption_loss(model: Grounded, vocabulary: Vocabulary, examples: Sequence[Example]) -> Tensor:
    """Mean cross-entropy of the words to be learnt."""
    rows = pad_sequence([_text_rows(example, vocabulary) for example in examples], True, -1)
    ids, slots, targets = rows.unbind(-1)
    is_text = targets == _NO_TARGET
    slots = slots.where(ids >= 0, _NO_SLOT)
    visible = (is_text[:, None, :] & (slots[:, None, :] < slots[:, :, None])) | torch.eye(ids.shape[1]).bool()

    encoded, memory_bias = model.encode(_stacked([example.inputs.tokens for example in examples]))
    bias = torch.cat([memory_bias.expand(-1, -1, ids.shape[1], -1), HIDDEN * ~visible[:, None]], -1)
    states = model.caption(ids.clamp(min=0), slots, bias, model.caption.memory(encoded, memory_bias))
    learnt = targets >= 0
    total = F.cross_entropy(model.caption.word_head(states[learnt]), targets[learnt], reduction="sum")
    return total / learnt.sum().clamp(min=1)


def control_loss(model: Grounded, examples: Sequence[Example]) -> Tensor:
    """Squared error of the forecast where its target is known, growing linearly for wild readings."""
    examples = [example for example in examples if example.control is not None]
    target = _stacked([example.control for example in examples if example.control is not None])
    encoded, bias = model.encode(_stacked([example.inputs.tokens for example in examples]))
    forecast = model.forecast(encoded, bias, _stacked([example.inputs.queries for example in examples]))
    known = target.isfinite()
    return 2 * F.huber_loss(forecast[known], target[known], delta=2.0)
