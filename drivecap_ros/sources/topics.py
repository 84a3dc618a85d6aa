"""Which of a bag's topics are the camera and the car's motion."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from drivecap_ros.drive.errors import DrivecapError, listed
from drivecap_ros.sources.can import CAN_TYPES
from drivecap_ros.sources.messages import IMAGE_TYPES, MOTION_TYPES

_log = logging.getLogger(__name__)

_IMU = "sensor_msgs/msg/Imu"
_NUMBERS = ("std_msgs/msg/Float32", "std_msgs/msg/Float64")
_NOT_A_PICTURE = re.compile(r"depth(?!ai)|disparity|semantic|segmentation|overlay", re.IGNORECASE)
_COMMAND = re.compile(
    r"cmd|command|target|desired|goal|setpoint|request|teleop|joy|(?<![a-z])(ref|reference|plan)(?![a-z])",
    re.IGNORECASE,
)
_SPEED = re.compile(r"(^|/)((vehicle|ego|car|current)_)?(speed|speedometer|velocity)(_mps)?$", re.IGNORECASE)


class Topic(NamedTuple):
    name: str
    msgtype: str


def choose_camera(topics: Sequence[Topic], name: str | None, is_depth: Callable[[Topic], bool]) -> Topic:
    if name is not None:
        return _named(topics, name, IMAGE_TYPES, "image")
    images = [topic for topic in topics if topic.msgtype in IMAGE_TYPES]
    if not images:
        raise DrivecapError(f"no camera topic (Image or CompressedImage); the bag has {_listed(topics)}")
    cameras = [topic for topic in images if not _NOT_A_PICTURE.search(topic.name) and not is_depth(topic)]
    if not cameras:
        raise DrivecapError(
            f"only depth or derived images ({_listed(images)}); to use one anyway, name it with --image-topic"
        )
    twins = {f"{topic.name}/compressed" for topic in cameras}
    cameras = [topic for topic in cameras if topic.name not in twins]
    if len(cameras) > 1:
        raise DrivecapError(f"several cameras; choose the forward one with --image-topic: {_listed(cameras)}")
    return cameras[0]


def choose_motion(topics: Sequence[Topic], names: Sequence[str]) -> tuple[Topic, ...]:
    """The named topics, else the most telling source of speed, with the IMU if that has speed alone."""
    if names:
        chosen = tuple(_named(topics, name, MOTION_TYPES, "motion") for name in names)
        if all(topic.msgtype == _IMU for topic in chosen):
            raise DrivecapError("an Imu gives no speed; add a second --motion-topic that does")
        return chosen
    known = [topic for topic in topics if topic.msgtype in MOTION_TYPES]
    measured = [topic for topic in known if _measures_speed(topic)]
    if not measured:
        passed_over = f" (to use {_listed(known)}, name it with --motion-topic)" if known else ""
        if any(topic.msgtype in CAN_TYPES for topic in topics):
            passed_over += " (to decode its CAN frames, give --dbc and --speed-signal)"
        _log.warning("the bag has no measured speed, so motion comes from the video%s", passed_over)
        return ()
    best = min((topic.msgtype for topic in measured), key=MOTION_TYPES.index)
    chosen = tuple(topic for topic in measured if topic.msgtype == best)
    if len(chosen) > 1:
        raise DrivecapError(f"several motion topics; choose with --motion-topic: {_listed(chosen)}")
    imus = tuple(topic for topic in known if topic.msgtype == _IMU)
    return chosen + imus if best in _NUMBERS and len(imus) == 1 else chosen


def choose_bus(topics: Sequence[Topic], names: Sequence[str]) -> tuple[Topic, ...]:
    """The named topics, of which one must hold CAN frames, else the only one that does."""
    chosen = tuple(_named(topics, name, (*CAN_TYPES, *MOTION_TYPES), "motion") for name in names)
    buses = tuple(topic for topic in chosen or topics if topic.msgtype in CAN_TYPES)
    if not buses:
        raise DrivecapError(
            f"--dbc needs a topic of can_msgs/Frame, and none is in {_listed(chosen or topics)}"
        )
    if len(buses) > 1 and not chosen:
        raise DrivecapError(f"several CAN topics; choose with --motion-topic: {_listed(buses)}")
    return chosen or buses


def _measures_speed(topic: Topic) -> bool:
    if topic.msgtype == _IMU or _COMMAND.search(topic.name):
        return False
    return topic.msgtype not in _NUMBERS or _SPEED.search(topic.name) is not None


def _named(topics: Sequence[Topic], name: str, types: Sequence[str], role: str) -> Topic:
    usable = [topic for topic in topics if topic.msgtype in types]
    found = [topic for topic in topics if topic.name.lstrip("/") == name.lstrip("/")]
    if found and found[0] in usable:
        return found[0]
    fault = f"{name} is a {found[0].msgtype}" if found else f"no messages on {name}"
    raise DrivecapError(f"{fault}; the bag's {role} topics: {_listed(usable)}")


def _listed(topics: Sequence[Topic]) -> str:
    return listed(sorted(topic.name for topic in topics), 20)
