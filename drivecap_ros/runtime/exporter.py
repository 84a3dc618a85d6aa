"""Writes ONNX files for the graphs of a model as it loads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime.check import TOLERANCES, difference, probe_inputs
from drivecap_ros.runtime.graph import Graph, Runner
from drivecap_ros.runtime.onnx_export import to_onnx
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.runtime.torch_backend import reference


class Exporter(Runtime):
    """Gives `write` each graph's name and file, once ONNX Runtime has got torch's results from it."""

    def __init__(self, precision: str, write: Callable[[str, bytes], None]) -> None:
        super().__init__("torch", "fp32")
        self.device = "cuda"  # so that the graphs are the ones that the TensorRT backend builds
        self._file_precision, self._write = precision, write

    def load(self, graph: Graph) -> Runner:
        graph = replace(graph, build=cache(graph.build))
        precision = self._file_precision if graph.allow_half else "fp32"
        content, run = to_onnx(graph, precision), reference(graph, "cpu")
        inputs = [np.asarray(array) for array in probe_inputs(graph)]
        error = difference(run_onnx(content, inputs), run(*inputs))
        if not error <= TOLERANCES[precision]:
            raise DrivecapError(f"{graph.name} as {precision} ONNX differs from torch fp32 by {error:.0%}")
        self._write(graph.name, content)
        return run


def run_onnx(content: bytes, inputs: list[np.ndarray]) -> list[np.ndarray]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors only
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    feed = {
        port.name: array.astype(np.float16) if port.type == "tensor(float16)" else array
        for port, array in zip(session.get_inputs(), inputs, strict=True)
    }
    return session.run(None, feed)
