from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.kinematics import join, states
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
