"""The optional parts of the installation, and how to tell a user to add one."""

from __future__ import annotations

from importlib.util import find_spec

from drivecap_ros.drive.errors import DrivecapError

EXTRAS = {
    "accelerate": "train",
    "cantools": "can",
    "duckdb": "search",
    "h5py": "train",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "pyarrow": "search",
    "pycocoevalcap": "train",
    "pydantic": "train",
    "ray": "ray",
    "ruamel": "train",
    "tensorboard": "train",
    "tensorrt": "tensorrt",
}
"""The extra of setup.py that brings each module."""


def install_command(module: str) -> str:
    return f"pip install 'drivecap_ros[{EXTRAS[module]}]'"


def not_installed(module: str) -> DrivecapError:
    return DrivecapError(f"{module} is not installed; run: {install_command(module)}")


def require(*modules: str) -> None:
    """Fail before the work starts, without paying for the import."""
    for module in modules:
        if not find_spec(module):
            raise not_installed(module)
