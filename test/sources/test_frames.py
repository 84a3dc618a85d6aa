from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import RawFrame, WindowSpec
from drivecap_ros.sources.inputs import is_input
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.windows import windows

NOON = 1714564800
TIMES = [0, 0.25, 0.5, 0.875, 1, 1.125, 1.5, 2, 2.25, 2.5, 10.5]
NUMBERED = [f"frame_{k}.png" for k in range(len(TIMES))]


def pictures(folder, names):
    """Picture k is a flat red of 10 k."""
    folder.mkdir(parents=True)
    for k, name in enumerate(names):
        cv2.imwrite(str(folder / name), np.full((16, 24, 3), (0, 0, 10 * k), np.uint8))
    return folder


def times_of(folder, **options):
    assert is_input(folder)
    with open_recording(folder, **options) as recording:
        frames = [item for item in recording if isinstance(item, RawFrame)]
    assert [frame.load()[0, 0].tolist() for frame in frames] == [[10 * k, 0, 0] for k in range(len(frames))]
    return pytest.approx([frame.t for frame in frames], abs=1e-5)


def dated(t, pattern):
    return datetime.fromtimestamp(NOON + t, timezone.utc).strftime(pattern)


def test_numbered_frames_need_a_stated_rate(tmp_path):
    folder = pictures(tmp_path / "drive", [*NUMBERED, "cover.png", "._frame_1.png"])
    with pytest.raises(DrivecapError, match="drive: its frames have no times; give --frame-rate"):
        times_of(folder)
    assert times_of(folder, frame_rate=4) == [k / 4 for k in range(len(TIMES))]
    for rate in 0, -1, 5000, np.nan:
        with pytest.raises(DrivecapError, match="frame rate must be"):
            times_of(folder, frame_rate=rate)


def test_a_missing_number_is_a_gap(tmp_path):
    folder = pictures(tmp_path / "drive", [f"cam0_{k:04}.png" for k in (10, 20, 30, 60, 70)])
    assert times_of(folder, frame_rate=2) == [0, 0.5, 1, 2.5, 3]


@pytest.mark.parametrize(
    "name",
    [
        lambda t: f"{t:.3f}",
        lambda t: f"{NOON + float(t)}",
        lambda t: f"left_{round((NOON + t) * 1000)}",
        lambda t: f"{round((NOON + t) * 1000) * 10**6}",
        lambda t: f"{NOON + int(t)}_{round(t % 1 * 1e9):09}",
        lambda t: dated(t, "IMG_%Y%m%d_%H%M%S_%f")[:-3],
        lambda t: dated(t, "%Y-%m-%dT%H-%M-%S.%f"),
    ],
)
def test_names_that_are_time_stamps(tmp_path, name):
    assert times_of(pictures(tmp_path / "drive", [f"{name(t)}.png" for t in TIMES])) == TIMES


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("timestamps.txt", "", lambda t: dated(t, "%Y-%m-%d %H:%M:%S.%f000")),
        ("times.txt", "", lambda t: f"{t:e}"),
        ("data/timestamps.txt", "# Unix time\n", lambda t: NOON + t),
        ("data/times.txt", "time_ms\n", lambda t: t * 1000),
        ("data/timestamps.csv", "frame;timestamp\n", lambda t: f"x;{t}".replace(".", ",")),
    ],
)
def test_a_file_of_time_stamps(tmp_path, name, header, line):
    folder = pictures(tmp_path / "image_02" / "data", NUMBERED)
    (folder.parent / name).write_text(header + "".join(f"{line(t)}\n" for t in TIMES))
    assert times_of(folder.parent if name == "timestamps.txt" else folder) == TIMES


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("0\n1\n", "2 times for 3 pictures"),
        ("0\n2\n1\n", "line 3: '1'"),
        ("0\n100\n200\n", "may not be seconds"),
    ],
)
def test_time_stamps_that_do_not_fit(tmp_path, times, cause):
    folder = pictures(tmp_path / "drive", NUMBERED[:3])
    (folder / "times.txt").write_text(times)
    with pytest.raises(DrivecapError, match=f"times.txt: .*{cause}"):
        times_of(folder)


def test_two_cameras_are_not_shuffled_together(tmp_path):
    folder = pictures(tmp_path / "drive", ["left_0.png", "left_1.png", "right_0.png", "right_1.png"])
    with pytest.raises(DrivecapError, match="several series"):
        times_of(folder, frame_rate=1)


def test_table_beside_is_matched_by_the_clock_and_a_bad_picture_is_counted(tmp_path, caplog):
    folder = pictures(tmp_path / "drive.v2", [f"{NOON + k}.png" for k in range(4)])
    (folder / f"{NOON + 2}.png").write_bytes(b"\x89PNG")
    rows = "".join(f"{NOON + t},{10 + t}\n" for t in range(-5, 9))
    (tmp_path / "drive.v2.csv").write_text(f"time,speed_mps\n{rows}")
    with open_recording(folder) as recording:
        found = [(w.t, w.motion.speed[-1]) for w in windows(recording, WindowSpec((0,), 32, 5), 1)]
    assert found == [(1, 11), (3, 13)]
    assert "dropped 1 faulty frames" in caplog.text


def test_frame_size_is_limited(tmp_path):
    for name in NUMBERED[:2]:
        cv2.imwrite(str(tmp_path / name), np.zeros((16, 8200), np.uint8))
    with pytest.raises(DrivecapError, match="8200x16"):
        times_of(tmp_path, frame_rate=1)


@given(st.lists(st.integers(0, 20_000), min_size=2, max_size=4, unique=True).map(sorted), st.integers(0, 2))
def test_any_unix_times_in_names(tmp_path_factory, steps, resolution):
    names = [f"{(NOON * 100 + step) * 10 * 1000**resolution}.png" for step in steps]
    if np.median(np.diff(steps)) < 10_000:
        folder = pictures(tmp_path_factory.mktemp("frames") / "drive", names)
        assert times_of(folder) == [(step - steps[0]) / 100 for step in steps]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["1.jpg", "2.JPG", "notes.txt"], True),
        (["metadata.yaml", "a.mcap"], True),
        (["run_0.db3", "run_1.db3"], True),
        (["photo.jpg"], False),
        (["logo.png", "map.png"], False),
        (["1.jpg", "2.jpg", "drive.MOV"], False),
        (["1.jpg", "2.jpg", "more/drive.mp4"], False),
        (["monday_0.mcap", "tuesday_0.mcap"], False),
        (["run_0.mcap", "drive.mp4"], False),
        (["metadata.yaml", "drive.mp4"], False),
    ],
)
def test_which_folders_are_one_input(tmp_path, names, expected):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert is_input(tmp_path) == expected
