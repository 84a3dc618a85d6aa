from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame, WindowSpec
from drivecap_ros.sources.recording import Recording, open_recording
from drivecap_ros.sources.windows import windows

SPEC = WindowSpec((-0.7, -0.2, 0.0), 64, 3.0)


def recording(times, skipping=False, faulty=(), loads=None):
    """Frames at these times, and a speed that equals the time."""

    def frame(t):
        def load():
            if t in faulty:
                raise DrivecapError("short buffer")
            if loads is not None:
                loads.append(t)
            return np.zeros((16, 16, 3), np.uint8)

        return RawFrame(t, load)

    def stream(select):
        kept = np.array(times)[select(np.array(times))] if skipping else times
        return [frame(float(t)) for t in kept]

    speeds = [MotionSample(k / 10, k / 10) for k in range(int(times[-1] * 10) + 200)]
    return Recording(Path("drive"), times[-1], stream, speeds)


def ends(times, rate=2.0):
    return [window.t for window in windows(recording(times), SPEC, rate)]


def test_windows_end_on_the_grid():
    assert ends(np.arange(70) / 29.97) == [0.5, 1.0, 1.5, 2.0]
    assert ends(np.arange(11) / 10, rate=5) == [0.2, 0.4, 0.6, 0.8, 1.0]


def test_short_input_gets_one_window():
    assert ends([0, 0.1, 0.2]) == [0.2]
    assert ends([0]) == [0]


def test_gap_in_the_camera_repeats_nothing_and_keeps_its_motion():
    found = list(windows(recording([0, 0.4, 0.9, 1.1, 30.2, 30.5]), SPEC, 2))
    assert [window.t for window in found] == [0.5, 1.0, 1.5, 30.5]
    assert [window.motion.speed[-1] for window in found] == [0.5, 1.0, 1.5, 30.5]


def test_old_frame_is_not_passed_off_as_now():
    assert ends([0, 1, 2, 19.9, 20], rate=0.1) == [2, 20]


def test_only_frames_in_a_window_are_loaded_and_only_once():
    loads = []
    found = list(windows(recording(np.arange(91) / 30, loads=loads), SPEC, 2))
    assert sorted(loads) == sorted({frame.t for window in found for frame in window.frames})


def test_faulty_frames_are_dropped_and_counted(caplog):
    found = list(windows(recording([0, 0.4, 0.5, 1.0, 1.5], faulty=(0.5, 1.0)), SPEC, 2))
    assert [(window.t, window.frames[-1].t) for window in found] == [(0.5, 0.4), (1.5, 1.5)]
    assert "dropped 2 faulty frames; the first: short buffer" in caplog.text


@given(
    st.lists(st.sampled_from([1 / 30, 1001 / 30000, 0.01, 0.1, 0.25, 0.5, 3.0]), max_size=60),
    st.sampled_from([0.3, 1, 2, 3, 5, 60]),
)
def test_windows_are_causal_and_the_same_when_frames_are_skipped(steps, rate):
    times = np.cumsum([0, *steps])
    full, thinned = (list(windows(recording(times, skipping), SPEC, rate)) for skipping in (False, True))
    assert full
    assert [(w.t, [f.t for f in w.frames]) for w in full] == [(w.t, [f.t for f in w.frames]) for w in thinned]
    assert (np.diff([window.frames[-1].t for window in full]) > 0).all()
    assert all(max(w.frames[-1].t, w.motion.t[-1]) <= w.t + 1e-4 for w in full)


@pytest.mark.parametrize("rate", [0, -1, 1000, float("nan")])
def test_rate_is_limited(rate):
    with pytest.raises(DrivecapError, match="the rate must be"):
        ends([0, 1], rate)


def test_real_drive(data):
    with open_recording(data / "drives" / "kitti_raw_0011.mp4") as drive:
        found = list(windows(drive, SPEC, 2))
    assert [window.t for window in found] == [k / 2 for k in range(1, 19)]
    assert found[0].motion.speed[0] == 12.305
    assert found[0].frames[-1].image.shape == (19, 64, 3)
