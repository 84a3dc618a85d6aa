"""What the car is doing, read from its measured motion. Nothing here looks ahead."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from drivecap_ros.drive.types import Action, Motion, Series

# A state is entered at the first value of its pair and left at the second, so that it does not flicker.
STOPPED_SPEED = 0.3, 0.5
SPEED_CHANGE = 0.45, 0.25  # m/s^2
TURN_RATE = 0.11, 0.06  # rad/s
TURN_CURVATURE = 1 / 45, 1 / 80  # wider arcs are bends in the road
_TURN_SPEED = 0.7  # below this a satellite course is noise
_TICK = 0.1


@dataclass(frozen=True)
class State:
    action: Action
    speed: float
    acceleration: float


def _trailing_mean(t: Series, values: Series, start: Series, end: Series) -> Series:
    """Mean of the readings over each span, or the value at its end where it is empty."""
    fine = np.linspace(t[0], t[-1], max(len(t), round((t[-1] - t[0]) / _TICK * 5) + 1))
    level = np.interp(fine, t, values)
    area = np.concatenate([[0.0], np.cumsum(np.diff(fine) * (level[1:] + level[:-1]) / 2)])
    swept = np.interp(end, fine, area) - np.interp(start, fine, area)
    return np.divide(swept, end - start, out=np.interp(end, t, values), where=end - start > 1e-6)


def _trailing_rate(t: Series, values: Series, at: Series, seconds: float) -> Series:
    """Slope between the means of the two halves of the last `seconds`, which averages noise away."""
    start = np.maximum(at - seconds, t[0])
    middle = (start + at) / 2
    rise = _trailing_mean(t, values, middle, at) - _trailing_mean(t, values, start, middle)
    # A short history is mostly noise: it is treated as if it were half as long as asked.
    return rise / np.maximum(at - middle, seconds / 4)


def _next_action(previous: Action, speed: float, acceleration: float, yaw_rate: float) -> Action:
    if abs(speed) < STOPPED_SPEED[previous is Action.STOPPED]:
        return Action.STOPPED
    if speed < 0:
        return Action.REVERSING
    turn = Action.TURN_LEFT if yaw_rate > 0 else Action.TURN_RIGHT
    held = previous is turn
    if speed > _TURN_SPEED and abs(yaw_rate) > max(TURN_RATE[held], speed * TURN_CURVATURE[held]):
        return turn
    change = Action.ACCELERATING if acceleration > 0 else Action.SLOWING
    # At walking pace even a slight change of speed is a start or a stop.
    gentler = min(1.0, max(0.4, speed / 2))
    return change if abs(acceleration) > SPEED_CHANGE[previous is change] * gentler else Action.CRUISING


def states(motion: Motion) -> list[State]:
    """The state ten times a second, up to the newest reading."""
    t = motion.t - motion.t[-1]
    ticks = -_TICK * np.arange(int(-t[0] / _TICK + 1e-3) + 1)[::-1]
    # Sparse readings need a longer look back to tell a trend from one bad fix.
    seconds = float(np.clip(1.5 * np.median(np.diff(t)), 1.0, 2.0)) if len(t) > 1 else 1.0
    speeds = _trailing_mean(t, motion.speed, np.maximum(ticks - _TICK, t[0]), ticks)
    accelerations = _trailing_rate(t, motion.speed, ticks, seconds)
    yaw_rates = 0 * ticks if motion.heading is None else _trailing_rate(t, motion.heading, ticks, seconds)
    action, history = Action.UNKNOWN, []
    for speed, acceleration, yaw_rate in np.stack([speeds, accelerations, yaw_rates], 1).tolist():
        action = _next_action(action, speed, acceleration, yaw_rate)
        history.append(State(action, speed, acceleration))
    return history


def join(earlier: Motion | None, later: Motion) -> Motion:
    """One history from the motion of two windows, whose headings have different origins."""
    if earlier is None:
        return later
    new = later.t > earlier.t[-1]
    heading = None
    if earlier.heading is not None or later.heading is not None:
        before, after = (np.zeros(len(m.t)) if m.heading is None else m.heading for m in (earlier, later))
        shift = before[-1] - np.interp(earlier.t[-1], later.t, after)
        heading = np.concatenate([before, after[new] + shift])
    return Motion(
        np.concatenate([earlier.t, later.t[new]]), np.concatenate([earlier.speed, later.speed[new]]), heading
    )
