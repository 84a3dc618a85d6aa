"""Runs a graph's module: as it is on a processor, and as a CUDA graph on a GPU."""

from __future__ import annotations

import copy
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drivecap_ros.runtime.graph import Graph, Loaded, Runner

_log = logging.getLogger(__name__)

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_WARM_UPS = 3


class TorchBackend:
    name = "torch"

    def __init__(self, device: str | None = None) -> None:
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        on_gpu = self.device == "cuda"
        self.precisions: tuple[str, ...] = ("fp32", "bf16", "fp16") if on_gpu else ("fp32", "bf16")
        # The authors trained in float16, and it has three more bits than bfloat16.
        self.preferred: tuple[str, ...] = ("fp16",) if on_gpu else ()

    def load(self, graph: Graph, precision: str) -> Loaded:
        module, dtype = _placed(graph, self.device, _DTYPES[precision]), _DTYPES[precision]
        on_gpu = self.device == "cuda"
        run = (on_gpu and _captured(graph, module, dtype)) or _eager(graph, module, self.device, dtype)
        machine = torch.__version__, torch.cuda.get_device_name() if on_gpu else self.device
        return Loaded(run, repr((graph.identity(), precision, machine)))


def reference(graph: Graph, device: str) -> Runner:
    """The module in float32 with nothing captured, which is what every other way must agree with."""
    return _eager(graph, _placed(graph, device, torch.float32), device, torch.float32)


class TorchResident:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.shape = tensor, tuple(tensor.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(_fetched(self.tensor), dtype)


class FixedBuffers:
    """Runs work that always reads and writes the same tensors, as CUDA graphs and TensorRT engines do."""

    def __init__(
        self, graph: Graph, inputs: Sequence[Tensor], launch: Callable[[], object], outputs: Sequence[Tensor]
    ) -> None:
        self._inputs, self._launch, self._outputs = inputs, launch, outputs
        self._resident_outputs = graph.resident_outputs
        self._held: list[object] = [None] * len(inputs)

    @torch.inference_mode()
    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        for i, (buffer, array) in enumerate(zip(self._inputs, inputs, strict=True)):
            if array is not self._held[i]:
                buffer.copy_(_tensor(array))
                self._held[i] = array if isinstance(array, TorchResident) else None
        self._launch()
        return tuple(
            TorchResident(output.clone()) if i in self._resident_outputs else _fetched(output)
            for i, output in enumerate(self._outputs)
        )


def _tensor(array: Any) -> Tensor:
    if isinstance(array, TorchResident):
        return array.tensor
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def _fetched(tensor: Tensor) -> np.ndarray:
    return tensor.to("cpu", torch.float32 if tensor.is_floating_point() else None, copy=True).numpy()


def _input_dtypes(graph: Graph, dtype: torch.dtype) -> list[torch.dtype]:
    return [dtype if x.dtype.kind == "f" else getattr(torch, x.dtype.name) for x in graph.inputs]


def _placed(graph: Graph, device: str, dtype: torch.dtype) -> torch.nn.Module:
    module = graph.build().eval()
    if (device, dtype) == ("cpu", torch.float32):
        return module
    return copy.deepcopy(module).to(device, dtype)  # other graphs may share its weights


def _eager(graph: Graph, module: torch.nn.Module, device: str, dtype: torch.dtype) -> Runner:
    dtypes, resident = _input_dtypes(graph, dtype), graph.resident_outputs

    @torch.inference_mode()
    def run(*inputs: Any) -> tuple[Any, ...]:
        outputs = module(*(_tensor(x).to(device, kind) for x, kind in zip(inputs, dtypes, strict=True)))
        # On a processor, the graph that reads a resident array may well run in float32.
        kept = {i: TorchResident(outputs[i].float() if device == "cpu" else outputs[i]) for i in resident}
        return tuple(kept.get(i) or _fetched(y) for i, y in enumerate(outputs))

    return run


@torch.inference_mode()
def _captured(graph: Graph, module: torch.nn.Module, dtype: torch.dtype) -> Runner | None:
    """One launch for all of the module's kernels, or None if it has to wait for the host."""
    dtypes = _input_dtypes(graph, dtype)
    inputs = [_tensor(x).to("cuda", kind) for x, kind in zip(graph.inputs, dtypes, strict=True)]
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UPS):  # libraries choose kernels and allocate on their first calls
            module(*inputs)
        waits = _waits_for_host(partial(module, *inputs))
    torch.cuda.current_stream().wait_stream(stream)
    if waits:
        _log.info("%s cannot be captured as a CUDA graph, and runs kernel by kernel", graph.name)
        return None
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, stream=stream, capture_error_mode="thread_local"):
        outputs = module(*inputs)

    def launch(_weights: object = module) -> None:  # the graph holds their addresses, but no reference
        captured.replay()

    return FixedBuffers(graph, inputs, launch, outputs)


def _waits_for_host(call: Callable[[], object]) -> bool:
    """Found before capturing, because a capture that fails can leave the device unusable."""
    previous = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(previous)
    return False
