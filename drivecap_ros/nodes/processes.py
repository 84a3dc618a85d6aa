"""Runs our executables as child processes, for the demo, the benchmark and the tests."""

from __future__ import annotations

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import rclpy
from ament_index_python import get_package_prefix
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

_STOPPING_SECONDS = 30


def isolate() -> None:
    """Keep this process and its children on this host, in a domain apart from the user's own graph."""
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    else:
        os.environ.pop("ROS_LOCALHOST_ONLY", None)  # later releases only warn about it
    # Domains above 101 use ports that Linux hands out to anyone.
    free = [domain for domain in range(1, 102) if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = str(free[os.getpid() % len(free)])


def companion(stack: ExitStack, name: str, namespace: str) -> tuple[Node, SingleThreadedExecutor]:
    """A node in this process to talk to the children, and its executor, until `stack` closes."""
    node, executor = rclpy.create_node(name, namespace=namespace), SingleThreadedExecutor()
    executor.add_node(node)
    stack.callback(node.destroy_node)
    stack.callback(executor.shutdown)
    return node, executor


@contextmanager
def running(
    executable: str, *ros_args: str, output: IO[str] | None = None, **parameters: str | float
) -> Iterator[subprocess.Popen[bytes]]:
    """The executable as `ros2 run` would start it. It gets a Ctrl-C when the block ends."""
    path = Path(get_package_prefix("drivecap_ros"), "lib", "drivecap_ros", executable)
    command = [str(path), "--ros-args", *ros_args]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]  # read as YAML
    process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        yield process
    finally:
        stop(process)


def stop(process: subprocess.Popen[bytes]) -> int:
    """Ctrl-C, then force. Returns the exit status."""
    process.send_signal(signal.SIGINT)
    try:
        return process.wait(_STOPPING_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
