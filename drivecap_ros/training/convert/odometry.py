"""Readings of any sensor as nav_msgs/Odometry."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.kinematics import STOPPED_SPEED
from drivecap_ros.drive.types import MotionSample
from drivecap_ros.outputs.records import header_at, new_message, twist_message, video_ns

ODOMETRY = "/odom", "nav_msgs/msg/Odometry"
_UNMEASURED = 1e6  # a variance


class Odometer:
    """One message for each valid speed. The position is dead reckoning.

    What was not measured is not made up: a heading is then the zero quaternion, and a yaw rate is 0, each
    with a huge variance.
    """

    def __init__(self) -> None:
        self._position = 0j
        self._heading: float | None = None
        self._fresh = False
        self._speed_t = -math.inf
        self._rate_t, self._rate = -math.inf, 0.0
        self._has_gyro = self._has_compass = False

    def message(self, sample: MotionSample) -> Any:
        self._turn(sample)
        if (speed := _finite(sample.speed)) is None:
            return None
        # A standing receiver has no course, but a standing car does not turn.
        heading = self._heading if self._fresh or abs(speed) < STOPPED_SPEED[0] else None
        if (elapsed := sample.t - self._speed_t) <= STALE_SECONDS:
            self._position += cmath.rect(speed * elapsed, self._heading or 0.0)
        self._speed_t, self._fresh = sample.t, False
        rate = self._rate if sample.t - self._rate_t <= STALE_SECONDS else None
        return _odometry(sample.t, self._position, heading, speed, rate)

    def _turn(self, sample: MotionSample) -> None:
        """As in the window buffer, a yaw rate outranks a heading unless it is always zero."""
        rate, heading, elapsed = _finite(sample.yaw_rate), _finite(sample.heading), sample.t - self._rate_t
        self._has_gyro |= bool(rate)
        self._has_compass |= heading is not None
        if rate is not None and (self._has_gyro or not self._has_compass):
            turned = (self._rate + rate) / 2 * elapsed if elapsed <= STALE_SECONDS else 0.0
            self._heading, self._fresh = (self._heading or 0.0) + turned, True
            self._rate_t, self._rate = sample.t, rate
        elif heading is not None and (not self._has_gyro or elapsed > STALE_SECONDS):
            self._heading, self._fresh = heading, True


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _odometry(t: float, position: complex, heading: float | None, speed: float, rate: float | None) -> Any:
    def make(name: str, *fields: Any) -> Any:
        return new_message(f"geometry_msgs/msg/{name}", *fields)

    def covariance(yaw: float | None) -> np.ndarray:
        return np.diag([0.0] * 5 + [_UNMEASURED * (yaw is None)]).ravel()

    half = 0j if heading is None else cmath.rect(1, heading / 2)
    point = make("Point", position.real, position.imag, 0.0)
    pose = make("Pose", point, make("Quaternion", 0.0, 0.0, half.imag, half.real))
    return new_message(
        ODOMETRY[1],
        header_at(video_ns(t), "odom"),
        "base_link",
        make("PoseWithCovariance", pose, covariance(heading)),
        make("TwistWithCovariance", twist_message(speed, rate or 0.0), covariance(rate)),
    )
