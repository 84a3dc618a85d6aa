"""Speed and heading as lines to draw, thinned as they are read so that a long drive takes no more room."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.types import MotionSample
from drivecap_ros.outputs.timeline import KMH_PER_MPS

Point = tuple[float, float]

_BINS = 4000
_SHORTEST_BIN = 0.1  # seconds
_ROUND_KMH, _ROUND_DEGREES = (10, 20, 50), (10, 30, 45, 90)


class Trace:
    """One quantity over time. Of each bin it keeps the extremes, so thinning loses no stop and no peak."""

    def __init__(self, duration: float) -> None:
        self._bin_seconds = max(duration / _BINS, _SHORTEST_BIN)
        self._lines: list[list[Point]] = []
        self._extremes: list[Point] = []
        self.last: Point | None = None
        self.seconds = self.area = self.absolute_area = 0.0  # of the whole trace, without its gaps

    def add(self, t: float, value: float) -> None:
        if self.last is not None and t <= self.last[0]:
            return
        point = t, value
        if self.last is None or t - self.last[0] > STALE_SECONDS:
            self.lines().append([point])
        else:
            step = t - self.last[0]
            self.seconds += step
            self.area += step * (value + self.last[1]) / 2
            self.absolute_area += step * abs(value + self.last[1]) / 2
            if t // self._bin_seconds != self.last[0] // self._bin_seconds:
                self._keep(self._extremes)
            ordered = sorted([*self._extremes, point], key=lambda each: each[1])
            self._extremes = [ordered[0], ordered[-1]]
        self.last = point

    def lines(self) -> list[list[Point]]:
        """Times and values, with a line for each stretch between gaps."""
        if self.last is not None:
            self._keep([*self._extremes, self.last])
        return self._lines

    def _keep(self, points: Sequence[Point]) -> None:
        line = self._lines[-1]
        line.extend([point for point in sorted(set(points)) if point[0] > line[-1][0]])
        self._extremes = []


@dataclass(frozen=True)
class Plot:
    lines: Sequence[Sequence[Point]]
    ticks: Sequence[int]
    """Round values that enclose the lines, from the top."""


class Gauges:
    """Takes a drive's motion, and gives its plots in km/h and in degrees left of the first heading."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self.speed, self._heading, self._yaw_rate, self._turned = (Trace(duration) for _ in range(4))

    def add(self, sample: MotionSample) -> None:
        if not 0 <= (t := sample.t) <= self._duration:
            return
        if sample.speed is not None and math.isfinite(sample.speed):
            self.speed.add(t, sample.speed)
        if sample.heading is not None and math.isfinite(sample.heading):
            _, before = self._heading.last or (t, sample.heading)
            self._heading.add(t, before + math.remainder(sample.heading - before, math.tau))
        if sample.yaw_rate is not None and math.isfinite(sample.yaw_rate):
            self._yaw_rate.add(t, sample.yaw_rate)
            self._turned.add(t, self._yaw_rate.area)

    def speed_plot(self) -> Plot | None:
        return _plot(self.speed.lines(), 0, KMH_PER_MPS, _ROUND_KMH)

    def heading_plot(self) -> Plot | None:
        # A heading does not drift as a summed yaw rate does, but some publishers leave it unfilled.
        lines = self._heading.lines()
        if len({value for line in lines for _, value in line}) < 2:
            lines = self._turned.lines() or lines
        return _plot(lines, lines[0][0][1] if lines else 0, math.degrees(1), _ROUND_DEGREES)


def _plot(lines: Sequence[Sequence[Point]], origin: float, scale: float, steps: Sequence[int]) -> Plot | None:
    if not lines:
        return None
    lines = [[(round(t, 2), round((value - origin) * scale, 1)) for t, value in line] for line in lines]
    values = {0, *(round(value) for line in lines for _, value in line)}
    low, high = min(values), max(values) if len(values) > 1 else 1
    wanted = (high - low) / 3
    step = next((step for step in steps if step >= wanted), steps[-1] * math.ceil(wanted / steps[-1]))
    return Plot(lines, range(math.ceil(high / step) * step, math.floor(low / step) * step - 1, -step))
