"""Camera and motion in, windows out."""

from __future__ import annotations

import math
from collections.abc import Callable

from rclpy.node import Node
from std_msgs.msg import Header

import drivecap_ros.msg as msg
from drivecap_ros.drive.buffer import WindowBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame, Window
from drivecap_ros.nodes.conversion import LiveWindow, spec_from, window_message
from drivecap_ros.nodes.graph import LATCHED, NAMESPACE, NEWEST
from drivecap_ros.nodes.inputs import camera_input, motion_input
from drivecap_ros.nodes.parameters import declare

_STAMP_ROUNDING = 1e-3


class WindowNode(Node):
    """A window leaves the moment that its newest frame arrives, so no timer adds to a caption's age.

    The inputs are read once a model has said what it needs, which is how a player knows when to start.
    """

    def __init__(self) -> None:
        super().__init__("window", namespace=NAMESPACE)
        self._period = 1 / declare(
            self, "rate", 5.0, "Windows a second of the camera's time.", between=(0.5, 100)
        )
        self.deliver: Callable[[LiveWindow], None] | None = None
        """A consumer in this process, which gets windows without serialising."""
        self.dropped = 0
        self._buffer: WindowBuffer | None = None
        self._first = self._due = self._newest = math.inf
        self._publisher = self.create_publisher(msg.Window, "window", NEWEST)
        self.create_subscription(msg.WindowSpec, "window_spec", self._on_spec, LATCHED)
        self._camera = camera_input(self, self._has_spec, self._on_frame)
        self._motion = motion_input(self, self._has_spec, self._on_motion)

    def _has_spec(self) -> bool:
        return self._buffer is not None

    def _on_spec(self, message: msg.WindowSpec) -> None:
        spec = spec_from(message)
        # A restarted model usually wants the same, and then finds the history ready.
        if self._buffer is None or self._buffer.spec != spec:
            self._buffer = WindowBuffer(spec)

    def _on_motion(self, sample: MotionSample) -> None:
        assert self._buffer
        self._buffer.add_motion(sample)

    def _on_frame(self, frame: RawFrame, header: Header, topic: str) -> None:
        assert self._buffer
        if frame.t == self._newest:
            self._drop("it has the same stamp as the one before")
            return
        if frame.t < self._newest:  # the first frame, or a bag that loops
            self._first, self._due = frame.t, frame.t + self._period
        self._newest = frame.t
        self._buffer.add_frame(frame)
        subscribed = self._publisher.get_subscription_count() > 0
        if frame.t < self._due - _STAMP_ROUNDING or not (subscribed or self.deliver):
            return
        window = self._decodable_window(self._buffer)
        if window is None or window.t != frame.t:
            return
        # Stepping from the last due time keeps the mean rate exact, whatever the camera's.
        self._due = max(self._due + self._period, frame.t + self._period / 2)
        live = LiveWindow(window, self._buffer.spec, header, topic, frame.t - self._first)
        if self.deliver:
            self.deliver(live)
        if subscribed:
            self._publisher.publish(window_message(live))

    def _decodable_window(self, buffer: WindowBuffer) -> Window | None:
        while True:  # each failure takes one frame out of the buffer
            try:
                return buffer.window()
            except DrivecapError as error:
                self._drop(str(error))

    def _drop(self, cause: str) -> None:
        self.dropped += 1
        self.get_logger().warning(
            f"dropped a frame ({self.dropped} so far): {cause}", throttle_duration_sec=2
        )
