import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime.graph import Graph, Int8
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.runtime.torch_backend import FixedBuffers, TorchBackend

X = np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)
ROWS = np.array([2, 0])


class Tiny(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(16, 16, bias=False)
        self.linear.weight.data = 2 * torch.eye(16)

    def forward(self, x, rows):
        return self.linear(x)[rows], rows + 1


GRAPH = Graph("tiny", "1", Tiny, (X, ROWS))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("backend", ["torch", "openvino"])
def test_results_are_right_and_belong_to_the_caller(backend):
    run = Runtime(backend).load(GRAPH)
    first, rows = run(X, ROWS)
    second, _ = run(-X.astype(np.float64), np.array([1, 3]))
    np.testing.assert_allclose(first, 2 * X[ROWS], atol=1e-6)
    np.testing.assert_allclose(second, -2 * X[[1, 3]], atol=1e-6)
    assert rows.tolist() == [3, 1]
    with pytest.raises(ValueError, match="takes shapes"):
        run(X[:1], ROWS)


def test_a_graph_is_built_again_only_when_its_key_changes():
    built = []
    graph = replace(GRAPH, build=lambda: built.append(1) or Tiny())
    for key in "112":
        Runtime("openvino").load(replace(graph, key=key))
    assert len(built) == 2


def test_int8_is_used_only_where_a_graph_allows_it():
    runtime = Runtime("openvino", "int8")
    assert str(runtime) == "openvino int8"
    errors = [
        np.abs(runtime.load(graph)(X, ROWS)[0] - 2 * X[ROWS]).max()
        for graph in (GRAPH, replace(GRAPH, int8=Int8(lambda: [(X, ROWS)])))
    ]
    assert errors[0] < 1e-6 < errors[1] < 0.1


@pytest.mark.parametrize(
    ("backend", "precision", "cause"),
    [
        pytest.param(
            "tensorrt",
            "auto",
            "tensorrt (is not installed|backend needs an NVIDIA GPU)",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
        ("onnx", "auto", "no backend 'onnx'"),
        ("torch", "int8", "torch cannot run precision 'int8'"),
        ("openvino", "fp16", "openvino cannot run precision 'fp16'"),
    ],
)
def test_refusals_name_the_cause(backend, precision, cause):
    with pytest.raises(DrivecapError, match=cause):
        Runtime(backend, precision)


def test_a_warm_start_needs_no_torch_and_loads_no_telemetry(tmp_path):
    Runtime("openvino").load(GRAPH)
    script = """
import sys
import numpy as np
from drivecap_ros.runtime.graph import Graph
from drivecap_ros.runtime.runtime import Runtime
inputs = np.ones((4, 16), np.float32), np.array([2, 0])
print(Runtime("openvino").load(Graph("tiny", "1", sys.exit, inputs))(*inputs)[0].sum())
print("torch" in sys.modules, sys.modules["openvino_telemetry"])
"""
    (home := tmp_path / "home").mkdir()
    env = {**os.environ, "HOME": str(home)}
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", script], env=env, cwd=root, capture_output=True, text=True)
    assert result.stdout.split() == ["64.0", "False", "None"], result.stderr
    assert not list(home.iterdir())


class Doubled(torch.nn.Module):
    def forward(self, x):
        return 2 * x, x + 1


KEEPS = Graph("keeps", "1", Doubled, (X,), allow_half=True, resident_inputs=(0,), resident_outputs=(0,))
gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
tensorrt = pytest.mark.skipif(not (torch.cuda.is_available() and find_spec("tensorrt")), reason="no TensorRT")


def check_residents(run, tolerance):
    """They can be fed back, and later calls leave them as they were."""
    twice, _ = run(X)
    four_times, fetched = run(twice)
    results = run(twice)[0], run(X)[1], run(four_times)[0], twice, four_times, fetched
    for result, expected in zip(results, (4 * X, X + 1, 8 * X, 2 * X, 4 * X, 2 * X + 1), strict=True):
        np.testing.assert_allclose(np.asarray(result), expected, atol=tolerance)
    assert isinstance(fetched, np.ndarray) and not isinstance(twice, np.ndarray)


@pytest.mark.parametrize(
    ("backend", "precision"),
    [
        ("torch", "fp32"),
        ("torch", "bf16"),
        ("openvino", "fp32"),
        ("openvino", "auto"),
        pytest.param("torch", "fp16", marks=gpu),
        pytest.param("tensorrt", "fp32", marks=tensorrt),
        pytest.param("tensorrt", "fp16", marks=tensorrt),
    ],
)
def test_resident_arrays(backend, precision):
    check_residents(Runtime(backend, precision).load(KEEPS), 1e-6 if precision == "fp32" else 0.1)


def test_the_buffers_of_cuda_graphs_and_engines():
    x, *outputs = torch.zeros(3, *X.shape, dtype=torch.float16)

    def launch():
        for output, value in zip(outputs, Doubled()(x), strict=True):
            output.copy_(value)

    check_residents(FixedBuffers(KEEPS, [x], launch, outputs), 0.01)


@gpu
def test_a_module_that_waits_for_the_host_still_runs_on_a_gpu():
    class Waits(torch.nn.Module):
        def forward(self, x):
            return (x * float(x.max()),)

    run = Runtime("torch", "fp32").load(Graph("waits", "1", Waits, (X,)))
    np.testing.assert_allclose(run(-X)[0], -X * (-X).max(), rtol=1e-5)


def test_a_precision_that_differs_is_refused_or_passed_over(monkeypatch, caplog):
    class Fragile(torch.nn.Module):
        def forward(self, x):
            return ((x + 4096) - 4096,)

    graph = Graph("fragile", "1", Fragile, (X,), allow_half=True, probe=lambda: (X,))
    with pytest.raises(DrivecapError, match="fragile on torch bf16 differs from torch fp32 by 9"):
        Runtime("torch", "bf16").load(graph)

    backend = TorchBackend("cpu")
    backend.preferred = ("bf16",)
    monkeypatch.setattr("drivecap_ros.runtime.runtime._open", lambda *_: backend)
    runtime = Runtime("torch")
    np.testing.assert_allclose(runtime.load(graph)(X)[0], X, atol=1e-3)
    assert "trying a slower way" in caplog.text
    assert str(runtime) == "torch fp32"
    runtime.load(replace(KEEPS, probe=lambda: (X,)))
    assert str(runtime) == "torch bf16"


def test_int8_that_is_not_accurate_enough_needs_asking_for():
    runtime = Runtime("openvino")
    runtime.load(replace(GRAPH, int8=Int8(lambda: [(X, ROWS)], by_default=False)))
    assert str(runtime) == "openvino fp32"
