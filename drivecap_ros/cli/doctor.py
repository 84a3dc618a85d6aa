"""Check the installation, and say how to mend it."""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

from drivecap_ros.cli.arguments import add_model_arguments, model_options
from drivecap_ros.drive.errors import DrivecapError, one_line
from drivecap_ros.drive.extras import install_command

_IMPORTED = ("numpy", "cv2", "av", "PIL", "rosbags.image", "safetensors")
_ONLY_FOUND = ("torch", "torchvision", "transformers", "timm", "huggingface_hub")  # slow to import
_SHARED_MEMORY_MB = 256  # 32 for each node, and Docker gives 64 in all
# What it is for, its module or program, and how to get it.
_EXTRAS = (
    ("CAN", "cantools", install_command("cantools")),
    ("training", "accelerate", install_command("accelerate")),
    ("search", "duckdb", install_command("duckdb")),
    ("cluster", "ray", install_command("ray")),
    ("sync", "message_filters", "apt install ros-$ROS_DISTRO-message-filters"),
    ("speech", "espeak-ng", "apt install espeak-ng"),
    ("sound", "aplay", "apt install alsa-utils"),
    ("RViz", "rviz2", "apt install ros-$ROS_DISTRO-rviz2"),
    ("text scores", "java", "apt install default-jre-headless"),
)


class _Absent(Exception):
    """Something optional is missing."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    _print("ok", "Python", f"{platform.python_version()} on {platform.machine()}, {sys.executable}")
    checks: dict[str, Callable[[], str]] = {
        "packages": _packages,
        "cache": _cache,
        "model": lambda: _model(args),
        "ROS 2": lambda: _ros(args),
        "memory": _shared_memory,
    }
    failed = []
    for name, check in checks.items():
        try:
            _print("ok", name, check())
        except _Absent as absence:
            _print("--", name, str(absence))
        except Exception as error:  # a broken installation fails in any way, and this is the tool for it
            _print("FAIL", name, one_line(error))
            failed.append(name)
    for purpose, name, remedy in _EXTRAS:
        found = find_spec(name) or shutil.which(name)
        _print("ok" if found else "--", purpose, name if found else f"optional: {remedy}")
    if failed:
        raise DrivecapError(f"these checks failed: {', '.join(failed)}")


def _print(verdict: str, name: str, text: str) -> None:
    print(f"{verdict:<5} {name:<12} {text}", flush=True)


def _packages() -> str:
    faults = [f"{name} is missing" for name in _ONLY_FOUND if not find_spec(name)]
    for name in _IMPORTED:
        try:
            import_module(name)
        except Exception as error:  # such as a library built for another NumPy
            faults.append(f"{name} cannot be imported ({error})")
    if faults:
        raise DrivecapError(f"{'; '.join(faults)}; run make setup, or pip install this package again")
    return ", ".join(f"{name} {import_module(name).__version__}" for name in ("numpy", "cv2", "av"))


def _cache() -> str:
    from drivecap_ros.runtime.cache import cache_folder

    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DrivecapError(
            f"{folder}: {error.strerror}, so every start is slow; set XDG_CACHE_HOME"
        ) from None
    return f"{folder}, {shutil.disk_usage(folder).free / 1e9:.0f} GB free"


def _model(args: argparse.Namespace) -> str:
    import numpy as np

    from drivecap_ros.captioning.captioner import Captioner
    from drivecap_ros.drive.buffer import WindowBuffer
    from drivecap_ros.drive.types import MotionSample, RawFrame

    print("Loading the model. The first time, it is downloaded and compiled.", file=sys.stderr)
    captioner = Captioner(**model_options(args))
    noise = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    buffer = WindowBuffer(captioner.spec)
    for t in (0.0, 0.2):  # the first call is slower
        buffer.add_motion(MotionSample(t, 0.0))
        buffer.add_frame(RawFrame(t, lambda: noise))
        window = buffer.window()
        assert window
        start = time.perf_counter()
        captioner.caption(window)
    return f"{args.model} on {captioner.runtime}, {1000 * (time.perf_counter() - start):.0f} ms a caption"


def _ros(args: argparse.Namespace) -> str:
    if not find_spec("rclpy"):
        if distro := os.environ.get("ROS_DISTRO"):
            raise DrivecapError(f"{distro} is sourced, but this Python has no rclpy; run make setup again")
        raise _Absent("not sourced, so only files can be captioned; for the nodes, source install/setup.sh")
    # In a process of its own, since a mismatched ROS can take the interpreter down with it.
    command = [sys.executable, "-m", "drivecap_ros.nodes.selftest"]
    command += [f"{name}={value}" for name, value in model_options(args).items() if value]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise DrivecapError(f"{cause} (make setup builds the nodes for the ROS that is sourced)")
    return done.stdout.strip()


def _shared_memory() -> str:
    if not Path("/dev/shm").is_dir():
        raise _Absent("no /dev/shm, so large frames travel over UDP")
    free = shutil.disk_usage("/dev/shm").free // 2**20
    if free < _SHARED_MEMORY_MB:
        raise _Absent(
            f"only {free} MB free in /dev/shm, so raw frames may be lost; in Docker: --shm-size 512m"
        )
    return f"{free} MB free in /dev/shm"
