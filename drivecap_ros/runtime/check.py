"""Whether a faster way of running a graph agrees with torch in float32."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from drivecap_ros.runtime.cache import cached
from drivecap_ros.runtime.graph import Graph, Loaded

# Several times what rounding explains. A wrong kernel or an overflow gives about 1, or no number at all.
TOLERANCES = {"fp32": 0.01, "fp16": 0.03, "bf16": 0.08, "int8": 0.2}
_SMALL = 0.1  # outputs nearer to zero, such as the scores of an empty scene, are compared absolutely


def probe_inputs(graph: Graph) -> Sequence[Any]:
    """The graph's own probe, or else its examples with noise for images."""
    if graph.probe:
        return graph.probe()
    random = np.random.RandomState(0)
    return [
        random.randint(256, size=x.shape, dtype=np.uint8) if x.dtype == np.uint8 else x for x in graph.inputs
    ]


def difference(outputs: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest root-mean-square error, relative to its output. Indices flip at ties, and are left out."""
    errors = [0.0]
    for ours, theirs in zip(map(np.asarray, outputs), map(np.asarray, expected), strict=True):
        if ours.shape != theirs.shape:
            return np.inf
        if theirs.dtype.kind == "f":
            errors.append(np.sqrt(np.mean((ours - theirs) ** 2) / (np.mean(theirs**2) + _SMALL**2)))
    return float(np.max(errors))


def probe_error(graph: Graph, loaded: Loaded, device: str) -> float:
    """Measured once and kept, so that later starts need no torch."""

    def measure() -> bytes:
        from drivecap_ros.runtime.torch_backend import reference

        inputs = probe_inputs(graph)
        expected = reference(graph, device)(*map(np.asarray, inputs))
        return repr(difference(loaded.run(*inputs), expected)).encode()

    return float(bytes(cached(f"{graph.name}-check", loaded.identity, measure)))
