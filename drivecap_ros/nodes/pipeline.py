"""The window, inference, overlay and story nodes in one process."""

from __future__ import annotations

from contextlib import ExitStack

from rclpy.node import Node

from drivecap_ros.nodes.inference import InferenceNode
from drivecap_ros.nodes.overlay import OverlayNode
from drivecap_ros.nodes.story import StoryNode
from drivecap_ros.nodes.window import WindowNode


def pipeline_nodes(stack: ExitStack) -> list[Node]:
    """Windows go to the model by reference. It loads last, so that a bad parameter is reported at once."""
    window, overlay, story = WindowNode(), OverlayNode(stack), StoryNode(stack)
    inference = InferenceNode(stack, subscribe=False)
    window.deliver = inference.submit
    return [window, inference, overlay, story]
