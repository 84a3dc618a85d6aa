"""The choice of backend and precision."""

from __future__ import annotations

import ctypes
import logging
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import Any, Protocol

from drivecap_ros.drive.errors import DrivecapError, first_line
from drivecap_ros.drive.extras import require
from drivecap_ros.runtime.check import TOLERANCES, probe_error
from drivecap_ros.runtime.graph import Graph, Loaded, Runner

_log = logging.getLogger(__name__)

BACKENDS = ("auto", "torch", "openvino", "tensorrt")
PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")


class Backend(Protocol):
    name: str
    device: str
    """`cpu` or `cuda`."""
    precisions: tuple[str, ...]
    """What it can run on this machine."""
    preferred: tuple[str, ...]
    """What is faster than float32 on this machine, best first."""

    def load(self, graph: Graph, precision: str) -> Loaded: ...


class Runtime:
    """Runs each graph at the chosen precision if the graph allows that, and else in float32.

    Anything on a GPU, and any lower precision of a graph that has a probe, is first compared with torch.
    If it differs, `auto` goes on to the next choice, and an explicit choice is refused.
    """

    def __init__(self, backend: str = "auto", precision: str = "auto", threads: int | None = None) -> None:
        backends = _fastest(precision, threads) if backend == "auto" else [_open(backend, threads)]
        self._backends = [each for each in backends if precision in ("auto", *each.precisions)]
        if not self._backends:
            name, choices = backends[0].name, ", ".join(("auto", *backends[0].precisions))
            raise DrivecapError(f"{name} cannot run precision '{precision}' here; choose from {choices}")
        first = self._backends[0]
        self._asked = precision
        self._used: set[tuple[int, int]] = set()
        self.backend, self.device = first.name, first.device
        self.precision = (*first.preferred, "fp32")[0] if precision == "auto" else precision
        """Once graphs are loaded, the lowest that one of them runs in."""

    def __str__(self) -> str:
        on_gpu = self.backend == "torch" and self.device == "cuda"
        return f"{self.backend}{' cuda' if on_gpu else ''} {self.precision}"

    def load(self, graph: Graph) -> Runner:
        graph = replace(graph, build=cache(graph.build))
        *others, last = [(backend, p) for backend in self._backends for p in self._precisions(backend, graph)]
        for backend, precision in others:
            try:
                return self._load(graph, backend, precision)
            except (DrivecapError, RuntimeError) as error:
                _log.warning("%s; trying a slower way", first_line(error))
        return self._load(graph, *last)

    def _precisions(self, backend: Backend, graph: Graph) -> list[str]:
        """What to try, best first."""
        auto = self._asked == "auto"
        allowed = {
            "fp32": True,
            "bf16": graph.allow_half,
            "fp16": graph.allow_half,
            "int8": graph.int8 is not None and (graph.int8.by_default or not auto),
        }
        if not auto and allowed[self._asked]:
            return [self._asked]
        lower = backend.preferred if auto or self._asked == "int8" else ()
        return [precision for precision in (*lower, "fp32") if allowed[precision]]

    def _load(self, graph: Graph, backend: Backend, precision: str) -> Runner:
        loaded = backend.load(graph, precision)
        if backend.device == "cuda" or (graph.probe and precision != "fp32"):
            error = probe_error(graph, loaded, backend.device)
            if not error <= TOLERANCES[precision]:
                raise DrivecapError(
                    f"{graph.name} on {backend.name} {precision} differs from torch fp32 by {error:.0%}"
                )
        _log.debug("%s runs on %s (%s) in %s", graph.name, backend.name, backend.device, precision)
        self._used.add((self._backends.index(backend), PRECISIONS.index(precision)))
        self.backend = self._backends[min(index for index, _ in self._used)].name
        self.precision = PRECISIONS[max(index for _, index in self._used)]

        # The runner must not hold the graph, whose `build` holds the weights in float32.
        name, shapes = graph.name, [example.shape for example in graph.inputs]

        def checked(*inputs: Any) -> tuple[Any, ...]:
            if (given := [array.shape for array in inputs]) != shapes:
                raise ValueError(f"graph {name} takes shapes {shapes}, not {given}")
            return loaded.run(*inputs)

        return checked


def _fastest(precision: str, threads: int | None) -> list[Backend]:
    """Backends that can share resident arrays, best first."""
    if precision == "int8" or not _has_gpu():
        return [_open("openvino" if find_spec("openvino") else "torch", threads)]
    if find_spec("tensorrt"):
        try:
            return [_open("tensorrt"), _open("torch")]
        except DrivecapError as error:
            _log.warning("%s; using torch", error)
    return [_open("torch")]


def _has_gpu() -> bool:
    try:  # importing torch takes seconds, so ask the driver first
        if ctypes.CDLL("libcuda.so.1").cuInit(0) != 0:
            return False
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _open(name: str, threads: int | None = None) -> Backend:
    if name not in BACKENDS:
        raise DrivecapError(f"there is no backend '{name}'; choose from {', '.join(BACKENDS)}")
    if name == "tensorrt":
        require(name)
    elif not find_spec(name):
        raise DrivecapError(f"the {name} backend is not installed; run: pip install {name}")
    if name == "torch":
        from drivecap_ros.runtime.torch_backend import TorchBackend

        return TorchBackend()
    if name == "tensorrt":
        from drivecap_ros.runtime.tensorrt_backend import TensorRtBackend

        return TensorRtBackend()
    from drivecap_ros.runtime.openvino_backend import OpenVinoBackend

    return OpenVinoBackend(threads)
