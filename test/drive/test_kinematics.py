from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.kinematics import doubt, join, states, steering
from drivecap_ros.drive.types import Action, Motion


def motion(speed, acceleration=0.0, yaw_rate=0.0, rate=10):
    t = np.arange(-5 * rate, 1) / rate
    return Motion(t + 1.7e9, speed + acceleration * t, yaw_rate * t)


@pytest.mark.parametrize("rate", [1, 10, 100])
@pytest.mark.parametrize(
    ("speed", "acceleration", "yaw_rate", "action"),
    [
        (0.0, 0, 0, Action.STOPPED),
        (0.1, 0, 1.0, Action.STOPPED),
        (12, 0.1, 0, Action.CRUISING),
        (30, 0, 0.12, Action.CRUISING),
        (8, 1, 0, Action.ACCELERATING),
        (3, -1, 0, Action.SLOWING),
        (5, -1, 0.3, Action.TURN_LEFT),
        (5, 0, -0.3, Action.TURN_RIGHT),
        (-1.5, 0, 0.2, Action.REVERSING),
    ],
)
def test_actions(rate, speed, acceleration, yaw_rate, action):
    assert states(motion(speed, acceleration, yaw_rate, rate))[-1].action is action


def test_one_reading_is_enough():
    assert states(Motion(np.array([3.0]), np.array([0.0])))[-1].action is Action.STOPPED


@given(st.integers(0, 1000))
def test_noise_does_not_make_a_steady_drive_flicker(seed):
    steady = motion(15, rate=20)
    noisy = Motion(steady.t, steady.speed + np.random.default_rng(seed).normal(0, 0.1, len(steady.t)))
    assert {state.action for state in states(noisy)[10:]} == {Action.CRUISING}


def noisy(clean, seed):
    speed, heading = np.random.default_rng(seed).normal([clean.speed, clean.heading], [[0.3], [0.035]])
    return Motion(clean.t, abs(speed), heading)


@pytest.mark.parametrize(
    ("clean", "action"),
    [
        (motion(0), Action.STOPPED),
        (motion(12), Action.CRUISING),
        (motion(6, -1), Action.SLOWING),
        (motion(5, 0, 0.3), Action.TURN_LEFT),
    ],
)
def test_noisy_readings_are_averaged_for_longer(clean, action):
    assert sum(states(noisy(clean, seed))[-1].action is action for seed in range(40)) >= 37


def test_noise_does_not_bend_our_path():
    assert sum(steering(noisy(motion(12), seed)) == 0 for seed in range(40)) >= 35
    assert steering(motion(12, 0, 0.02)) == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("speed", "yaw_rate", "seconds", "action"),
    [
        pytest.param(6, 0.15, 1.5, Action.CRUISING, id="a correction of 13 degrees"),
        pytest.param(6, 0.15, 2.5, Action.TURN_LEFT, id="a wide turn"),
        pytest.param(3, 0.2, 1.0, Action.TURN_LEFT, id="the start of a corner"),
    ],
)
def test_a_swerve_is_no_turn(speed, yaw_rate, seconds, action):
    t = np.arange(-50, 1) / 10
    assert states(Motion(t, 0 * t + speed, yaw_rate * np.maximum(t + seconds, 0)))[-1].action is action


def test_doubt_rises_near_a_threshold_and_as_an_action_ends():
    assert doubt(motion(10), Action.CRUISING) == doubt(motion(10, -2), Action.SLOWING) == 0
    assert doubt(motion(10, 0.4), Action.CRUISING) == pytest.approx(1 / 3)
    t = np.arange(-50, 1) / 10
    assert doubt(Motion(t, 10 - 2 * np.minimum(t, -0.4)), Action.SLOWING) == 0.5


@given(st.floats(0, 20), st.floats(-2, 2), st.floats(-0.6, 0.6))
def test_a_mirror_swaps_left_and_right_and_nothing_else(speed, acceleration, yaw_rate):
    swap = {Action.TURN_LEFT: Action.TURN_RIGHT, Action.TURN_RIGHT: Action.TURN_LEFT}
    one, other = (states(motion(speed, acceleration, sign * yaw_rate)) for sign in (1, -1))
    assert [swap.get(s.action, s.action) for s in one] == [s.action for s in other]


def test_joined_windows_make_one_turn():
    t = np.arange(31) / 10
    windows = [Motion(t[a:b], t[a:b], 0.2 * (t[a:b] - t[a])) for a, b in ((0, 15), (8, 25), (20, 31))]
    whole = join(join(join(None, windows[0]), windows[1]), windows[2])
    assert whole.t.tolist() == t.tolist()
    assert [b - a for a, b in pairwise(whole.heading)] == pytest.approx([0.02] * 30)
