"""Pre-norm transformer parts.

Shapes here and in the model: B batch, T frames, n tokens, W width, H attention heads, D their width.
Masks and snippets are floats, 1 for a frame that counts and else 0, so that every step can be traced.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from drivecap_ros.model.config import HIDDEN
from drivecap_ros.story.config import StoryConfig


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(...) -> (..., width)"""
    angles = positions[..., None] * 1e-4 ** (torch.arange(0, width, 2, device=positions.device) / width)
    return torch.cat([angles.sin(), angles.cos()], -1)


def before(values: Tensor) -> Tensor:
    """The sum of all that is earlier along axis 1."""
    return values.cumsum(1) - values


def key_bias(mask: Tensor) -> Tensor:
    """(B, T) -> (B, 1, 1, T), to add to attention scores."""
    return HIDDEN * (1 - mask[:, None, None])


class Attention(nn.Module):
    def __init__(self, config: StoryConfig) -> None:
        super().__init__()
        self.heads, self.scale = config.heads, (config.width // config.heads) ** -0.5
        self.norm = nn.LayerNorm(config.width)
        self.query = nn.Linear(config.width, config.width)
        self.key_value = nn.Linear(config.width, 2 * config.width, bias=False)
        self.out = nn.Sequential(nn.Linear(config.width, config.width), nn.Dropout(config.dropout))

    def keys_values(self, source: Tensor) -> Tensor:
        """(B, T, W) -> (2, B, H, T, D)"""
        return self.key_value(source).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def own_keys_values(self, x: Tensor) -> Tensor:
        return self.keys_values(self.norm(x))

    def forward(self, x: Tensor, keys_values: Tensor, bias: Tensor, strength: Tensor | None = None) -> Tensor:
        """`x` (B, n, W) plus what it sees. Each query sees each source scaled by `strength` (B, 1, n, T)."""
        keys, values = keys_values.unbind()
        queries = self.query(self.norm(x)).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        scores = (queries * self.scale) @ keys.transpose(-1, -2)
        if strength is None:
            weights = (scores + bias).softmax(-1)
        else:  # keys and values are linear in the source, so they need not be made again for each query
            weights = (scores * strength + bias).softmax(-1) * strength
        return x + self.out((weights @ values).transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, config: StoryConfig) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(config.width),
            nn.Linear(config.width, 4 * config.width),
            nn.ReLU(),
            nn.Linear(4 * config.width, config.width),
            nn.Dropout(config.dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)
