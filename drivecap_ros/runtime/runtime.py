"""The choice of backend and precision."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Protocol

import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime.graph import Arrays, Graph, Runner

BACKENDS = ("auto", "torch", "openvino", "tensorrt")
PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")


class Backend(Protocol):
    precisions: tuple[str, ...]
    """What it can run on this machine."""
    preferred: tuple[str, ...]
    """What is faster than float32 on this machine, best first."""

    def load(self, graph: Graph, precision: str) -> Runner: ...


class Runtime:
    """Runs each graph at the chosen precision if the graph allows that, and else in float32."""

    def __init__(self, backend: str = "auto", precision: str = "auto") -> None:
        if backend == "auto":
            backend = "openvino" if find_spec("openvino") else "torch"
        self.backend = backend
        self._backend = _open(backend)
        if precision not in ("auto", *self._backend.precisions):
            choices = ", ".join(("auto", *self._backend.precisions))
            raise DrivecapError(f"{backend} cannot run precision '{precision}' here; choose from {choices}")
        self._wanted = self._backend.preferred if precision == "auto" else (precision,)
        self.precision = (*self._wanted, "fp32")[0]

    def __str__(self) -> str:
        return f"{self.backend} {self.precision}"

    def load(self, graph: Graph) -> Runner:
        allowed = {"bf16": graph.allow_bf16, "int8": graph.int8 is not None}
        precision = next((wanted for wanted in self._wanted if allowed.get(wanted)), "fp32")
        run = self._backend.load(graph, precision)
        shapes = [example.shape for example in graph.inputs]

        def checked(*inputs: np.ndarray) -> Arrays:
            if (given := [array.shape for array in inputs]) != shapes:
                raise ValueError(f"graph {graph.name} takes shapes {shapes}, not {given}")
            return run(*inputs)

        return checked


def _open(name: str) -> Backend:
    if name not in BACKENDS:
        raise DrivecapError(f"there is no backend '{name}'; choose from {', '.join(BACKENDS)}")
    if name == "tensorrt":
        raise DrivecapError("the tensorrt backend is not supported yet; use openvino or torch")
    if not find_spec(name):
        raise DrivecapError(f"the {name} backend is not installed; run: pip install {name}")
    if name == "torch":
        from drivecap_ros.runtime.torch_backend import TorchBackend

        return TorchBackend()
    from drivecap_ros.runtime.openvino_backend import OpenVinoBackend

    return OpenVinoBackend()
