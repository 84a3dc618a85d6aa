"""A piece of a model, described so that any backend can run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch

Arrays = tuple[np.ndarray, ...]
Runner = Callable[..., Arrays]
"""Takes arrays shaped like the graph's inputs and returns arrays that the caller owns. Not thread-safe."""


@dataclass(frozen=True)
class Int8:
    """How to quantise a graph."""

    samples: Callable[[], Iterable[Arrays]]
    """Inputs that set the activation ranges. They must be the same on every call."""
    keep_float: tuple[str, ...] = ()
    """Regular expressions for the paths of submodules that do not survive quantisation."""


@dataclass(frozen=True)
class Graph:
    """A torch module with fixed input shapes that returns a tuple of tensors.

    It runs in float32 unless it allows something lower.
    """

    name: str
    key: str
    """Changes whenever the weights, the code or the calibration do."""
    build: Callable[[], torch.nn.Module]
    """Called only when nothing compiled is cached, so it is the place to import torch."""
    inputs: Arrays
    """Examples, which fix shapes and dtypes."""
    allow_bf16: bool = False
    int8: Int8 | None = None
