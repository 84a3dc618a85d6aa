"""Jazzy has NumPy 1.26, and the rest of the suite runs on whichever is installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_inputs_are_read_under_numpy_1_26(tmp_path):
    packages = "numpy==1.26.4", "opencv-python-headless==4.10.0.84"
    install = "pip", "install", "--quiet", "--no-deps", "--target", str(tmp_path), *packages
    subprocess.run([sys.executable, "-m", *install], check=True)
    script = (
        "import sys, numpy, pytest; assert numpy.__version__ == '1.26.4'; "
        "sys.exit(pytest.main(['-q', 'test/drive', 'test/sources']))"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONPATH": path}, check=True
    )
