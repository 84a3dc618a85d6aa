"""The camera's frames with the latest caption drawn on them, as a topic and as a video."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

import drivecap_ros.msg as msg
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, RawFrame
from drivecap_ros.nodes.conversion import caption_from, image_message
from drivecap_ros.nodes.graph import NAMESPACE, NEWEST
from drivecap_ros.nodes.inputs import camera_input
from drivecap_ros.nodes.parameters import declare, declare_max_age
from drivecap_ros.nodes.worker import Worker
from drivecap_ros.outputs.overlay import draw_overlay
from drivecap_ros.sources.messages import stamp_of


class OverlayNode(Node):
    """With no subscriber and no video, it does not even read the camera."""

    def __init__(self, stack: ExitStack) -> None:
        super().__init__("overlay", namespace=NAMESPACE)
        path = declare(self, "video", "", "An .mp4 file to write. It appears when the node stops.")
        self._max_age = declare_max_age(self)
        self._video = None
        if path:
            from drivecap_ros.outputs.video import OverlayVideo

            if Path(path).suffix.lower() != ".mp4":
                raise DrivecapError(f"the parameter video must end in .mp4, not {path!r}")
            self._video = stack.enter_context(OverlayVideo(Path(path).expanduser()))
        self._latest: tuple[float, Caption | None] = math.inf, None
        self._publisher = self.create_publisher(Image, "overlay", NEWEST)
        self._worker = stack.enter_context(Worker(self, self._draw))
        self.create_subscription(msg.DrivingCaption, "caption", self._on_caption, NEWEST)
        camera_input(self, self._wanted, self._on_frame)

    def _wanted(self) -> bool:
        return self._video is not None or self._publisher.get_subscription_count() > 0

    def _on_caption(self, message: msg.DrivingCaption) -> None:
        self._latest = stamp_of(message) or 0.0, caption_from(message)

    def _on_frame(self, frame: RawFrame, header: Header, _topic: str) -> None:
        t, caption = self._latest
        self._worker.submit((frame, header, caption if abs(frame.t - t) <= self._max_age else None))

    def _draw(self, job: tuple[RawFrame, Header, Caption | None]) -> None:
        frame, header, caption = job
        try:
            image = frame.load()
        except DrivecapError:
            return  # the window node reports these
        if self._publisher.get_subscription_count() > 0:
            self._publisher.publish(image_message(draw_overlay(image, caption), header))
        if self._video is not None:
            self._video.write(frame.t, image, caption)
