"""The small network that reads traffic lights."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import nn


class LightNetwork(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for widths, stride in zip(pairwise((6, 16, 24, 24, 40, 48)), (1, 2, 1, 2, 2), strict=True):
            layers += [nn.Conv2d(*widths, 3, stride, 1, bias=False), nn.BatchNorm2d(widths[1]), nn.ReLU()]
        # Flattened rather than pooled: where the lamp sits in its housing tells an orange red from a yellow.
        self.layers = nn.Sequential(
            *layers, nn.Flatten(), nn.Linear(48 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, classes + 1)
        )

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(batch, 32, 32, 3) 8-bit RGB -> logs of probability (batch, classes) and looseness (batch)."""
        pixels = crops.float().permute(0, 3, 1, 2) / 255
        # A second copy at full contrast brings out washed-out lamps; the first keeps true colour.
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        stretched = centred / (centred.square().mean((1, 2, 3), keepdim=True) + 1e-3).sqrt()
        output = self.layers(torch.cat([4 * pixels - 2, stretched], 1))
        return output[:, :-1].log_softmax(-1), output[:, -1]
