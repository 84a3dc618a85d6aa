"""What the training loop needs to know of a model and its data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from torch import Tensor, nn

BatchT = TypeVar("BatchT")


class Task(ABC, Generic[BatchT]):
    """A batch is anything. Tensors in its dictionaries, lists and named tuples are moved to the device."""

    model: nn.Module
    size: int
    """How many examples make an epoch."""
    weights: Mapping[str, float]
    """Of each loss, by name."""
    uses_all_weights = False
    """Whether every batch gives each learnt weight a gradient, which spares processes a search."""

    @abstractmethod
    def batch(self, rows: range) -> BatchT:
        """These rows of the endless stream of training examples.

        A row must not depend on how the stream is cut, or on where reading began: see `drawn`. Calls come in
        order on a background thread, so they may use neither the model nor torch's random numbers.
        """

    @abstractmethod
    def validation(self, process: int, processes: int) -> Iterable[BatchT]:
        """One process's share of the held-out examples, the same every time."""

    @abstractmethod
    def counts(self, batch: BatchT) -> Mapping[str, float]:
        """How many terms each loss has in this batch. Those of a whole update divide its sums."""

    @abstractmethod
    def losses(self, batch: BatchT) -> Mapping[str, Tensor]:
        """The sum, not the mean, of each loss's terms."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the checkpoint that users run. The loop makes that atomic."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For AdamW. A group takes the recipe's `lr` and `weight_decay` unless it has its own."""
        learnt = [p for p in self.model.parameters() if p.requires_grad]
        return [
            {"params": [p for p in learnt if p.ndim > 1]},
            {"params": [p for p in learnt if p.ndim <= 1], "weight_decay": 0.0},
        ]


def drawn(rows: range, size: int, seed: int) -> list[tuple[int, np.random.Generator]]:
    """For each row, an example's index and random numbers of its own. Each epoch takes every example once."""
    return [
        (int(_order(size, seed, row // size)[row % size]), np.random.default_rng([seed, row, 1]))
        for row in rows
    ]


@lru_cache(maxsize=2)
def _order(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, 2]).permutation(size)
