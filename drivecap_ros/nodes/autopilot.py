"""Turns on CARLA's autopilot once the bridge has the car."""

from __future__ import annotations

from rclpy.node import Node
from std_msgs.msg import Bool

from drivecap_ros.nodes.graph import NAMESPACE, RESULTS
from drivecap_ros.nodes.inputs import steady_timer
from drivecap_ros.nodes.parameters import declare_topic

_SWITCH = "/carla/ego_vehicle/enable_autopilot"
_LOOK_SECONDS = 0.5
_REPEATS = 4  # we may see the subscriber before it sees us, and the topic keeps nothing


class AutopilotNode(Node):
    """The bridge subscribes when a car is spawned. After that we keep quiet, so a person can take over."""

    def __init__(self) -> None:
        super().__init__("autopilot", namespace=NAMESPACE)
        topic = declare_topic(self, "enable_autopilot", "The bridge's switch for the car.", _SWITCH)
        self._publisher = self.create_publisher(Bool, topic, RESULTS)
        self._subscribers = self._unsent = 0
        steady_timer(self, _LOOK_SECONDS, self._look)

    def _look(self) -> None:
        count, topic = self._publisher.get_subscription_count(), self._publisher.topic_name
        if count > self._subscribers:
            self._unsent = _REPEATS
            self.get_logger().info(f"turning the autopilot on through {topic}")
        elif not count:
            self.get_logger().info(
                f"waiting for CARLA's car: nobody subscribes to {topic}", throttle_duration_sec=10
            )
        self._subscribers = count
        if self._unsent:
            self._unsent -= 1
            self._publisher.publish(Bool(data=True))
