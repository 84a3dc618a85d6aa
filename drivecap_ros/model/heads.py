"""ADAPT's caption and control heads, at any size, over the tokens of any encoder.

Shapes: B batch, N encoder tokens, n text tokens, L layers, H attention heads, D their width.
A `bias` is added to attention scores and broadcasts to (B, H, queries, keys).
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

    def forward(self, x: Tensor, keys_values: Tensor, bias: Tensor | None) -> Tensor:
        query = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        seen = F.scaled_dot_product_attention(
            query, keys_values[0], keys_values[1], bias, self.dropout.p if self.training else 0.0
        )
        x = self.attention_norm(x + self.dropout(self.attention_out(seen.transpose(1, 2).flatten(2))))
        return self.out_norm(x + self.dropout(self.contract(F.gelu(self.expand(x)))))


class _Stack(nn.Module):
    def __init__(self, config: ModelConfig, depth: int) -> None:
        super().__init__()
        self.project = nn.Linear(config.token_width, config.width)
        self._layers = [Layer(config) for _ in range(depth)]
        self.layers = nn.ModuleList(self._layers)


class CaptionHead(_Stack):
    """Predicts the token at each [MASK] slot from the encoder's tokens and the text before it."""

    def __init__(self, config: ModelConfig, vocabulary_size: int) -> None:
        super().__init__(config, config.caption_layers)
        self.word = nn.Embedding(vocabulary_size, config.width)
        self.position = nn.Embedding(2 * SENTENCE_SLOTS, config.width)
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

    def memory(self, tokens: Tensor, bias: Tensor | None) -> Tensor:
        """(B, N, token_width) -> keys and values (L, 2, B, H, N, D). They never depend on the text."""
        x = self.dropout(self.project(tokens))
        memory = []
        for layer in self._layers:
            memory.append(layer.keys_values(x))
            if layer is not self._layers[-1]:
                x = layer(x, memory[-1], bias)
        return torch.stack(memory)

    def forward(self, ids: Tensor, slots: Tensor, bias: Tensor, *past: Tensor) -> tuple[Tensor, Tensor]:
        """States (B, n, width), and keys and values (L, 2, B, H, n, D), of the text `ids` (B, n).

        The text attends to each of `past` (memory, cached text) and then to itself, in that order of keys.
        """
        x = self.word(ids) + self.position(slots) + self.segment((slots >= SENTENCE_SLOTS).long())
        x = self.dropout(self.embedding_norm(x))
        fresh = []
        for depth, layer in enumerate(self._layers):
            fresh.append(layer.keys_values(x))
            earlier = [part[depth].expand(-1, x.shape[0], -1, -1, -1) for part in past]
            x = layer(x, torch.cat([*earlier, fresh[-1]], 3), bias)
        return x, torch.stack(fresh)


class ControlHead(_Stack):
    """Reads the control signals off the first tokens of a sequence, after they have attended to all of it."""

    def __init__(self, config: ModelConfig, signals: int = 2) -> None:
        super().__init__(config, config.control_layers)
        self.decoder = nn.Linear(config.width, signals)

    def forward(self, tokens: Tensor, rows: int, bias: Tensor | None) -> Tensor:
        """(B, N, token_width) -> (B, rows, signals)"""
        x = self.project(tokens)
        *inner, last = self._layers
        for layer in inner:
            x = layer(x, layer.keys_values(x), bias)
        return self.decoder(last(x[:, :rows], last.keys_values(x), bias))
