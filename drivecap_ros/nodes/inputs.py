"""Subscriptions that take their type and reliability from whoever publishes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import RawFrame
from drivecap_ros.nodes.conversion import message_class, time_message
from drivecap_ros.nodes.health import SILENT_SECONDS, Health, Level, Meter, no_publisher
from drivecap_ros.nodes.parameters import declare_camera
from drivecap_ros.sources.messages import IMAGE_TYPES, stamp_of, to_frame

_LOOK_SECONDS = 0.2


class Offer(NamedTuple):
    topic: str
    msgtype: str
    reliable: bool

    def __str__(self) -> str:
        return f"{self.topic} ({self.msgtype}, {'reliable' if self.reliable else 'best effort'})"


def waiting(subscription: Subscription) -> Iterator[Any]:
    """Takes the messages that the executor has not come to, at most a queue's worth."""
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, False)
        if taken is None:
            return
        yield taken[0]


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Any:
    """A timer that also runs when simulated time stands still or never starts."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def clock_seconds(node: Node) -> float:
    """The node's time, or wall time while simulated time waits at zero for /clock."""
    return float(node.get_clock().now().nanoseconds * 1e-9) or time.time()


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
        self._subscribed = 0.0
        self.arrivals = Meter()
        self.stamped = True
        """Whether the latest message came with a stamp."""
        steady_timer(node, _LOOK_SECONDS, self._follow)

    def health(self, now: float) -> Health:
        """What it is doing, or why nothing comes."""
        self.catch_up()  # after the executor was held up, an input that looks silent may only be unread
        offer = self._offer
        values = {"topic": offer.topic if offer else self._topics[0], "rate_hz": self.arrivals.rate(now)}
        if offer and self.arrivals.running(now):
            return Health(Level.OK, f"reading {offer}", values)
        try:
            if (offer := self._offered()) is None:
                return Health(Level.ERROR, no_publisher(self._topics[0], self._others()), values)
        except DrivecapError as error:
            return Health(Level.ERROR, str(error), values)
        quiet = now - max(self.arrivals.last, self._subscribed)
        if self._offer is None or quiet < SILENT_SECONDS:
            return Health(Level.OK, f"found {offer}", values)
        if self.arrivals.last > self._subscribed:
            return Health(Level.ERROR, f"{offer.topic} has stopped: nothing for {quiet:.0f} s", values)
        fault = f"{offer.topic} has a publisher, but no message has come in {quiet:.0f} s"
        if offer.msgtype.endswith("/Image") and not offer.reliable:
            fault += " (at best effort, large frames are lost unless the publisher uses config/fastdds.xml)"
        return Health(Level.ERROR, fault, values)

    def catch_up(self) -> None:
        """Deliver all that waits.

        The executor takes one message of each topic a turn, so on a busy machine a fast topic would fall
        seconds behind a slow one.
        """
        if self._subscription:
            for msg in waiting(self._subscription):
                self._deliver(msg)

    def _follow(self) -> None:
        try:
            # A subscription outlives its publisher, so that a restarted one is heard at once.
            offer = (self._offered() or self._offer) if self._wanted() else None
        except DrivecapError:
            return  # health() tells
        if self._offer is None and offer is not None:
            self._subscribe(offer)
        elif offer != self._offer:
            # The new one waits a turn: a process can have only one type for a topic, over all its nodes.
            self._node.destroy_subscription(self._subscription)
            self._offer = self._subscription = None

    def _offered(self) -> Offer | None:
        unusable = None
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for msgtype in self._types:
                if policies := {p.qos_profile.reliability for p in publishers if p.topic_type == msgtype}:
                    message_class(msgtype)
                    # Best effort hears every publisher but loses large messages, so it is the second choice.
                    return Offer(topic, msgtype, policies == {ReliabilityPolicy.RELIABLE})
            if publishers:
                unusable = f"{topic} is a {publishers[0].topic_type}; use one of {', '.join(self._types)}"
        if unusable:
            raise DrivecapError(unusable)
        return None

    def _others(self) -> list[str]:
        """Published topics that could be read instead."""
        node = self._node
        usable = (name for name, types in node.get_topic_names_and_types() if set(types) & set(self._types))
        own = node.resolve_topic_name("overlay")
        return [name for name in usable if name != own and node.count_publishers(name)]

    def _subscribe(self, offer: Offer) -> None:
        self._callback = self._connect(offer)
        policy = ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=self._depth, reliability=policy)
        self._subscription = self._node.create_subscription(
            message_class(offer.msgtype), offer.topic, self._on_message, qos
        )
        self._offer, self._subscribed = offer, time.monotonic()
        self._node.get_logger().info(f"reading {offer}")

    def _on_message(self, msg: Any) -> None:
        self._deliver(msg)
        self.catch_up()

    def _deliver(self, msg: Any) -> None:
        self.arrivals.tick(time.monotonic())
        self.stamped = stamp_of(msg) is not None
        self._callback(msg)


def camera_input(
    node: Node, wanted: Callable[[], bool], on_frame: Callable[[RawFrame, Any, str], None]
) -> Input:
    """Calls `on_frame` with the undecoded frame, its header and its topic."""

    def connect(offer: Offer) -> Callable[[Any], None]:
        def on_message(msg: Any) -> None:
            if stamp_of(msg) is None:
                msg.header.stamp = time_message(round(clock_seconds(node) * 1e9))
            on_frame(to_frame(msg, offer.msgtype, stamp_of(msg) or 0.0), msg.header, offer.topic)

        return on_message

    return Input(node, declare_camera(node), IMAGE_TYPES, 3, wanted, connect)
