"""Records the inputs and outputs in a bag."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.serialization import serialize_message

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.conversion import message_class
from drivecap_ros.nodes.diagnostics import Diagnostics
from drivecap_ros.nodes.graph import NAMESPACE
from drivecap_ros.nodes.health import Health, Level
from drivecap_ros.nodes.inputs import Input, Offer, steady_timer
from drivecap_ros.nodes.parameters import declare, declare_camera, declare_motion
from drivecap_ros.outputs.live_bag import LiveBag
from drivecap_ros.outputs.messages import CAPTION_TYPE, CONTROL_TYPE
from drivecap_ros.sources.messages import IMAGE_TYPES, MOTION_TYPES

_OUTPUTS = {
    "caption": CAPTION_TYPE,
    "control": CONTROL_TYPE,
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
}
_SAVE_SECONDS = 1.0
_SPARE_BYTES = 500 * 10**6  # raw frames fill a disk in minutes, and the rest of the vehicle needs it too
_JUMP_NS = 60 * 10**9


class RecorderNode(Node):
    def __init__(self, stack: ExitStack) -> None:
        super().__init__("recorder", namespace=NAMESPACE)
        path = declare(self, "record", "", "The bag folder to create. It must not exist.")
        camera, odom = declare_camera(self), declare_motion(self)
        if not path:
            raise DrivecapError("name the bag folder to create: --ros-args -p record:=PATH")
        self._bag = stack.enter_context(LiveBag(Path(path).expanduser()))
        self._times = RisingTime()
        for name, msgtype in _OUTPUTS.items():
            write = partial(self._write, self.resolve_topic_name(name), msgtype)
            self.create_subscription(message_class(msgtype), name, write, 100, raw=True)
        self._camera = Input(self, camera, IMAGE_TYPES, 30, lambda: True, self._connect)
        for topic in odom:
            Input(self, (topic,), MOTION_TYPES, 200, lambda: True, self._connect)
        steady_timer(self, _SAVE_SECONDS, self._save)
        Diagnostics(self, {"bag": self._health})
        self.get_logger().info(f"recording to {self._bag.path}")

    def _connect(self, offer: Offer) -> Callable[[Any], None]:
        return lambda message: self._write(offer.topic, offer.msgtype, serialize_message(message))

    def _write(self, topic: str, msgtype: str, data: bytes) -> None:
        if now := self.get_clock().now().nanoseconds:
            self._bag.write(topic, msgtype, self._times.of(now, time.monotonic_ns()), data)

    def _health(self, now: float) -> Health:
        values = {"bag": str(self._bag.path), "messages": self._bag.count}
        if (camera := self._camera.health(now)).level is not Level.OK:
            return Health(Level.WARN, f"recording no frames: {camera.message}", values)
        if not self.get_clock().now().nanoseconds:
            return Health(Level.ERROR, "recording nothing: use_sim_time is set and /clock is silent", values)
        return Health(Level.OK, "recording", values)

    def _save(self) -> None:
        self._bag.save()
        if shutil.disk_usage(self._bag.path).free < _SPARE_BYTES:
            raise DrivecapError(f"{self._bag.path} ends here: under {_SPARE_BYTES // 10**6} MB is free")


class RisingTime:
    """The node's clock without its jumps. A bag is read in time order, so a loop would fold it on itself."""

    def __init__(self) -> None:
        self._last: tuple[int, int] | None = None
        self._offset = 0

    def of(self, clock_ns: int, steady_ns: int) -> int:
        if self._last is not None:
            step, waited = clock_ns - self._last[0], steady_ns - self._last[1]
            if not 0 <= step <= waited + _JUMP_NS:
                self._offset += waited - step
        self._last = clock_ns, steady_ns
        return clock_ns + self._offset
