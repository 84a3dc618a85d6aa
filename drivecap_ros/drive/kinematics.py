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
_CORNER_CURVATURE = 1 / 30  # a wider arc is no turn until it has gone on for more than a swerve
SWERVE = 0.26  # rad: the most that a change of lane or a correction takes
_SWERVE_SECONDS = 3.0
_TURN_SPEED = 0.7  # below this a satellite course is noise
_LOOK_SECONDS, _GLANCE_SECONDS = 1.0, 0.4
_SPARSE_SECONDS = 0.3  # between readings; beyond it, noise cannot be told from driving
_SPEED_ERROR = 0.1  # what averaging should leave of the noise
_TICK = 0.1


@dataclass(frozen=True)
class State:
    action: Action
    speed: float
    acceleration: float


def integral(t: Series, rate: np.ndarray) -> np.ndarray:
    """What the rate adds up to by each time, from the first."""
    return np.concatenate([[0.0], np.cumsum(np.diff(t) * (rate[1:] + rate[:-1]) / 2)])


def _trailing_mean(t: Series, values: Series, start: Series, end: Series) -> Series:
    """Mean of the readings over each span, or the value at its end where it is empty."""
    fine = np.linspace(t[0], t[-1], max(len(t), round((t[-1] - t[0]) / _TICK * 5) + 1))
    area = integral(fine, np.interp(fine, t, values))
    swept = np.interp(end, fine, area) - np.interp(start, fine, area)
    return np.divide(swept, end - start, out=np.interp(end, t, values), where=end - start > 1e-6)


def interval(t: Series) -> float:
    """The usual seconds between readings."""
    return float(np.median(np.diff(t))) if len(t) > 1 else 1.0


def _noise(t: Series, values: Series) -> float:
    """One reading's standard deviation, from how far each lies off the line between its neighbours."""
    if len(t) < 5 or interval(t) > _SPARSE_SECONDS:
        return 0.0
    expected = values[:-2] + (values[2:] - values[:-2]) * (t[1:-1] - t[:-2]) / (t[2:] - t[:-2])
    return 1.2 * float(np.median(abs(values[1:-1] - expected)))  # the factor is exact for normal noise


def _trailing_rate(t: Series, values: Series, at: Series, seconds: float, least: float) -> Series:
    """Slope between the means of the two halves of the last `seconds`, or 0 if noise could explain it.

    It looks further back if the readings are too sparse or too noisy to show a slope of `least`.
    """
    gap = interval(t)
    scatter = 2 * _noise(t, values) * gap**0.5
    seconds = max(seconds, min(1.5 * gap, 2.0), min((6 * scatter / least) ** (2 / 3), 3.0))
    start = np.maximum(at - seconds, t[0])
    middle = (start + at) / 2
    rise = _trailing_mean(t, values, middle, at) - _trailing_mean(t, values, start, middle)
    rise[abs(rise) * np.sqrt(abs(at - start)) < 2 * scatter] = 0
    # A short history is mostly noise: it is treated as if it were half as long as asked.
    return rise / np.maximum(at - middle, seconds / 4)


def _measures(motion: Motion, at: Series, seconds: float) -> list[list[float]]:
    """For each time, counted back from the newest reading: speed, acceleration, yaw rate and angle turned."""
    t = motion.t - motion.t[-1]
    heading = np.zeros(len(t)) if motion.heading is None else motion.heading
    noise = _noise(t, motion.speed)
    span = np.clip(interval(t) * (noise / _SPEED_ERROR) ** 2, _TICK, 1.0)
    speed = _trailing_mean(t, motion.speed, np.maximum(at - span, t[0]), at)
    # A speed without a sign never averages to 0, however still the car stands.
    speed = np.sign(speed) * np.sqrt(np.maximum(speed**2 - (2 * noise) ** 2, 0))
    acceleration = _trailing_rate(t, motion.speed, at, seconds, SPEED_CHANGE[0])
    yaw_rate = _trailing_rate(t, heading, at, seconds, TURN_RATE[0])
    turned = np.interp(at, t, heading) - np.interp(at - _SWERVE_SECONDS, t, heading)
    return np.stack([speed, acceleration, yaw_rate, turned], 1).tolist()


def _next_action(
    previous: Action, speed: float, acceleration: float, yaw_rate: float, turned: float
) -> Action:
    if abs(speed) < STOPPED_SPEED[previous is Action.STOPPED]:
        return Action.STOPPED
    if speed < 0:
        return Action.REVERSING
    turn = Action.TURN_LEFT if yaw_rate > 0 else Action.TURN_RIGHT
    held = previous is turn
    swerve = not held and abs(yaw_rate) < speed * _CORNER_CURVATURE and turned * np.sign(yaw_rate) < SWERVE
    if (
        speed > _TURN_SPEED
        and abs(yaw_rate) > max(TURN_RATE[held], speed * TURN_CURVATURE[held])
        and not swerve
    ):
        return turn
    change = Action.ACCELERATING if acceleration > 0 else Action.SLOWING
    # At walking pace even a slight change of speed is a start or a stop.
    gentler = min(1.0, max(0.4, speed / 2))
    return change if abs(acceleration) > SPEED_CHANGE[previous is change] * gentler else Action.CRUISING


def states(motion: Motion) -> list[State]:
    """The state ten times a second, up to the newest reading."""
    ticks = -_TICK * np.arange(int((motion.t[-1] - motion.t[0]) / _TICK + 1e-3) + 1)[::-1]
    action, history = Action.UNKNOWN, []
    for speed, acceleration, *turning in _measures(motion, ticks, _LOOK_SECONDS):
        action = _next_action(action, speed, acceleration, *turning)
        history.append(State(action, speed, acceleration))
    return history


def steering(motion: Motion) -> float:
    """The yaw rate, over as short a time as the readings allow."""
    speed, _, yaw_rate, _ = _measures(motion, np.zeros(1), _GLANCE_SECONDS)[0]
    return yaw_rate if abs(speed) > _TURN_SPEED else 0.0


def doubt(motion: Motion, action: Action) -> float:
    """The share of other fair readings that give another action: with a shorter look, or other thresholds."""
    looks = [_measures(motion, np.zeros(1), seconds)[0] for seconds in (_GLANCE_SECONDS, _LOOK_SECONDS)]
    others = [
        _next_action(Action.UNKNOWN, *(gain * value for value in look))
        for look in looks
        for gain in (0.6, 1, 1.6)
    ]
    return sum(other is not action for other in others) / len(others)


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
