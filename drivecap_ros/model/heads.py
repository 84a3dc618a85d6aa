"""ADAPT's caption and control heads, at any size, over the tokens of any encoder.

Shapes: B batch, N encoder tokens, n text tokens, P places in the cache, L layers, H attention heads, D their
width. A `bias` is added to attention scores and broadcasts to (B, H, queries, keys).
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivecap_ros.model.config import SENTENCE_SLOTS, ModelConfig

_EPS = 1e-12


class Layer(nn.Module):
    """A post-norm BERT layer. Keys and values are made apart from queries, so that they can be cached."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key_value = nn.Linear(config.width, 2 * config.width)
        self.attention_out = nn.Linear(config.width, config.width)
        self.attention_norm = nn.LayerNorm(config.width, _EPS)
        self.expand = nn.Linear(config.width, config.inner)
        self.contract = nn.Linear(config.inner, config.width)
        self.out_norm = nn.LayerNorm(config.width, _EPS)
        self.dropout = nn.Dropout(config.dropout)

    def keys_values(self, x: Tensor) -> Tensor:
        """(B, n, width) -> (2, B, H, n, D)"""
        return self.key_value(x).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def queries(self, x: Tensor) -> Tensor:
        """(B, n, width) -> (B, H, n, D)"""
        return self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def finish(self, x: Tensor, seen: Tensor) -> Tensor:
        """The rest of the layer, given what attention saw (B, H, n, D)."""
        x = self.attention_norm(x + self.dropout(self.attention_out(seen.transpose(1, 2).flatten(2))))
        return self.out_norm(x + self.dropout(self.contract(F.gelu(self.expand(x)))))

    def forward(self, x: Tensor, keys_values: Tensor, bias: Tensor | None) -> Tensor:
        keys, values = keys_values.unbind()
        dropout = self.dropout.p if self.training else 0.0
        return self.finish(x, F.scaled_dot_product_attention(self.queries(x), keys, values, bias, dropout))


def _attend_to_both(query: Tensor, first: Tensor, second: Tensor, bias: Tensor) -> Tensor:
    """Attention over two sets of keys and values, without the copy that joining them would take."""
    (first_keys, first_values), (second_keys, second_values) = first.unbind(), second.unbind()
    scores = torch.cat([query @ first_keys.transpose(-1, -2), query @ second_keys.transpose(-1, -2)], -1)
    weights = (scores * int(query.shape[-1]) ** -0.5 + bias).softmax(-1)
    on_first, on_second = weights.split([int(first.shape[-2]), int(second.shape[-2])], -1)
    return on_first @ first_values + on_second @ second_values


class _Stack(nn.Module):
    def __init__(self, config: ModelConfig, depth: int) -> None:
        super().__init__()
        self.project = nn.Linear(config.token_width, config.width)
        self.stack = [Layer(config) for _ in range(depth)]
        self.layers = nn.ModuleList(self.stack)


class CaptionHead(_Stack):
    """Predicts the token at each [MASK] slot from the encoder's tokens and the text before it."""

    def __init__(self, config: ModelConfig, vocabulary_size: int, slots: int = SENTENCE_SLOTS) -> None:
        super().__init__(config, config.caption_layers)
        self.sentence_slots = slots
        self.word = nn.Embedding(vocabulary_size, config.width)
        self.position = nn.Embedding(2 * slots, config.width)
        self.segment = nn.Embedding(2, config.width)
        self.embedding_norm = nn.LayerNorm(config.width, _EPS)
        self.dropout = nn.Dropout(config.dropout)
        self.word_head = nn.Sequential(
            nn.Linear(config.width, config.width),
            nn.GELU(),
            nn.LayerNorm(config.width, _EPS),
            nn.Linear(config.width, vocabulary_size),
        )
        for embedding in (self.word, self.position, self.segment):
            nn.init.normal_(embedding.weight, std=0.02)

    def memory(self, tokens: Tensor, bias: Tensor | None, closed: bool = False) -> Tensor:
        """(B, N, token_width) -> keys and values (L, 2, B, H, N, D). They never depend on the text.

        If `closed`, each token attends only to itself, and so sees just its own value.
        """
        x = self.dropout(self.project(tokens))
        memory = []
        for layer in self.stack:
            memory.append(layer.keys_values(x))
            if layer is not self.stack[-1]:
                x = layer.finish(x, memory[-1][1]) if closed else layer(x, memory[-1], bias)
        return torch.stack(memory)

    def embed(self, ids: Tensor, slots: Tensor) -> Tensor:
        x = self.word(ids) + self.position(slots) + self.segment((slots >= self.sentence_slots).long())
        return self.dropout(self.embedding_norm(x))

    def forward(self, ids: Tensor, slots: Tensor, bias: Tensor, memory: Tensor) -> Tensor:
        """States (B, n, width) of the text `ids` (B, n). Its keys are the memory's and then its own."""
        x = self.embed(ids, slots)
        for layer, video in zip(self.stack, memory.unbind(), strict=True):
            x = layer(x, torch.cat([video, layer.keys_values(x)], 3), bias)
        return x

    def step(
        self, ids: Tensor, slots: Tensor, write: Tensor, bias: Tensor, memory: Tensor, cache: Tensor
    ) -> tuple[Tensor, Tensor]:
        """States (B, n, width) of a few more tokens, and the `cache` (L, 2, B, H, P, D) with them in it.

        `write` (B, 1, P, n) is 1 where a place in the cache takes a token. The keys are the memory's and
        then the cache's.
        """
        x = self.embed(ids, slots)
        kept = 1 - write.sum(-1, keepdim=True)
        updated = []
        for layer, video, text in zip(self.stack, memory.unbind(), cache.unbind(), strict=True):
            updated.append(text * kept + write @ layer.keys_values(x))
            x = layer.finish(x, _attend_to_both(layer.queries(x), video, updated[-1], bias))
        return x, torch.stack(updated)


class ControlHead(_Stack):
    """Reads the control signals off the first tokens of a sequence, after they have attended to all of it."""

    def __init__(self, config: ModelConfig, signals: int = 2) -> None:
        super().__init__(config, config.control_layers)
        self.decoder = nn.Linear(config.width, signals)

    def forward(self, tokens: Tensor, rows: int, bias: Tensor | None) -> Tensor:
        """(B, N, token_width) -> (B, rows, signals)"""
        x = self.project(tokens)
        *inner, last = self.stack
        for layer in inner:
            x = layer(x, layer.keys_values(x), bias)
        return self.decoder(last(x[:, :rows], last.keys_values(x), bias))
