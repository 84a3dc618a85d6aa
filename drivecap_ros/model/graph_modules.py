"""The pieces of a model as the runtime takes them: for inference only, each holding only what it uses."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from drivecap_ros.model.adapt import Adapt, with_signals
from drivecap_ros.model.heads import CaptionHead


class Encode(nn.Module):
    def __init__(self, model: Adapt) -> None:
        super().__init__()
        self.swin, self.project, self.positions = model.swin, model.project, model.positions

    def forward(self, clips: Tensor) -> tuple[Tensor]:
        return (self.positions(self.project(self.swin(clips))),)


class Prefill(nn.Module):
    """The video's keys and values."""

    def __init__(self, model: Adapt) -> None:
        super().__init__()
        assert model.caption is not None
        self.head, self.embed_signals, self.closed = (
            model.caption,
            model.embed_signals,
            model.mask_is_closed(),
        )
        with torch.no_grad():
            self.bias: Tensor | None
            self.register_buffer("bias", None if self.closed else model.video_bias())

    def forward(self, tokens: Tensor, readings: Tensor | None = None) -> tuple[Tensor]:
        return (self.head.memory(with_signals(tokens, self.embed_signals, readings), self.bias, self.closed),)


class Signals(nn.Module):
    def __init__(self, model: Adapt) -> None:
        super().__init__()
        assert model.control is not None
        self.head, self.frames = model.control, model.config.frames

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        return (self.head(tokens, self.frames, None),)


class Step(nn.Module):
    """Feeds a few tokens, of which the last `beams` are [MASK].

    Gives the new cache and, at each [MASK], the logits, the log-probabilities and ids of the likeliest
    `choices` tokens, and the log-probability of `end`. The logits are large, and decoding never fetches them.
    """

    def __init__(self, head: CaptionHead, beams: int, choices: int, end: int) -> None:
        super().__init__()
        self.head, self.beams, self.choices, self.end = head, beams, choices, end

    def forward(
        self, ids: Tensor, slots: Tensor, write: Tensor, bias: Tensor, memory: Tensor, cache: Tensor
    ) -> tuple[Tensor, ...]:
        states, cache = self.head.step(ids, slots, write, bias, memory, cache)
        logits = self.head.word_head(states[:, -self.beams :])
        scores = logits.float().log_softmax(-1)
        return cache, logits, *scores.topk(self.choices), scores[..., self.end]
