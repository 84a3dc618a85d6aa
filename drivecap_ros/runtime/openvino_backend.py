"""The tuned CPU path. Always import OpenVINO through this module, which keeps it from calling home."""

from __future__ import annotations

import io
import logging
import os
import platform
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from drivecap_ros.runtime.cache import cached, page_out
from drivecap_ros.runtime.graph import Graph, Int8, Loaded

# Importing OpenVINO or NNCF reports usage and writes under ~/intel. Both fall back to a silent stub when
# this package cannot be imported, in every release. The variable covers a host that imported it first.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

_log = logging.getLogger(__name__)

_VERSION = 2  # raise it when this file changes what is compiled
_PAGED_BYTES = 100 << 20  # the constants of a model this large make room for the next graph's arrays
_LARGE = 1 << 18  # elements of a weight; smaller ones are not worth halving


class OpenVinoBackend:
    name, device = "openvino", "cpu"

    def __init__(self, threads: int | None = None) -> None:
        self._limit = {} if threads is None else {"INFERENCE_NUM_THREADS": threads}
        self._core = ov.Core()
        abilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        bf16 = ("bf16",) if "BF16" in abilities else ()
        self.precisions: tuple[str, ...] = ("fp32", *bf16, "int8")
        # On Arm, OpenVINO runs most of a quantised graph in floating point, which gains nothing.
        self.preferred: tuple[str, ...] = ("int8", *bf16) if platform.machine() in ("x86_64", "AMD64") else ()
        self._machine = ov.get_version(), self._core.get_property("CPU", "FULL_DEVICE_NAME"), abilities

    def load(self, graph: Graph, precision: str) -> Loaded:
        # What is left of a quantised transformer runs in bfloat16 too, where it can. What is left of the
        # detector places boxes, which bfloat16 would round to a pixel or two.
        lowered = precision == "bf16" or (precision == "int8" and graph.int8 and graph.int8.transformer)
        bf16 = bool(lowered) and graph.allow_half and "bf16" in self.precisions
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
            "ENABLE_CPU_PINNING": False,  # the cores are shared with decoding and other nodes
        }

        def compile_graph() -> memoryview:
            _log.info("compiling %s for this processor (%s); this happens once", graph.name, precision)
            model = _convert(graph)
            if precision == "int8" and graph.int8:
                model = _quantise(model, graph.int8)
            elif not bf16:
                _halve_weights(model)
            blob = io.BytesIO()
            self._core.compile_model(model, "CPU", config).export_model(blob)
            return blob.getbuffer()

        identity = repr((_VERSION, graph.identity(), precision, config, self._machine))
        blob = cached(f"{graph.name}-{precision}", identity, compile_graph)
        content = np.frombuffer(blob, np.uint8)
        tensor = ov.Tensor(content, shared_memory=not blob.readonly)
        compiled = self._core.import_model(tensor, "CPU", config | self._limit)
        page_out(blob)  # most weights have been repacked by now
        return Loaded(_Request(compiled, graph, blob), identity)


class _Resident:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.tensor = shape, ov.Tensor(ov.Type.f32, shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.tensor.data, dtype)


class _Request:
    """Fills and reads the request's own buffers: the usual dispatch costs more than a small graph."""

    def __init__(self, compiled: ov.CompiledModel, graph: Graph, blob: memoryview) -> None:
        self._request = compiled.create_infer_request()
        self._blob = blob  # the model points into it
        self._buffers = [
            None if i in graph.resident_inputs else tensor.data
            for i, tensor in enumerate(self._request.input_tensors)
        ]
        self._outputs = range(len(compiled.outputs))
        self._resident_shapes = {i: tuple(compiled.output(i).shape) for i in graph.resident_outputs}

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        request = self._request
        for i, (buffer, array) in enumerate(zip(self._buffers, inputs, strict=True)):
            if buffer is not None:
                buffer[...] = array
            elif isinstance(array, _Resident):
                request.set_input_tensor(i, array.tensor)
            else:
                request.set_input_tensor(i, ov.Tensor(np.ascontiguousarray(array, np.float32)))
        made = {i: _Resident(shape) for i, shape in self._resident_shapes.items()}
        for i, resident in made.items():
            request.set_output_tensor(i, resident.tensor)
        request.infer(share_outputs=True)
        if len(self._blob) > _PAGED_BYTES:
            page_out(self._blob)
        return tuple(made.get(i) or request.get_output_tensor(i).data.copy() for i in self._outputs)


def _convert(graph: Graph) -> ov.Model:
    import torch

    # Private since torch 2.16. torch.export drops the module names by which `keep_float` chooses.
    from torch.jit._trace import trace

    examples = tuple(torch.from_numpy(np.array(example)) for example in graph.inputs)
    module = graph.build().eval()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns that shapes become constants, as they should
        traced = trace(module, examples, check_trace=False)
        return ov.convert_model(traced, example_input=examples, input=[list(x.shape) for x in examples])


def _halve_weights(model: ov.Model) -> None:
    """Store large matrices in float16 where that is exact, which halves what a start has to read."""
    for node in model.get_ops():
        if node.get_type_name() != "MatMul":
            continue
        constant = node.input_value(1).get_node()
        if constant.get_type_name() != "Constant" or constant.get_element_type() != ov.Type.f32:
            continue
        if constant.data.size < _LARGE:
            continue
        with np.errstate(over="ignore"):
            half = constant.data.astype(np.float16)
        if np.array_equal(half, constant.data):
            widened = opset13.convert(opset13.constant(half), ov.Type.f32)
            widened.get_rt_info()["decompression_0"] = ""  # or it is folded back to float32
            node.input(1).replace_source_output(widened.output(0))


def _quantise(model: ov.Model, int8: Int8) -> ov.Model:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF's import looks for CUDA
    with redirect_stdout(sys.stderr):  # NNCF's progress bars must not end up among the captions
        import nncf

        logging.getLogger("nncf").setLevel(logging.ERROR)  # its own setter also mutes a host's handlers
        samples = [list(sample) for sample in int8.samples()]
        scope = getattr(nncf, "Scope", nncf.IgnoredScope)  # its name before NNCF 3.5
        ignored = scope(patterns=list(int8.keep_float), validate=False)
        options = {}
        if int8.transformer:
            ignored.names = [node.get_friendly_name() for node in model.get_ops() if not _is_linear(node)]
            # Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
            fix = nncf.OverflowFix.DISABLE if _has_vnni() else nncf.OverflowFix.ENABLE
            options = {
                "model_type": nncf.ModelType.TRANSFORMER,
                "advanced_parameters": nncf.AdvancedQuantizationParameters(overflow_fix=fix),
            }
        dataset = nncf.Dataset(samples)
        return nncf.quantize(model, dataset, subset_size=len(samples), ignored_scope=ignored, **options)


def _is_linear(node: ov.Node) -> bool:
    return node.get_type_name() == "MatMul" and len(node.get_input_shape(1)) == 2


def _has_vnni() -> bool:
    features = Path("/proc/cpuinfo")
    return features.is_file() and "_vnni" in features.read_text()
