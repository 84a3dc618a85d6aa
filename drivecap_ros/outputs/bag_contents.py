"""What a bag or a video becomes in a ROS 2 bag, before captions are added."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from rosbags.interfaces import Connection
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.pictures import jpeg
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.outputs.messages import bag_types
from drivecap_ros.outputs.records import (
    CAMERA,
    Channel,
    Record,
    camera_message,
    channel_of,
    header_at,
    new_message,
    twist_message,
    video_ns,
)
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.recording import Recording

_LATCHED = """
- {history: 1, depth: 1, reliability: 1, durability: 1, liveliness: 1, avoid_ros_namespace_conventions: false,
   deadline: {sec: 0, nsec: 0}, lifespan: {sec: 0, nsec: 0}, liveliness_lease_duration: {sec: 0, nsec: 0}}
"""
_JPEG_QUALITY = 92


class Shot(NamedTuple):
    """A frame's place on the captions' time line and in the bag."""

    t: float
    ns: int
    header: Any


class BagContents:
    """Every message of every topic: byte for byte from ROS 2, converted from ROS 1."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag

    def shots(self) -> list[Shot]:
        return [
            Shot(t, ns, header_at(header.stamp.sec * 10**9 + header.stamp.nanosec or ns, header.frame_id))
            for t, ns, header in self._bag.frame_headers()
        ]

    def records(self) -> Iterator[Record]:
        channels: dict[int, tuple[Channel, Typestore | None]] = {}
        for connection, ns, data in self._bag.everything():
            if connection.id not in channels:
                ros1 = not hasattr(connection.ext, "offered_qos_profiles")
                channels[connection.id] = _from_ros1(connection) if ros1 else (_from_ros2(connection), None)
            channel, store = channels[connection.id]
            try:
                yield Record(channel, ns, store.ros1_to_cdr(data, channel.msgtype) if store else data)
            except Exception as error:  # the generated converters fail in many ways
                raise DrivecapError(f"{self._bag.path}: {channel.topic} is damaged ({error})") from None


def _from_ros2(connection: Any) -> Channel:
    """Humble's SQLite bags have no definitions. We add those that we know."""
    topic, msgtype, definition = connection.topic, connection.msgtype, connection.msgdef.data
    channel = Channel(topic, msgtype, definition, connection.digest)
    if not definition and msgtype in bag_types().fielddefs:
        known = channel_of(topic, msgtype)
        channel = known if connection.digest in ("", known.digest) else channel
    return channel._replace(qos=connection.ext.offered_qos_profiles)


def _from_ros1(connection: Connection) -> tuple[Channel, Typestore]:
    """The type as the bag defines it, but with ROS 2's header."""
    try:
        types = get_types_from_msg(connection.msgdef.data, connection.msgtype)
        for name in ("std_msgs/msg/Header", "builtin_interfaces/msg/Time", "builtin_interfaces/msg/Duration"):
            types[name] = bag_types().fielddefs[name]
        store = get_typestore(Stores.EMPTY)
        store.register(types)
        channel = channel_of(connection.topic, connection.msgtype, store)
    except (TypesysError, KeyError):
        raise DrivecapError(f"cannot copy {connection.topic}: its ROS 1 definition is unreadable") from None
    return channel._replace(qos=parse_qos(_LATCHED) if getattr(connection.ext, "latching", 0) else ()), store


class VideoContents:
    """The frames as JPEG, and the signal table as a twist."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._turned: MotionSample | None = None
        self._yaw_rate = 0.0

    def shots(self) -> list[Shot]:
        times = [item.t for item in self._recording if isinstance(item, RawFrame)]
        return [Shot(t, video_ns(t), header_at(video_ns(t), "camera")) for t in times]

    def records(self) -> Iterator[Record]:
        camera = channel_of(*CAMERA)
        motion = channel_of("/twist", "geometry_msgs/msg/TwistStamped")
        for item in self._recording:
            if isinstance(item, RawFrame):
                channel, message = camera, _compressed(item)
            else:
                channel, message = motion, self._twist(item)
            if message is not None and 0 <= item.t <= self._recording.duration:
                yield Record.of(channel, video_ns(item.t), message)

    def _twist(self, sample: MotionSample) -> Any:
        before = self._turned
        if sample.yaw_rate is not None:
            self._yaw_rate = sample.yaw_rate
        elif sample.heading is not None:
            if before is not None and before.heading is not None and sample.t > before.t:
                turn = math.remainder(sample.heading - before.heading, math.tau)
                self._yaw_rate = turn / (sample.t - before.t)
            self._turned = sample
        if sample.speed is None:
            return None
        yaw_rate = self._yaw_rate if sample.speed else 0.0  # a table has no course while the car stands
        twist = twist_message(sample.speed, yaw_rate)
        return new_message(
            "geometry_msgs/msg/TwistStamped", header_at(video_ns(sample.t), "base_link"), twist
        )


def _compressed(frame: RawFrame) -> Any:
    try:
        return camera_message(frame.t, jpeg(frame.load(), _JPEG_QUALITY))
    except DrivecapError:  # captioning has reported it
        return None
