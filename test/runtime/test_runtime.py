import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime.graph import Graph, Int8
from drivecap_ros.runtime.runtime import Runtime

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
        ("tensorrt", "auto", "tensorrt backend is not supported"),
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
print(Runtime("openvino").load(Graph("tiny", "1", None, inputs))(*inputs)[0].sum())
print("torch" in sys.modules, sys.modules["openvino_telemetry"])
"""
    (home := tmp_path / "home").mkdir()
    env = {**os.environ, "HOME": str(home)}
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", script], env=env, cwd=root, capture_output=True, text=True)
    assert result.stdout.split() == ["64.0", "False", "None"], result.stderr
    assert not list(home.iterdir())
