"""The tuned CPU path. Always import OpenVINO through this module, which keeps it from calling home."""

from __future__ import annotations

import io
import logging
import os
import platform
import sys
import warnings
from contextlib import redirect_stdout

import numpy as np

from drivecap_ros.runtime.cache import cached
from drivecap_ros.runtime.graph import Arrays, Graph, Int8, Runner

# Importing OpenVINO or NNCF reports usage and writes under ~/intel. Both fall back to a silent stub when
# this package cannot be imported, in every release. The variable covers a host that imported it first.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov  # noqa: E402

_log = logging.getLogger(__name__)


class OpenVinoBackend:
    def __init__(self) -> None:
        self._core = ov.Core()
        abilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        bf16 = ("bf16",) if "BF16" in abilities else ()
        self.precisions: tuple[str, ...] = ("fp32", *bf16, "int8")
        # On Arm, OpenVINO runs most of a quantised graph in floating point, which gains nothing.
        self.preferred: tuple[str, ...] = (*bf16, "int8") if platform.machine() in ("x86_64", "AMD64") else ()
        self._machine = ov.get_version(), self._core.get_property("CPU", "FULL_DEVICE_NAME"), abilities

    def load(self, graph: Graph, precision: str) -> Runner:
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
            "ENABLE_CPU_PINNING": False,  # the cores are shared with decoding and other nodes
        }

        def compile_graph() -> bytes:
            _log.info("compiling %s for this processor (%s); this happens once", graph.name, precision)
            model = _convert(graph)
            if precision == "int8" and graph.int8:
                model = _quantise(model, graph.int8)
            blob = io.BytesIO()
            self._core.compile_model(model, "CPU", config).export_model(blob)
            return blob.getvalue()

        signature = [(example.shape, example.dtype.name) for example in graph.inputs]
        identity = repr((graph.key, signature, precision, config, self._machine))
        blob = cached(f"{graph.name}-{precision}", identity, compile_graph)
        request = self._core.import_model(io.BytesIO(blob), "CPU", config).create_infer_request()
        # Filling the request's own buffers skips the per-call dispatch, which costs more than a small graph.
        buffers = [tensor.data for tensor in request.input_tensors]

        def run(*inputs: np.ndarray) -> Arrays:
            for buffer, array in zip(buffers, inputs, strict=True):
                buffer[...] = array
            return request.infer().to_tuple()

        return run


def _convert(graph: Graph) -> ov.Model:
    import torch

    examples = tuple(torch.from_numpy(np.array(example)) for example in graph.inputs)
    module = graph.build().eval()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns that shapes become constants, as they should
        traced = torch.jit.trace(module, examples, check_trace=False)
        return ov.convert_model(traced, example_input=examples, input=[list(x.shape) for x in examples])


def _quantise(model: ov.Model, int8: Int8) -> ov.Model:
    with redirect_stdout(sys.stderr):  # NNCF's progress bars must not end up among the captions
        import nncf

        nncf.set_log_level(logging.ERROR)
        samples = [list(sample) for sample in int8.samples()]
        return nncf.quantize(
            model,
            nncf.Dataset(samples),
            subset_size=len(samples),
            ignored_scope=nncf.IgnoredScope(patterns=list(int8.keep_float), validate=False),
        )
