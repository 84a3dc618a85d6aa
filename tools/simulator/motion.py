"""Car-like kinematics: a speed profile over time, along a path of straights and eased bends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

STEP = 0.01
PEDAL_TIME = 0.5  # to reach full acceleration
STEERING_LENGTH = 3.0  # to reach full curvature


@dataclass(frozen=True)
class Pose:
    """A place on the ground: x east, y north, heading anticlockwise from east."""

    x: float
    y: float
    heading: float

    def moved(self, ahead: float = 0.0, left: float = 0.0, turn: float = 0.0) -> Pose:
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return Pose(self.x + ahead * cos - left * sin, self.y + ahead * sin + left * cos, self.heading + turn)


@dataclass(frozen=True)
class Track:
    """One sample every STEP seconds from time 0. The last sample holds for ever."""

    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray
    speed: np.ndarray

    @classmethod
    def still(cls, pose: Pose) -> Track:
        return cls(np.array([pose.x]), np.array([pose.y]), np.array([pose.heading]), np.zeros(1))

    def sample(self, times: np.ndarray) -> Track:
        """The same columns, with one row for each of the times."""
        own_times = np.arange(len(self.x)) * STEP
        return Track(*(np.interp(times, own_times, c) for c in (self.x, self.y, self.heading, self.speed)))

    def pose(self, t: float) -> Pose:
        now = self.sample(np.array([t]))
        return Pose(now.x[0], now.y[0], now.heading[0])

    def rates(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Acceleration and yaw rate."""
        now, later = self.sample(times), self.sample(times + STEP)
        return (later.speed - now.speed) / STEP, (later.heading - now.heading) / STEP

    def offsets_to(self, other: Track | Pose) -> tuple[np.ndarray, np.ndarray]:
        """How far ahead and how far to the left the other is, row by row."""
        east, north = other.x - self.x, other.y - self.y
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return east * cos + north * sin, north * cos - east * sin


def eased(at: np.ndarray, length: float, ramp: float) -> np.ndarray:
    """Rises from 0 to 1 over `length`, with a trapezoid for its slope."""

    def ramp_area(u: np.ndarray) -> np.ndarray:
        return np.clip(u, 0, ramp) ** 2 / (2 * ramp) + np.maximum(u - ramp, 0)

    at = np.clip(at, 0, length)
    return np.where(at < length, (ramp_area(at) - ramp_area(at - length + ramp)) / (length - ramp), 1.0)


def corner_length(radius: float) -> float:
    return radius * np.pi / 2 + STEERING_LENGTH


def corner_reach(radius: float) -> float:
    """How far a right-angle corner carries a car forwards, and equally sideways."""
    length = corner_length(radius)
    midpoints = (np.arange(1000) + 0.5) * length / 1000
    return float(np.cos(np.pi / 2 * eased(midpoints, length, STEERING_LENGTH)).mean() * length)


class Mover:
    """Builds a track one manoeuvre at a time."""

    def __init__(self, start: Pose, speed: float = 0.0) -> None:
        self._start = start
        self._speeds = np.array([speed])
        self._bends: list[tuple[float, float, float]] = []

    @property
    def time(self) -> float:
        return (len(self._speeds) - 1) * STEP

    @property
    def speed(self) -> float:
        return float(self._speeds[-1])

    @property
    def distance(self) -> float:
        return float(self._steps().sum())

    @property
    def pose(self) -> Pose:
        return self.track().pose(self.time)

    def hold(self, seconds: float) -> None:
        self._speeds = np.append(self._speeds, np.full(max(round(seconds / STEP), 0), self.speed))

    def hold_until(self, distance: float) -> None:
        self.hold((distance - self.distance) / self.speed)

    def change_speed(self, target: float, acceleration: float) -> None:
        change = target - self.speed
        seconds = max(abs(change) / acceleration, PEDAL_TIME) + PEDAL_TIME
        times = np.arange(1, np.ceil(seconds / STEP) + 2) * STEP
        self._speeds = np.append(self._speeds, self.speed + change * eased(times, seconds, PEDAL_TIME))

    def bend(self, at_distance: float, angle: float, length: float) -> None:
        """Plan a bend. It takes effect when the speed profile gets there."""
        self._bends.append((at_distance, angle, length))

    def track(self) -> Track:
        steps = self._steps()
        distance = np.append(0.0, np.cumsum(steps))
        heading = np.full(len(distance), float(self._start.heading))
        for start, angle, length in self._bends:
            heading += angle * eased(distance - start, length, STEERING_LENGTH)
        middle = (heading[1:] + heading[:-1]) / 2
        x = self._start.x + np.append(0.0, np.cumsum(steps * np.cos(middle)))
        y = self._start.y + np.append(0.0, np.cumsum(steps * np.sin(middle)))
        return Track(x, y, heading, self._speeds)

    def _steps(self) -> np.ndarray:
        return (self._speeds[1:] + self._speeds[:-1]) * STEP / 2
