"""Subscriptions that take their type and reliability from whoever publishes."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from builtin_interfaces.msg import Time
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.nodes.parameters import declare_topic
from drivecap_ros.sources.messages import IMAGE_TYPES, MOTION_TYPES, motion_converter, stamp_of, to_frame

_LOOK_SECONDS = 0.2


class Offer(NamedTuple):
    topic: str
    msgtype: str
    reliable: bool


def message_class(msgtype: str) -> Any:
    package, _, name = msgtype.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except ImportError:
        raise DrivecapError(f"{msgtype} needs the package {package}: install and source it") from None


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Any:
    """A timer that also runs when simulated time stands still or never starts."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class Input:
    """Follows the first of `topics` that is published in one of `types`, while `wanted()` is true.

    `connect` is called for each new subscription and returns its callback.
    """

    def __init__(
        self,
        node: Node,
        topics: Sequence[str],
        types: Sequence[str],
        depth: int,
        wanted: Callable[[], bool],
        connect: Callable[[Offer], Callable[[Any], None]],
    ) -> None:
        self._node, self._topics, self._types = node, topics, types
        self._depth, self._wanted, self._connect = depth, wanted, connect
        self._offer: Offer | None = None
        self._subscription: Any = None
        self.status = ""
        """What it is doing, or why nothing comes."""
        steady_timer(node, _LOOK_SECONDS, self._follow)

    def _follow(self) -> None:
        try:
            # A subscription outlives its publisher, so that a restarted one is heard at once.
            offer = (self._offered() or self._offer) if self._wanted() else None
            if self._offer is None and offer is not None:
                self._subscribe(offer)
            elif offer != self._offer:
                # The new one waits a turn: a process can have only one type for a topic, over all its nodes.
                self._node.destroy_subscription(self._subscription)
                self._offer = self._subscription = None
            elif offer is None and self._wanted() and self._changes(f"no publisher on {self._topics[0]} yet"):
                self._node.get_logger().info(self.status)
        except DrivecapError as error:
            if self._changes(str(error)):
                self._node.get_logger().error(self.status)

    def _offered(self) -> Offer | None:
        unusable = None
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for msgtype in self._types:
                if policies := {p.qos_profile.reliability for p in publishers if p.topic_type == msgtype}:
                    # Best effort hears every publisher but loses large messages, so it is the second choice.
                    return Offer(topic, msgtype, policies == {ReliabilityPolicy.RELIABLE})
            if publishers:
                unusable = f"{topic} is a {publishers[0].topic_type}; use one of {', '.join(self._types)}"
        if unusable:
            raise DrivecapError(unusable)
        return None

    def _subscribe(self, offer: Offer) -> None:
        policy = ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=self._depth, reliability=policy)
        self._subscription = self._node.create_subscription(
            message_class(offer.msgtype), offer.topic, self._connect(offer), qos
        )
        self._offer = offer
        self.status = (
            f"reading {offer.topic} ({offer.msgtype}, {'reliable' if offer.reliable else 'best effort'})"
        )
        self._node.get_logger().info(self.status)

    def _changes(self, status: str) -> bool:
        changed, self.status = status != self.status, status
        return changed


def camera_input(
    node: Node, wanted: Callable[[], bool], on_frame: Callable[[RawFrame, Any, str], None]
) -> Input:
    """Calls `on_frame` with the undecoded frame, its header and its topic."""

    def connect(offer: Offer) -> Callable[[Any], None]:
        def on_message(msg: Any) -> None:
            if stamp_of(msg) is None:
                node.get_logger().warning(
                    f"{offer.topic} has no stamps, so arrival times are used", once=True
                )
                msg.header.stamp = _now(node)
            on_frame(to_frame(msg, offer.msgtype, stamp_of(msg) or 0.0), msg.header, offer.topic)

        return on_message

    topic = declare_topic(node, "image", "The forward camera: Image or CompressedImage.")
    return Input(node, (topic, f"{topic}/compressed"), IMAGE_TYPES, 3, wanted, connect)


def motion_input(node: Node, wanted: Callable[[], bool], on_sample: Callable[[MotionSample], None]) -> Input:
    def connect(offer: Offer) -> Callable[[Any], None]:
        convert = motion_converter(offer.msgtype)

        def on_message(msg: Any) -> None:
            if (t := stamp_of(msg)) is None:
                now = _now(node)
                t = now.sec + now.nanosec * 1e-9
            on_sample(convert(msg, t))

        return on_message

    topic = declare_topic(node, "odom", "The car's motion: Odometry, a twist or a speed. Optional.")
    return Input(node, (topic,), MOTION_TYPES, 100, wanted, connect)


def _now(node: Node) -> Time:
    # Simulated time stays at zero until /clock is published.
    return time_message(node.get_clock().now().nanoseconds or time.time_ns())
