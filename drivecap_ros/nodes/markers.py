"""The caption and the predicted path as RViz markers."""

from __future__ import annotations

from geometry_msgs.msg import Point
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

import drivecap_ros.msg as msg
from drivecap_ros.nodes.conversion import caption_from
from drivecap_ros.nodes.graph import NAMESPACE, NEWEST
from drivecap_ros.nodes.parameters import declare, declare_max_age
from drivecap_ros.outputs.path import predicted_path

_TEXT_HEIGHT = 0.6
_SPACE_WIDTH = 0.25  # left at zero, RViz makes a space as wide as for text a metre high


class MarkersNode(Node):
    """Everything is in one frame, which is also the fixed frame of our .rviz file: no transform is needed."""

    def __init__(self) -> None:
        super().__init__("markers", namespace=NAMESPACE)
        self._frame = declare(self, "frame", "base_link", "A frame on the car, with x forward and z up.")
        self._max_age = declare_max_age(self)
        self._publisher = self.create_publisher(MarkerArray, "markers", NEWEST)
        self.create_subscription(msg.DrivingCaption, "caption", self._on_caption, NEWEST)

    def _on_caption(self, message: msg.DrivingCaption) -> None:
        if not self._publisher.get_subscription_count():
            return
        caption = caption_from(message)
        text = self._marker("text", Marker.TEXT_VIEW_FACING, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0))
        text.text = f"{caption.narration}\n{caption.reasoning}".strip()
        text.pose.position.z = 3.0
        text.scale.x, text.scale.z = _SPACE_WIDTH, _TEXT_HEIGHT
        path = self._marker("path", Marker.LINE_STRIP, ColorRGBA(r=0.2, g=0.7, b=1.0, a=0.9))
        path.points = [Point(x=x, y=y, z=0.05) for x, y in predicted_path(caption)]
        path.scale.x = 0.4
        # RViz reports an empty marker as an error.
        text.action = Marker.ADD if text.text else Marker.DELETE
        path.action = Marker.ADD if len(path.points) > 1 else Marker.DELETE
        self._publisher.publish(MarkerArray(markers=[text, path]))

    def _marker(self, name: str, shape: int, colour: ColorRGBA) -> Marker:
        # No stamp, and locked: under another fixed frame it rides on the latest transform, on any clock.
        marker = Marker(ns=name, type=shape, color=colour, frame_locked=True)
        marker.header.frame_id = self._frame
        marker.lifetime = Duration(seconds=self._max_age).to_msg()
        return marker
