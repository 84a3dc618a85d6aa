"""Plays the camera and motion of a ROS 1 or ROS 2 bag on our input topics."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.conversion import message_class, time_message
from drivecap_ros.nodes.graph import NAMESPACE, NEWEST
from drivecap_ros.nodes.inputs import steady_timer
from drivecap_ros.nodes.parameters import declare, declare_names
from drivecap_ros.nodes.run import Finished
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.can import CAN_TYPES, CanSignals

_TICK_SECONDS = 0.025  # /clock at 40 Hz
_MOTION_MATCH_SECONDS = 5.0
_LOOP_PAUSE_SECONDS = 0.1
_SAME_CLOCK_SECONDS = 2.0


class PlayerNode(Node):
    """Messages go out as they were stored, with their own stamps and at the recorder's pace.

    Only inputs are played, so captions in the bag never mix with new ones.
    """

    def __init__(self, stack: ExitStack) -> None:
        super().__init__("player", namespace=NAMESPACE)
        path = declare(self, "bag", "", "The bag to play.")
        camera = declare(self, "bag_image_topic", "", "The bag's camera, if it has several.")
        motion = declare_names(self, "bag_motion_topic", "", "The bag's motion topics, separated by commas.")
        dbc = declare(self, "dbc", "", "A DBC file: the bag's CAN frames are then played on `can`.")
        speed = declare(self, "speed_signal", "", "With dbc: the speed, which the frames are checked for.")
        self._rate = declare(self, "rate", 1.0, "Speed of playback.", between=(0.01, 100))
        self._loop = declare(self, "loop", False, "Start again at the end.")
        self._subscribers = declare(
            self, "subscribers", 1, "Camera subscribers to wait for.", between=(0, 100)
        )
        self._nodes = set(declare_names(self, "wait_for", "", "Names of nodes that must be subscribed."))
        clock = declare(self, "clock", False, "Publish the bag's time on /clock.")
        if not path:
            raise DrivecapError("name the bag to play: --ros-args -p bag:=PATH")

        can = CanSignals(Path(dbc).expanduser(), speed, None) if dbc else None
        self._bag = bag = stack.enter_context(Bag(Path(path).expanduser(), camera or None, motion, can))
        if len(bag.motion) > 1 and not motion:
            names = ",".join(topic.name for topic in bag.motion)
            self.get_logger().warning(
                f"the IMU is played on odom_2; for a launch file to read it, give odom_topic:={names}"
            )
        self._publishers_by_topic = {
            bag.camera: self.create_publisher(message_class(bag.camera.msgtype), "image", 10)
        }
        for index, topic in enumerate(bag.motion):
            name = "can" if topic.msgtype in CAN_TYPES else f"odom_{index + 1}" if index else "odom"
            self._publishers_by_topic[topic] = self.create_publisher(message_class(topic.msgtype), name, 100)
        # A simulator's drive is often recorded in wall time, and the nodes compare /clock with the stamps.
        lead = bag.start_stamp - next(bag.frame_headers())[1] * 1e-9
        self._clock_lead_ns = round(lead * 1e9) if abs(lead) > _SAME_CLOCK_SECONDS else 0
        self._clock_publisher = self.create_publisher(Clock, "/clock", NEWEST) if clock else None
        self._pauses = self._run()
        stack.callback(self._pauses.close)
        self._timer = steady_timer(self, _TICK_SECONDS, self._resume)

    def _resume(self) -> None:
        pause = next(self._pauses, None)
        if pause is None:
            raise Finished
        self._timer.timer_period_ns = max(1, round(pause * 1e9))
        self._timer.reset()

    def _run(self) -> Generator[float, None, None]:
        """The whole performance. It yields the seconds to pause, during which the executor is free."""
        yield from self._wait_for_subscribers()
        self.get_logger().info(f"playing {', '.join(topic.name for topic in self._publishers_by_topic)}")
        yield from self._play_once()
        while self._loop:
            yield _LOOP_PAUSE_SECONDS
            yield from self._play_once()
        for publisher in self._publishers_by_topic.values():
            publisher.wait_for_all_acked(Duration(seconds=2))

    def _wait_for_subscribers(self) -> Iterator[float]:
        if not self._subscribers:
            return
        camera, *motion = self._publishers_by_topic.values()
        self.get_logger().info(f"waiting for subscribers on {camera.topic_name}")
        while not self._heard(camera, self._subscribers):
            yield _TICK_SECONDS
        # Motion is optional to its readers, so it cannot hold the start for ever.
        deadline = time.monotonic() + _MOTION_MATCH_SECONDS
        while not all(map(self._motion_heard, motion)) and time.monotonic() < deadline:
            yield _TICK_SECONDS

    def _heard(self, publisher: Publisher, count: int) -> bool:
        names = {info.node_name for info in self.get_subscriptions_info_by_topic(publisher.topic_name)}
        return self._nodes <= names and publisher.get_subscription_count() >= max(count, len(self._nodes))

    def _motion_heard(self, publisher: Publisher) -> bool:
        if publisher.topic_name == self.resolve_topic_name("can"):  # the decoder reads it, not those nodes
            return bool(publisher.get_subscription_count())
        return self._heard(publisher, 1)

    def _play_once(self) -> Iterator[float]:
        start: tuple[float, int] | None = None
        for topic, recorded_ns, data in self._bag.serialised():
            start = start or (time.monotonic(), recorded_ns)
            due = start[0] + (recorded_ns - start[1]) * 1e-9 / self._rate
            while (early := due - time.monotonic()) > _TICK_SECONDS:
                self._publish_clock(recorded_ns - round(early * self._rate * 1e9))
                yield _TICK_SECONDS
            yield early
            self._publish_clock(recorded_ns)
            if publisher := self._publishers_by_topic.get(topic):
                publisher.publish(data)

    def _publish_clock(self, nanoseconds: int) -> None:
        if self._clock_publisher:
            self._clock_publisher.publish(
                Clock(clock=time_message(max(nanoseconds + self._clock_lead_ns, 0)))
            )
