"""What every executable does around its nodes: transport, signals and errors."""

from __future__ import annotations

import logging
import signal
import sys
from contextlib import ExitStack
from typing import Any

from drivecap_ros.drive.errors import DrivecapError, one_line
from drivecap_ros.nodes.transport import use_a_fresh_port, use_our_transport


class Finished(Exception):
    """Raised in a callback by a node whose work is done."""


def main(executable: str) -> int:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    # Until the nodes spin there is nothing to finish, so a signal interrupts at once, even a download.
    _on_stop(interrupt)
    log = logging.getLogger("drivecap_ros")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        with ExitStack() as stack:
            use_a_fresh_port(stack)
            start_ros(stack, sys.argv)
            nodes = _checked_nodes(executable, stack)
            if not interrupted:
                _spin(nodes)
    except (KeyboardInterrupt, Exception) as error:
        if interrupted:  # a C extension that is being imported makes an ImportError of it
            return 0
        if not isinstance(error, DrivecapError):
            raise
        print(f"{executable}: {error}", file=sys.stderr)
        return 1
    finally:
        _on_stop(signal.SIG_IGN)  # a terminal and `ros2 launch` each send one
    return 0


def start_ros(stack: ExitStack, argv: list[str]) -> None:
    """Initialise rclpy until `stack` closes, leaving signals to the caller."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    use_our_transport()
    try:
        rclpy.init(args=argv, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rclpy's own classes are private, and all derive from this
        raise DrivecapError(f"ROS cannot start: {one_line(error)}") from None
    stack.callback(rclpy.try_shutdown)


def _on_stop(handler: Any) -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handler)


def _checked_nodes(executable: str, stack: ExitStack) -> list[Any]:
    from rclpy.exceptions import ParameterException

    try:
        return _nodes(executable, stack)
    except ParameterException as error:  # one that rclpy declares, such as use_sim_time
        raise DrivecapError(str(error)) from None


def _nodes(executable: str, stack: ExitStack) -> list[Any]:
    """Each process imports only its own nodes. `stack` holds what must be closed when they stop."""
    if executable == "window":
        from drivecap_ros.nodes.window import WindowNode

        return [WindowNode()]
    if executable == "inference":
        from drivecap_ros.nodes.inference import InferenceNode

        return [InferenceNode(stack)]
    if executable == "can_decoder":
        from drivecap_ros.nodes.can_decoder import CanDecoderNode

        return [CanDecoderNode()]
    if executable == "overlay":
        from drivecap_ros.nodes.overlay import OverlayNode

        return [OverlayNode(stack)]
    if executable == "player":
        from drivecap_ros.nodes.player import PlayerNode

        return [PlayerNode(stack)]
    if executable == "markers":
        from drivecap_ros.nodes.markers import MarkersNode

        return [MarkersNode()]
    if executable == "speech":
        from drivecap_ros.nodes.speech import SpeechNode

        return [SpeechNode(stack)]
    if executable == "story":
        from drivecap_ros.nodes.story import StoryNode

        return [StoryNode(stack)]
    if executable == "recorder":
        from drivecap_ros.nodes.recorder import RecorderNode

        return [RecorderNode(stack)]
    if executable == "autopilot":
        from drivecap_ros.nodes.autopilot import AutopilotNode

        return [AutopilotNode()]
    from drivecap_ros.nodes.pipeline import pipeline_nodes

    return pipeline_nodes(stack)


def _spin(nodes: list[Any]) -> None:
    from rclpy.executors import SingleThreadedExecutor

    # From here on a signal lets the callback in hand end, and a repeated one cannot cut the closing short.
    received: list[int] = []
    _on_stop(lambda number, _: received.append(number))
    executor = SingleThreadedExecutor()
    for node in nodes:
        executor.add_node(node)
    try:
        while not received:
            executor.spin_once(timeout_sec=0.2)
    except Finished:
        pass
    finally:
        executor.shutdown()
