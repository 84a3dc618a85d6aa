"""Plays the camera and motion of a ROS 1 or ROS 2 bag on our input topics."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

from rclpy.duration import Duration
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.nodes.graph import NAMESPACE, NEWEST
from drivecap_ros.nodes.inputs import message_class, steady_timer
from drivecap_ros.nodes.parameters import declare
from drivecap_ros.nodes.run import Finished
from drivecap_ros.sources.bag import Bag

_TICK_SECONDS = 0.025  # /clock at 40 Hz
_MOTION_MATCH_SECONDS = 5.0
_LOOP_PAUSE_SECONDS = 0.1


class PlayerNode(Node):
    """Messages go out as they were stored, with their own stamps and at the recorder's pace."""

    def __init__(self, stack: ExitStack) -> None:
        super().__init__("player", namespace=NAMESPACE)
        path = declare(self, "bag", "", "The bag to play.")
        camera = declare(self, "bag_image_topic", "", "The bag's camera, if it has several.")
        motion = declare(self, "bag_motion_topic", "", "The bag's motion topic, if it has several.")
        self._rate = declare(self, "rate", 1.0, "Speed of playback.", between=(0.01, 100))
        self._loop = declare(self, "loop", False, "Start again at the end.")
        self._subscribers = declare(
            self, "subscribers", 1, "Camera subscribers to wait for.", between=(0, 100)
        )
        clock = declare(self, "clock", False, "Publish the bag's time on /clock.")
        if not path:
            raise DrivecapError("name the bag to play: --ros-args -p bag:=PATH")

        self._bag = stack.enter_context(
            Bag(Path(path).expanduser(), camera or None, [motion] if motion else ())
        )
        self._publishers_by_topic = {
            topic: self.create_publisher(message_class(topic.msgtype), name, depth)
            for topic, name, depth in zip(
                (self._bag.camera, *self._bag.motion), ("image", "odom"), (10, 100), strict=False
            )
        }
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
        while camera.get_subscription_count() < self._subscribers:
            yield _TICK_SECONDS
        # Motion is optional to its readers, so it cannot hold the start for ever.
        deadline = time.monotonic() + _MOTION_MATCH_SECONDS
        while not all(p.get_subscription_count() for p in motion) and time.monotonic() < deadline:
            yield _TICK_SECONDS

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
            self._clock_publisher.publish(Clock(clock=time_message(nanoseconds)))
