import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.buffer import WindowBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.kinematics import states
from drivecap_ros.drive.pictures import shrink
from drivecap_ros.drive.types import Action, MotionSample, RawFrame, WindowSpec

SPEC = WindowSpec((-0.2, 0.0), 64, 5.0)


def frame(t, loads=None):
    def load():
        if loads is not None:
            loads.append(t)
        return np.zeros((72, 128, 3), np.uint8)

    return RawFrame(t, load)


def test_only_frames_in_a_window_are_decoded_and_each_once():
    buffer, loads = WindowBuffer(SPEC), []
    for index in range(31):
        buffer.add_frame(frame(index / 30, loads))
        if index % 6 == 0:
            window = buffer.window()
    assert loads == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1.0])
    assert [f.t for f in window.frames] == pytest.approx([0.8, 1.0])
    assert window.frames[0].image.shape == (36, 64, 3)


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 30)), min_size=1, max_size=40))
def test_a_window_never_holds_the_future_whatever_the_order(events):
    buffer = WindowBuffer(SPEC)
    for is_frame, t in events:
        buffer.add_frame(frame(t)) if is_frame else buffer.add_motion(MotionSample(t, 1.0, heading=t))
        if window := buffer.window():
            assert window.frames[0].t <= window.frames[-1].t == window.t
            if window.motion:
                assert (np.diff(window.motion.t) > 0).all()
                assert window.t - 2 <= window.motion.t[-1] <= window.t + 1e-3


def test_stale_motion_is_no_motion():
    buffer = WindowBuffer(SPEC)
    buffer.add_motion(MotionSample(0.0, 5.0))
    assert buffer.motion(1.5).speed.tolist() == [5.0]
    assert buffer.motion(2.5) is None


def test_a_loop_forgets_the_last_lap():
    buffer = WindowBuffer(SPEC)
    for t, speed in ((0.0, 9.0), (1.0, 9.0), (2.0, 9.0), (0.0, 1.0), (1.0, 2.0)):
        buffer.add_motion(MotionSample(t, speed))
        buffer.add_frame(frame(t))
    assert buffer.window().motion.speed.tolist() == [1.0, 2.0]


@pytest.mark.parametrize("given_as", ["heading", "yaw_rate", "heading with an unfilled rate"])
def test_heading_is_continuous_across_the_seam(given_as):
    buffer = WindowBuffer(SPEC)
    for t in np.arange(21) / 10:
        wrapped = float(np.angle(np.exp(1j * (3 + 0.3 * t))))
        yaw_rate, heading = {"heading": (None, wrapped), "yaw_rate": (0.3, None)}.get(
            given_as, (0.0, wrapped)
        )
        buffer.add_motion(MotionSample(t, 4.0, yaw_rate, heading))
    assert np.diff(buffer.motion(2.0).heading) == pytest.approx(0.03)


def test_a_corrupt_frame_is_reported_once():
    def corrupt():
        raise DrivecapError("bad image")

    buffer = WindowBuffer(SPEC)
    buffer.add_frame(frame(0.0))
    buffer.add_frame(RawFrame(0.1, corrupt))
    with pytest.raises(DrivecapError):
        buffer.window()
    assert buffer.window().t == 0.0


def test_small_images_are_not_enlarged():
    assert shrink(np.zeros((10, 20, 3), np.uint8), 64).shape == (10, 20, 3)


@pytest.mark.parametrize("between_fixes", ["repeated", "blank"])
def test_a_slow_sensor_in_a_fast_log_gives_one_steady_action(between_fixes):
    braking, turning = WindowBuffer(SPEC), WindowBuffer(SPEC)
    for index in range(60):
        t, fix = index / 10, index // 10
        given = between_fixes == "repeated" or index % 10 == 0
        braking.add_motion(MotionSample(t, 12.0 - fix if given else None))
        turning.add_motion(MotionSample(t, 5 + t / 100, heading=0.3 * fix if given else None))
        if t >= 2:
            assert states(braking.motion(t))[-1].action is Action.SLOWING
            assert states(turning.motion(t))[-1].action is Action.TURN_LEFT


def test_one_step_of_a_coarse_speedometer_is_not_braking():
    buffer = WindowBuffer(SPEC)
    for t in np.arange(60) / 10:
        buffer.add_motion(MotionSample(t, (50 if t < 3 else 49) / 3.6))
        assert states(buffer.motion(t))[-1].action is Action.CRUISING
