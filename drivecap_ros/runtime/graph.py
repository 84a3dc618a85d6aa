"""A piece of a model, described so that any backend can run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    import torch


class Resident(Protocol):
    """An array of floats that stays where its backend made it, and never changes.

    Any graph of the same runtime takes it as an input at no cost. `np.asarray` fetches it.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray: ...


Arrays = tuple[np.ndarray, ...]
Runner = Callable[..., tuple[Any, ...]]
"""Takes arrays shaped like the graph's inputs and returns arrays that the caller owns. Not thread-safe."""


@dataclass(frozen=True)
class Int8:
    """How to quantise a graph."""

    samples: Callable[[], Iterable[Arrays]]
    """Inputs that set the activation ranges. They must be the same on every call."""
    keep_float: tuple[str, ...] = ()
    """Regular expressions for the paths of submodules that do not survive quantisation."""
    transformer: bool = False
    """Quantise only the linear layers, after moving their inputs' outliers into the weights."""
    by_default: bool = True
    """Whether it is accurate enough for precision `auto`."""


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
    allow_half: bool = False
    """Whether it may run in bfloat16 or float16."""
    int8: Int8 | None = None
    probe: Callable[[], Sequence[np.ndarray | Resident]] | None = None
    """Realistic inputs, on which a lower precision must agree with torch in float32 before it is used."""
    resident_inputs: tuple[int, ...] = ()
    """The positions of the inputs that may be `Resident`."""
    resident_outputs: tuple[int, ...] = ()
    output_names: tuple[str, ...] = ()
    """For exported files."""

    def identity(self) -> tuple[object, ...]:
        """All that a compiled form depends on, apart from the backend."""
        signature = [(example.shape, example.dtype.name) for example in self.inputs]
        return self.key, signature, self.resident_inputs, self.resident_outputs


class Loaded(NamedTuple):
    run: Runner
    identity: str
    """Changes with anything that could change the results."""
