"""The yaw rate, where several topics carry one."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from drivecap_ros.drive.types import MotionSample


class Turning:
    """A twist cannot say that it has no yaw rate, so a wheel speed comes with a zero that would hide an IMU.

    Once any topic has shown turning, the zeros of those that never have are taken for unfilled.
    """

    def __init__(self) -> None:
        self._measuring: set[Hashable] = set()

    def measured(self, topic: Hashable, sample: MotionSample) -> MotionSample:
        if sample.yaw_rate:
            self._measuring.add(topic)
        return replace(sample, yaw_rate=None) if self._measuring and topic not in self._measuring else sample
