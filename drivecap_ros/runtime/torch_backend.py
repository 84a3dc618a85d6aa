"""Runs a graph's module as it is: the reference for the other backends."""

from __future__ import annotations

import numpy as np
import torch

from drivecap_ros.runtime.graph import Arrays, Graph, Runner


class TorchBackend:
    precisions: tuple[str, ...] = ("fp32", "bf16")
    preferred: tuple[str, ...] = ()

    def load(self, graph: Graph, precision: str) -> Runner:
        module = graph.build().eval()
        dtypes = [example.dtype for example in graph.inputs]

        def run(*inputs: np.ndarray) -> Arrays:
            tensors = [torch.from_numpy(np.array(x, dtype)) for x, dtype in zip(inputs, dtypes, strict=True)]
            with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
                outputs = module(*tensors)
            return tuple((y.float() if y.is_floating_point() else y).numpy().copy() for y in outputs)

        return run
