"""The model of "Implicit and Explicit Commonsense for Multi-sentence Video Captioning" (Chou et al.).

A video is embedded once. Then, for each sentence: `select` a snippet, `predict` its actions and objects,
`encode` it, let the `decoder` write, and ask whether the paragraph `ends`. `context` (B, 3, 384) is what
`Commonsense` gives for the previous sentence, and zero for the first. For other shapes see `layers.py`.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.story.config import CONTEXT_SHAPE, StoryConfig
from drivecap_ros.story.decoder import TransformerDecoder
from drivecap_ros.story.layers import Attention, FeedForward, before, key_bias, sinusoids

if TYPE_CHECKING:
    from drivecap_ros.story.llm_decoder import LlmDecoder


class _Joined(nn.Module):
    """A linear layer over each row (B, rows, inputs) joined with the context, which is not repeated."""

    def __init__(self, inputs: int, config: StoryConfig) -> None:
        super().__init__()
        self.rows = nn.Linear(inputs, config.width)
        self.context = nn.Linear(math.prod(CONTEXT_SHAPE), config.width, bias=False)

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        return self.rows(rows) + self.context(context.flatten(1))[:, None]


class _Head(nn.Module):
    """The paper's three feed-forward layers, up to the sigmoid."""

    def __init__(self, inputs: int, outputs: int, config: StoryConfig) -> None:
        super().__init__()
        self.first = _Joined(inputs, config)
        self.rest = nn.Sequential(
            nn.ReLU(), nn.Linear(config.width, config.width), nn.ReLU(), nn.Linear(config.width, outputs)
        )

    def forward(self, rows: Tensor, context: Tensor) -> Tensor:
        return self.rest(self.first(rows, context))


def _mean(video: Tensor, weights: Tensor) -> Tensor:
    """(B, 1, W)"""
    return (weights / weights.sum(1, keepdim=True).clamp(min=1))[:, None] @ video


def _after(snippet: Tensor, mask: Tensor) -> Tensor:
    """The frames that follow a snippet; all of them, if it is empty."""
    return mask * (before(snippet) > snippet.sum(1, keepdim=True) - 0.5)


def cropped(video: Tensor, snippet: Tensor) -> tuple[Tensor, Tensor]:
    """Just the snippets' frames. `predict`, `encode` and the decoders give the same for them, sooner."""
    order = snippet.argsort(dim=1, descending=True, stable=True)[:, : int(snippet.sum(1).max())]
    return video.take_along_dim(order[..., None], 1), snippet.gather(1, order)


class StoryModel(nn.Module):
    def __init__(self, config: StoryConfig, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.project = nn.Sequential(nn.Linear(config.features, width), nn.LayerNorm(width))
        self.neighbours = nn.Conv1d(width, width, 5, padding=2)
        self.progress = nn.Linear(1, width)
        self.dropout = nn.Dropout(config.dropout)
        if config.sentence_level:
            self.boundary = nn.Linear(width, width)
            nn.init.constant_(self.boundary.bias, -2.0)
            self.selector = _Head(3 * width + 3, 1, config)
            self.ender = _Head(2 * width + 1, 1, config)
        if config.labels:
            self.predictor = _Head(2 * width, config.labels, config)
        self.joined = _Joined(width + config.labels, config)
        self.stack = [(Attention(config), FeedForward(config)) for _ in range(config.layers)]
        self.layers = nn.ModuleList(nn.ModuleList(layer) for layer in self.stack)
        self.norm = nn.LayerNorm(width)
        self.decoder: TransformerDecoder | LlmDecoder
        if config.uses_llm:
            from drivecap_ros.story import llm_decoder

            self.decoder = llm_decoder.LlmDecoder(config)
        else:
            self.decoder = TransformerDecoder(config, vocabulary)

    def embed(self, frames: Tensor, mask: Tensor) -> Tensor:
        """(B, T, features), padded at the end -> `video` (B, T, W). A frame also sees two on each side."""
        x = self.project(frames) * mask[..., None]
        x = x + self.neighbours(x.transpose(1, 2)).transpose(1, 2)
        return self.dropout(x + self.progress((before(mask) / mask.sum(1, keepdim=True))[..., None]))

    def select(self, video: Tensor, mask: Tensor, previous: Tensor, context: Tensor) -> Tensor:
        """Logits (B, T) that each frame is in the snippet after `previous`, which is empty for the first."""
        after = _after(previous, mask)
        distance = after.cumsum(1)
        first = _mean(video, after * (distance < 1.5)).expand_as(video)
        # A frame cannot tell by itself whether another event has begun since the previous snippet.
        passed = (after[..., None] * self.boundary(video).sigmoid()).cumsum(1).tanh()
        place = torch.stack([previous, after, (1 + distance).log()], -1)
        return self.selector(torch.cat([video, first, passed, place], -1), context)[..., 0]

    def predict(self, video: Tensor, snippet: Tensor, context: Tensor) -> Tensor:
        """Logits (B, labels) of the actions and objects in a snippet."""
        if not self.config.labels:
            return video[:, 0, :0]
        strongest = (video + key_bias(snippet)[:, 0, 0, :, None]).amax(1, keepdim=True)
        return self.predictor(torch.cat([_mean(video, snippet), strongest], -1), context)[:, 0]

    def encode(self, video: Tensor, snippet: Tensor, labels: Tensor, context: Tensor) -> Tensor:
        """(B, T, W) for the decoder, given the logits of `predict`. Only the snippet's frames are read."""
        likely = labels.sigmoid()[:, None].expand(-1, video.shape[1], -1)
        x = self.joined(torch.cat([video, likely], -1), context) + sinusoids(
            before(snippet), self.config.width
        )
        for attention, feed_forward in self.stack:
            x = feed_forward(attention(x, attention.own_keys_values(x), key_bias(snippet)))
        return self.norm(x)

    def ends(self, video: Tensor, mask: Tensor, snippet: Tensor, context: Tensor) -> Tensor:
        """The logit (B,) that this snippet is the paragraph's last."""
        after = _after(snippet, mask)
        left = (1 + after.sum(1)).log()[:, None, None]
        return self.ender(torch.cat([_mean(video, snippet), _mean(video, after), left], -1), context)[:, 0, 0]
