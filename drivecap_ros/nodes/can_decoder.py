"""Raw CAN frames in, the car's speed and yaw rate out."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from geometry_msgs.msg import TwistStamped
from rclpy.node import Node

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.diagnostics import Diagnostics
from drivecap_ros.nodes.graph import NAMESPACE
from drivecap_ros.nodes.health import Health, Level, Meter
from drivecap_ros.nodes.inputs import Input, clock_seconds
from drivecap_ros.nodes.parameters import declare, declare_topic
from drivecap_ros.sources.can import CAN_TYPES, CanDecoder, CanSignals
from drivecap_ros.sources.messages import stamp_of


class CanDecoderNode(Node):
    """Publishes a twist for each frame that carries the speed. It never writes to the bus."""

    def __init__(self) -> None:
        super().__init__("can_decoder", namespace=NAMESPACE)
        dbc = declare(self, "dbc", "", "The DBC file that describes the bus.")
        speed = declare(self, "speed_signal", "", "The speed, as Signal or Message.Signal.")
        yaw_rate = declare(self, "yaw_rate_signal", "", "The yaw rate; start with - if right is positive.")
        topic = declare_topic(self, "can", "The raw frames.", "/from_can_bus")
        if not dbc:
            raise DrivecapError("name the DBC file: --ros-args -p dbc:=PATH -p speed_signal:=NAME")
        self._decoder = CanDecoder(CanSignals(Path(dbc).expanduser(), speed, yaw_rate or None))
        self._speeds, self._yaw_rates = Meter(), Meter()
        self._publisher = self.create_publisher(TwistStamped, "odom", 100)
        self._frames = Input(self, (topic,), CAN_TYPES, 500, lambda: True, lambda _: self._on_frame)
        Diagnostics(self, {"bus": self._health})

    def _on_frame(self, frame: Any) -> None:
        sample = self._decoder(frame, stamp_of(frame) or clock_seconds(self))
        if sample.speed is None:
            return
        twist = TwistStamped()
        twist.header.stamp, twist.header.frame_id = frame.header.stamp, "base_link"
        twist.twist.linear.x, twist.twist.angular.z = sample.speed, sample.yaw_rate or 0.0
        self._publisher.publish(twist)
        self._speeds.tick(now := time.monotonic())
        if sample.yaw_rate is not None:
            self._yaw_rates.tick(now)

    def _health(self, now: float) -> Health:
        link, decoder = self._frames.health(now), self._decoder
        values = {**link.values, "speed_rate_hz": self._speeds.rate(now), "dropped": decoder.dropped}
        if link.level is Level.OK and self._frames.arrivals.settled(now):
            if not self._speeds.running(now):
                return Health(Level.ERROR, f"frames come, but no valid {decoder.speed}", values)
            if decoder.yaw_rate and not self._yaw_rates.running(now):
                return Health(Level.WARN, f"no valid {decoder.yaw_rate}, so turns go unnoticed", values)
        return Health(link.level, link.message, values)
