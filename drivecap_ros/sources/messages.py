"""ROS messages as drive types. Duck-typed, so that bags and live topics share it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.sources.images import decode_compressed, decode_raw
from drivecap_ros.sources.positions import EARTH_RADIUS, MOVING_SPEED

MotionConverter = Callable[[Any, float], MotionSample]

_WORLD_FRAMES = ("map", "odom", "world", "earth", "enu", "utm")


def stamp_of(msg: Any) -> float | None:
    """The header's time in seconds, or None if there is no header or nobody filled it."""
    if not hasattr(msg, "header"):
        return None
    return float(msg.header.stamp.sec + msg.header.stamp.nanosec * 1e-9) or None


def to_frame(msg: Any, msgtype: str, t: float) -> RawFrame:
    """A frame that decodes on demand. A faulty image raises DrivecapError then."""
    return RawFrame(t, partial(_DECODERS[msgtype], msg))


def motion_converter(msgtype: str) -> MotionConverter:
    """A function of message and time for one topic. It remembers that topic's earlier messages."""
    if msgtype not in _CONVERTERS:
        raise DrivecapError(f"{msgtype} carries no motion; use one of {', '.join(MOTION_TYPES)}")
    return _CONVERTERS[msgtype]()


def _yaw(q: Any) -> float | None:
    if not (q.x or q.y or q.z or q.w):
        return None
    return math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)


def _along(vector: complex, direction: complex) -> float:
    return (vector * direction.conjugate()).real


class _Track:
    """Velocity from positions (x + iy) at least `seconds` apart, so that their jitter averages out."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._points: deque[tuple[float, complex]] = deque(maxlen=1000)

    def velocity(self, t: float, position: complex) -> complex | None:
        points = self._points
        if points and not 0 <= t - points[-1][0] < 5:
            points.clear()
        points.append((t, position))
        while len(points) > 1 and t - points[1][0] >= self._seconds:
            points.popleft()
        elapsed = t - points[0][0]
        return (position - points[0][1]) / elapsed if elapsed >= self._seconds else None


class _Odometry:
    """The twist should be in the body frame, but some publishers use the map's, and some leave it empty.

    How the pose moves tells which.
    """

    def __init__(self) -> None:
        self._track = _Track(0.25)
        self._position: complex | None = None
        self._has_twist = False
        self._votes_for_map = 0.0

    def __call__(self, msg: Any, t: float) -> MotionSample:
        pose, twist = msg.pose.pose, msg.twist.twist
        heading = _yaw(pose.orientation)
        ahead = complex(math.cos(heading or 0), math.sin(heading or 0))
        position = complex(pose.position.x, pose.position.y)
        velocity = complex(twist.linear.x, twist.linear.y)
        step = None if self._position is None else position - self._position
        self._position = position
        self._has_twist |= abs(velocity) > 0
        if not self._has_twist:
            if (moved := self._track.velocity(t, position)) is None:
                return MotionSample(t, 0.0 if step == 0 else None, twist.angular.z, heading)
            backwards = _along(moved, ahead) < -0.9 * abs(moved)  # a compass can be far off
            return MotionSample(t, -abs(moved) if backwards else abs(moved), twist.angular.z, heading)

        if step and abs(step) > 0 and abs(velocity) > 0.2:
            self._votes_for_map += _along(velocity - velocity * ahead, step) / abs(step) / abs(velocity)
        if step is None and velocity.real < 0 < _along(velocity, ahead):
            return MotionSample(t, None, twist.angular.z, heading)  # reversing, or westwards: too soon to say
        forward = _along(velocity, ahead) if self._votes_for_map > 0 else velocity.real
        return MotionSample(t, -abs(velocity) if forward < 0 else abs(velocity), twist.angular.z, heading)


class _Twist:
    """A car does not drive sideways, so a twist that mostly does is in a world frame."""

    def __init__(self) -> None:
        self._votes_for_world = 0

    def __call__(self, msg: Any, t: float) -> MotionSample:
        twist = msg
        while hasattr(twist, "twist"):
            twist = twist.twist
        x, y = twist.linear.x, twist.linear.y
        speed = math.hypot(x, y)
        if speed > MOVING_SPEED and abs(y) > 0.5 * speed:
            self._votes_for_world += 1
        # Wheel speed is often stamped "odom" too, but then has no sideways part at all.
        named_world = hasattr(msg, "header") and msg.header.frame_id.strip("/").lower() in _WORLD_FRAMES
        if (named_world and y != 0) or self._votes_for_world >= 5 or abs(y) > abs(x):
            heading = math.atan2(y, x) if speed > MOVING_SPEED else None
            return MotionSample(t, speed, twist.angular.z, heading)
        return MotionSample(t, math.copysign(speed, x), twist.angular.z)


class _Imu:
    """Rotation about the vertical, which gravity shows however the unit is mounted."""

    def __init__(self) -> None:
        self._up = np.zeros(3)

    def __call__(self, msg: Any, t: float) -> MotionSample:
        if msg.angular_velocity_covariance[0] == -1:  # the message's way to say "not measured"
            return MotionSample(t, heading=_yaw(msg.orientation))
        spin, push = msg.angular_velocity, msg.linear_acceleration
        if 7 < math.hypot(push.x, push.y, push.z) < 13:  # otherwise gravity has been taken out
            self._up = 0.999 * self._up + np.array([push.x, push.y, push.z])
        length = np.linalg.norm(self._up)
        rate = self._up @ np.array([spin.x, spin.y, spin.z]) / length if length else spin.z
        return MotionSample(t, yaw_rate=float(rate))


class _NavSatFix:
    def __init__(self) -> None:
        self._track = _Track(0.9)
        self._last: tuple[float, float] | None = None
        self._position = 0j

    def __call__(self, msg: Any, t: float) -> MotionSample:
        fix = msg.latitude, msg.longitude
        if msg.status.status < 0 or not math.isfinite(sum(fix)) or fix == (0, 0):
            return MotionSample(t)
        latitude, longitude = self._last or fix
        east = math.remainder(fix[1] - longitude, 360) * math.cos(math.radians(latitude))
        self._position += complex(east, fix[0] - latitude) * math.radians(EARTH_RADIUS)
        self._last = fix
        if (velocity := self._track.velocity(t, self._position)) is None:
            return MotionSample(t)
        heading = math.atan2(velocity.imag, velocity.real) if abs(velocity) > MOVING_SPEED else None
        return MotionSample(t, abs(velocity), heading=heading)


def _speed(msg: Any, t: float) -> MotionSample:
    return MotionSample(t, msg.data)


def _carla_status(msg: Any, t: float) -> MotionSample:
    speed = -msg.velocity if msg.control.reverse else msg.velocity
    return MotionSample(t, speed, heading=_yaw(msg.orientation))


def _velocity_report(msg: Any, t: float) -> MotionSample:
    return MotionSample(t, msg.longitudinal_velocity, msg.heading_rate)


_DECODERS = {"sensor_msgs/msg/Image": decode_raw, "sensor_msgs/msg/CompressedImage": decode_compressed}
_CONVERTERS: dict[str, Callable[[], MotionConverter]] = {
    "nav_msgs/msg/Odometry": _Odometry,
    "autoware_vehicle_msgs/msg/VelocityReport": lambda: _velocity_report,
    "autoware_auto_vehicle_msgs/msg/VelocityReport": lambda: _velocity_report,
    "carla_msgs/msg/CarlaEgoVehicleStatus": lambda: _carla_status,
    "geometry_msgs/msg/TwistStamped": _Twist,
    "geometry_msgs/msg/TwistWithCovarianceStamped": _Twist,
    "geometry_msgs/msg/Twist": _Twist,
    "std_msgs/msg/Float32": lambda: _speed,
    "std_msgs/msg/Float64": lambda: _speed,
    "sensor_msgs/msg/NavSatFix": _NavSatFix,
    "sensor_msgs/msg/Imu": _Imu,
}

IMAGE_TYPES = tuple(_DECODERS)
MOTION_TYPES = tuple(_CONVERTERS)
"""The most telling type comes first."""
