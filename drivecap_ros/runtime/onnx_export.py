"""A graph as strongly typed ONNX: its precision is in the file, as TensorRT 11 requires."""

from __future__ import annotations

import inspect
import io
import warnings

import numpy as np
import torch

from drivecap_ros.drive.extras import require
from drivecap_ros.runtime.graph import Graph

VERSION = 1  # raise it when this file changes what is written
_OPSET = 17  # the first with LayerNormalization, which keeps its statistics in float32 at any precision


def to_onnx(graph: Graph, precision: str) -> bytes:
    """`precision` is fp32 or fp16. Inputs and outputs stay float32, except the resident ones."""
    require("onnx", "onnxruntime")
    module = graph.build().eval()
    names = list(inspect.signature(module.forward).parameters)[: len(graph.inputs)]
    file = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns that shapes become constants, as they should
        # Traced, as for OpenVINO, so that both compile the same operations.
        torch.onnx.export(
            module,
            tuple(torch.from_numpy(np.array(example)) for example in graph.inputs),
            file,  # type: ignore[arg-type]
            input_names=names,
            output_names=graph.output_names or None,
            opset_version=_OPSET,
            do_constant_folding=False,  # it would write out every sum of two attention biases
            dynamo=False,
        )
        return _in_half(file.getvalue(), graph) if precision == "fp16" else file.getvalue()


def _in_half(content: bytes, graph: Graph) -> bytes:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = onnx.load_from_string(content)
    ports = (model.graph.input, graph.resident_inputs), (model.graph.output, graph.resident_outputs)
    kept = [port.name for side, resident in ports for i, port in enumerate(side) if i not in resident]
    model = convert_float_to_float16(model, keep_io_types=kept)
    OnnxModel(model).topological_sort()  # the new casts are appended
    return model.SerializeToString()
