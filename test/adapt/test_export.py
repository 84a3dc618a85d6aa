"""ONNX and TensorRT. Export itself refuses a file from which ONNX Runtime does not get torch's results."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from drivecap_ros.captioning.captioner import load_model, open_checkpoint
from drivecap_ros.cli.main import main
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime import tensorrt_backend
from drivecap_ros.runtime.check import difference, probe_inputs
from drivecap_ros.runtime.exporter import Exporter, run_onnx
from drivecap_ros.runtime.graph import Graph
from tools import synthetic_adapt as synthetic

ADAPT = ["adapt-encode", "adapt-prefill", "adapt-step", "adapt-control"]
GROUNDED = ["detector", "lights", "grounded-encode", "grounded-step"]


@pytest.fixture(scope="module")
def trt():
    return pytest.importorskip("tensorrt_rtx_bindings")


def export_and_build(trt, model, precision):
    """The names of the graphs. In fp32, holds each to a far tighter limit than export does."""
    files = {}

    class Strict(Exporter):
        def load(self, graph):
            run = super().load(graph)
            content = files[graph.name]
            onnx.checker.check_model(content)
            if precision == "fp32":
                inputs = [np.asarray(array) for array in probe_inputs(graph)]
                assert difference(run_onnx(content, inputs), run(*inputs)) < 1e-4
            assert tensorrt_backend.build_engine(trt, content, graph.name)
            files[graph.name] = None
            return run

    load_model(open_checkpoint(model), Strict(precision, files.__setitem__))
    return list(files)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_adapt_graphs(trt, small_bin, precision):
    assert export_and_build(trt, small_bin, precision) == ADAPT


@pytest.mark.parametrize("precision", [pytest.param("fp32", marks=pytest.mark.slow), "fp16"])
def test_grounded_graphs_and_the_detector(trt, precision):
    assert export_and_build(trt, "grounded", precision) == GROUNDED


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_adapt_graphs_at_full_size(trt, tmp_path, precision):
    assert export_and_build(trt, synthetic.write(tmp_path, 32), precision) == ADAPT


def test_the_command_writes_typed_files(small_bin, tmp_path):
    assert main(["export", str(tmp_path / "out"), "--model", str(small_bin), "--precision", "fp16"]) == 0
    assert {path.stem for path in (tmp_path / "out").iterdir()} == set(ADAPT)
    step = onnx.load(tmp_path / "out" / "adapt-step.onnx").graph
    halves = [
        p.name
        for p in (*step.input, *step.output)
        if p.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    ]
    assert halves == ["memory", "cache", "new_cache", "logits"]


def test_an_engine_is_cached_and_a_stale_one_is_built_again(trt):
    class Double(torch.nn.Module):
        def forward(self, x):
            return (2 * x,)

    class Loader:
        """Loading needs a GPU. This one refuses the first few plans, as after a change of driver."""

        def __init__(self, refusals):
            self.answers = iter([None] * refusals + ["engine"])

        def deserialize_cuda_engine(self, plan):
            return next(self.answers)

    built = []
    graph = Graph("double", "1", lambda: built.append(1) or Double(), (np.ones(4, np.float32),))
    for refusals, builds in (0, 1), (0, 1), (1, 2):
        assert tensorrt_backend.open_engine(trt, Loader(refusals), graph, "fp32", "one GPU")[0] == "engine"
        assert len(built) == builds
    with pytest.raises(DrivecapError, match="cannot load the engine"):
        tensorrt_backend.open_engine(trt, Loader(2), replace(graph, name="other"), "fp32", "one GPU")
