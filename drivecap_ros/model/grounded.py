"""The grounded model: measured motion and detected evidence in front of ADAPT's two heads."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivecap_ros.model.config import HIDDEN, ModelConfig
from drivecap_ros.model.features import QUERY_FEATURES, RATES, TOKEN_FEATURES
from drivecap_ros.model.heads import CaptionHead, ControlHead


def _embedding(features: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, width), nn.GELU(), nn.Linear(width, width), nn.LayerNorm(width))


class Grounded(nn.Module):
    def __init__(self, config: ModelConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.encoder = _embedding(TOKEN_FEATURES, config.token_width)
        self.query = _embedding(QUERY_FEATURES, config.token_width)
        self.caption = CaptionHead(config, vocabulary_size)
        self.control = ControlHead(config, 2 * RATES + 1)

    def forward(self, tokens: Tensor, queries: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The caption head's memory, the bias (B, 1, 1, N) that hides its unused rows, and the forecast
        (B, offsets, 2), from the arrays of `Features`.
        """
        encoded, bias = self.encode(tokens)
        return self.caption.memory(encoded, bias), bias, self.forecast(encoded, bias, queries)

    def encode(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.encoder(tokens), (1 - tokens[:, None, None, :, 0]) * HIDDEN

    def forecast(self, encoded: Tensor, bias: Tensor, queries: Tensor) -> Tensor:
        rows = queries.shape[1]
        # Nothing attends to a query, so the forecast for one offset does not depend on the others.
        hidden_queries = F.pad(bias, (rows, 0), value=HIDDEN)
        weights = self.control(torch.cat([self.query(queries), encoded], 1), rows, hidden_queries)
        # The head weighs measured rates rather than naming values, which is exact on a straight road.
        # Only speed gets a free term: nothing in the past tells which way a new turn will go.
        weighed = (weights[..., 1:] * queries[..., -2 * RATES :]).unflatten(-1, (2, RATES)).sum(-1)
        return weighed + F.pad(weights[..., :1], (0, 1))
