"""Parameters that describe themselves and are checked when a node starts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from drivecap_ros.drive.errors import DrivecapError

Value = TypeVar("Value", bool, int, float, str)

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def declare(
    node: Node,
    name: str,
    default: Value,
    description: str,
    *,
    choices: Sequence[str] = (),
    between: tuple[float, float] | None = None,
) -> Value:
    """The value of a read-only parameter of the default's type."""
    wanted = _KINDS[type(default)]
    if choices:
        wanted = f"one of {', '.join(choices)}"
    elif between:
        wanted += f" from {between[0]:g} to {between[1]:g}"
    # Typed dynamically because rclpy would refuse `rate:=5` for not being 5.0.
    descriptor = ParameterDescriptor(
        description=description, additional_constraints=wanted, read_only=True, dynamic_typing=True
    )
    given = node.declare_parameter(name, default, descriptor).value
    value: Any = float(given) if type(default) is float and type(given) is int else given
    if (
        type(value) is not type(default)
        or (choices and value not in choices)
        or (between and not between[0] <= float(value) <= between[1])
    ):
        raise DrivecapError(f"the parameter {name} must be {wanted}, not {given!r}")
    return value


def declare_names(node: Node, name: str, default: str, description: str) -> list[str]:
    """Any number of names, separated by commas."""
    return declare(node, name, default, description).replace(",", " ").split()


def declare_topic(node: Node, role: str, description: str, default: str = "") -> str:
    """The full name of an input, which can be remapped or set by the parameter `<role>_topic`."""
    return _resolved(node, role, declare(node, f"{role}_topic", default or role, description))


def declare_camera(node: Node) -> tuple[str, str]:
    """The topics on which the camera may be, the preferred one first."""
    topic = declare_topic(node, "image", "The forward camera: Image or CompressedImage.")
    return topic, f"{topic}/compressed"


def declare_motion(node: Node) -> list[str]:
    names = declare_names(node, "odom_topic", "odom", "The car's motion. Commas separate several topics.")
    return list(dict.fromkeys(_resolved(node, "odom", name) for name in names))


def declare_max_age(node: Node) -> float:
    return declare(node, "max_age", 3.0, "Seconds that a caption stays on.", between=(0.1, 600))


def _resolved(node: Node, role: str, name: str) -> str:
    try:
        return str(node.resolve_topic_name(name))
    except RuntimeError:  # rcl's errors have no public class
        raise DrivecapError(f"the parameter {role}_topic must be a topic name, not {name!r}") from None
