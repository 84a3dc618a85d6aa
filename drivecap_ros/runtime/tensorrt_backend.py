"""TensorRT 10 and 11. Engines are built from our ONNX, and read and write torch's CUDA tensors."""

from __future__ import annotations

import logging
import zlib
from functools import cache
from typing import Any

import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime import onnx_export
from drivecap_ros.runtime.cache import cached
from drivecap_ros.runtime.graph import Graph, Loaded
from drivecap_ros.runtime.torch_backend import FixedBuffers

_log = logging.getLogger(__name__)

_DTYPES = {
    "FLOAT": torch.float32,
    "HALF": torch.float16,
    "INT32": torch.int32,
    "INT64": torch.int64,
    "UINT8": torch.uint8,
    "BOOL": torch.bool,
}


class TensorRtBackend:
    name, device = "tensorrt", "cuda"
    precisions: tuple[str, ...] = ("fp32", "fp16")
    preferred: tuple[str, ...] = ("fp16",)

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise DrivecapError("the tensorrt backend needs an NVIDIA GPU that torch can use; there is none")
        try:
            import tensorrt
        except (ImportError, OSError) as error:
            raise DrivecapError(f"TensorRT is installed but cannot be loaded: {error}") from error
        if int(tensorrt.__version__.split(".")[0]) < 10:
            raise DrivecapError(f"TensorRT 10 or newer is needed, not {tensorrt.__version__}")
        self._trt = tensorrt
        self._machine = tensorrt.__version__, torch.cuda.get_device_name(), torch.cuda.get_device_capability()
        self._stream = torch.cuda.Stream()  # on the default stream, TensorRT adds waits of its own
        self._runtime = tensorrt.Runtime(_logger(tensorrt))

    def load(self, graph: Graph, precision: str) -> Loaded:
        identity = repr((onnx_export.VERSION, graph.identity(), precision, self._machine))
        engine, plan = open_engine(self._trt, self._runtime, graph, precision, identity)
        if (context := engine.create_execution_context()) is None:
            raise DrivecapError(f"TensorRT cannot start {graph.name}; the GPU may be out of memory")
        inputs, outputs = (
            [torch.zeros(shape, dtype=dtype, device="cuda") for _, shape, dtype in side]
            for side in ports(self._trt, engine)
        )
        names = [name for side in ports(self._trt, engine) for name, _, _ in side]
        for name, tensor in zip(names, inputs + outputs, strict=True):
            if not context.set_tensor_address(name, tensor.data_ptr()):
                raise DrivecapError(f"TensorRT refuses the buffer for {name} of {graph.name}")
        title, stream = graph.name, self._stream

        def launch(_owners: object = (self._runtime, engine)) -> None:  # they must outlive the context
            stream.wait_stream(torch.cuda.current_stream())
            if not context.execute_async_v3(stream.cuda_stream):
                raise DrivecapError(f"TensorRT failed to run {title}")
            torch.cuda.current_stream().wait_stream(stream)

        # Two builds need not choose the same kernels, so each is checked.
        return Loaded(FixedBuffers(graph, inputs, launch, outputs), f"{identity} {zlib.crc32(plan)}")


def open_engine(
    trt: Any, runtime: Any, graph: Graph, precision: str, identity: str
) -> tuple[Any, memoryview]:
    """The engine and its bytes, from the cache. One that no longer loads is built again."""

    def build() -> bytes:
        _log.info("building %s for this GPU (%s); this happens once", graph.name, precision)
        return build_engine(trt, onnx_export.to_onnx(graph, precision), graph.name)

    for stale in (False, True):
        plan = cached(f"{graph.name}-{precision}-tensorrt", identity, build, stale)
        if (engine := runtime.deserialize_cuda_engine(plan)) is not None:
            return engine, plan
    raise DrivecapError(f"TensorRT cannot load the engine that it built for {graph.name}")


def build_engine(trt: Any, onnx: bytes, name: str) -> bytes:
    """`trt` is the module: TensorRT, or TensorRT-RTX, which has the same builder and needs no GPU for it."""
    builder = trt.Builder(_logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(onnx):
        raise DrivecapError(f"TensorRT cannot read {name}: {' '.join(parser.get_error(0).desc().split())}")
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # fp32 means all of its bits
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise DrivecapError(f"TensorRT cannot build an engine for {name}")
    return bytes(plan)


def ports(trt: Any, engine: Any) -> list[list[tuple[str, tuple[int, ...], torch.dtype]]]:
    """Name, shape and type of the inputs, and of the outputs, each in the order of the ONNX file."""
    names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
    return [
        [
            (name, tuple(engine.get_tensor_shape(name)), _DTYPES[engine.get_tensor_dtype(name).name])
            for name in names
            if engine.get_tensor_mode(name) == mode
        ]
        for mode in (trt.TensorIOMode.INPUT, trt.TensorIOMode.OUTPUT)
    ]


@cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first that it is given for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)
