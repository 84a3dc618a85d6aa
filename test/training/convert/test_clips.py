import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivecap_ros.drive.buffer import WindowBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import RawFrame, WindowSpec
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.dataset import Drive
from drivecap_ros.training.sampling import cut, frame_times
from tools import synthetic_adapt as synthetic


@pytest.fixture
def folder(download, convert, bags):
    download.add("a", [(0, 4), (3, 3), (2, 9)], fixes=[(second, 10 * second) for second in range(7)])
    convert(download.folder)
    return bags


@pytest.fixture
def openings(monkeypatch):
    calls, opened = [], Drive.opened
    monkeypatch.setattr(Drive, "opened", lambda drive: calls.append(drive) or opened(drive))
    return calls


def assert_same(clips, others):
    for clip, other in zip(clips, others, strict=True):
        np.testing.assert_equal(vars(clip), vars(other))


@pytest.mark.parametrize("case", synthetic.golden("preprocess")["segment_cuts"])
def test_segments_are_cut_as_the_authors_do(case):
    span = cut(case["start"], case["end"], case["video_seconds"])
    if case["duration"].startswith("-"):  # they ask FFmpeg for a negative length
        assert span is None
    else:
        seek, seconds = (int(case[key][-2:]) for key in ("seek", "duration"))
        assert span == (seek, seek + seconds)


@given(st.floats(0, 50), st.floats(0, 50), st.floats(4, 45))
def test_a_cut_is_inside_its_video_and_long_enough(start, end, duration):
    if span := cut(start, end, duration):
        assert 0 <= span[0] <= span[1] - 2 + 1e-9 and span[1] <= duration
    else:
        assert end < start or end > duration


def test_a_clip_is_the_window_that_the_live_buffer_makes(folder):
    clips = Clips(folder, "train", 8, cache=False)
    assert [label.cut for label in clips.segments] == [(0, 4), (2, 4), (2, 6)]
    np.testing.assert_allclose(clips[2].frames[:, -1, -1, 0] - 20, [20, 25, 31, 36, 43, 48, 54, 59], atol=1.5)
    times = frame_times((2, 6), 8)
    buffer = WindowBuffer(WindowSpec(tuple(times - 5.9), 224, 0, clip=True))
    with open_recording(folder / "a") as recording:
        for frame in (item for item in recording if isinstance(item, RawFrame)):
            buffer.add_frame(frame)
    np.testing.assert_array_equal(clips[2].frames, [frame.image for frame in buffer.window().frames])
    assert not (folder / ".cache").exists()


def test_the_cache_is_filled_once_in_one_pass_and_changes_nothing(folder, openings):
    copies = [pickle.loads(pickle.dumps(Clips(folder, "train", 8, 32))) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        cached = list(pool.map(lambda index: copies[index][index], range(3)))
    assert len(openings) == 1
    assert str(folder) not in Path("/proc/self/maps").read_text()
    assert_same(cached, Clips(folder, "train", 8, 32, cache=False))
    np.testing.assert_array_equal(copies[0].signals(2), cached[2].signals)


def test_a_stale_or_truncated_cache_is_not_used(folder, download, convert):
    clips = Clips(folder, "train", 4, 16)
    before, key = list(clips), clips.key(0)
    (file,) = (folder / ".cache").glob("*.clips")
    file.write_bytes(file.read_bytes()[:100])
    assert_same(clips, before)
    download.film(download.folder / "videos" / "a.mov", rate=5)
    convert(download.folder)
    clips = Clips(folder, "train", 4, 16)
    assert clips.key(0) != key and clips[0].frames[-1, -1, -1, 0] == pytest.approx(20 + 19, abs=1.5)


def test_a_cache_that_cannot_be_written_only_costs_time(folder, caplog):
    assert_same(
        Clips(folder, "train", 4, 16, folder / "a" / "a.db3" / "cache"), Clips(folder, "train", 4, 16)
    )
    assert "cannot cache frames" in caplog.text


def test_refusals(folder):
    with pytest.raises(DrivecapError, match="no split 'validation'"):
        Clips(folder, "validation", 8)
    with pytest.raises(DrivecapError, match="give the output of `drivecap convert`"):
        Clips(folder / "a", "train", 8)
