import math
import shutil
from collections import Counter

import numpy as np
import pytest

from drivecap_ros.captioning.grounded_captioner import SPEC
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.types import MotionSample
from drivecap_ros.sources.messages import motion_converter
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.windows import windows
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.convert.odometry import ODOMETRY, Odometer
from drivecap_ros.training.convert.splits import split_by_name

CAPTIONS = "start,end,narration,reasoning\n0.5,3.25,the car turns,to park\n4,6,the car stops,\n"


@pytest.fixture
def own(tmp_path, download):
    folder = tmp_path / "own"
    (folder / "monday").mkdir(parents=True)
    download.film(folder / "monday" / "one.mp4")
    rows = "".join(f"{t / 10},{4 + t / 10},{(350 + t) % 360}\n" for t in range(61))
    (folder / "monday" / "one.csv").write_text(f"t,speed_mps,course_deg\n{rows}")
    (folder / "monday" / "one.captions.csv").write_text(CAPTIONS)
    (folder / "train.txt").write_text("monday/one\n")
    return folder


def actions(path):
    with open_recording(path) as recording:
        return [kinematics.states(window.motion)[-1].action for window in windows(recording, SPEC, 1)]


def test_a_video_with_tables(own, download, convert, bags):
    download.film(own / "unlisted.mp4")
    (own / "unlisted_captions.csv").write_text(CAPTIONS)
    assert "1 skipped: in no split list\n    unlisted" in convert(own)
    first, second = Clips(bags, "train", 2, 16)
    assert (first.id, first.narration, second.reasoning) == ("monday-one_00000", "the car turns", "")
    np.testing.assert_allclose(first.signals, [[0, 4.5], [27.5, 7.25]], atol=1e-4)
    assert actions(bags / "monday-one") == actions(own / "monday" / "one.mp4")


@pytest.mark.parametrize("signals", ["one.CSV", "one.Csv", "one_SIGNALS.CSV"])
def test_tables_may_end_in_upper_case(own, convert, bags, signals):
    (own / "monday" / "one.captions.csv").rename(own / "monday" / "one.CAPTIONS.CSV")
    (own / "monday" / "one.csv").rename(own / "monday" / signals)
    assert "1 converted, 0 unchanged, 0 skipped" in convert(own)
    assert Clips(bags, "train", 2, 16).signals(0)[:, 1] == pytest.approx([4.5, 7.25])


def test_a_bag_with_a_caption_table(own, convert, bags, tmp_path):
    convert(own)
    expected = Clips(bags, "train", 8, 16)[0]
    (folder := tmp_path / "recorded").mkdir()
    (bags / "monday-one" / "monday-one.db3").rename(folder / "two.db3")
    (folder / "two.captions.csv").write_text(CAPTIONS)
    (folder / "val.txt").write_text("two\n")
    convert(folder)
    clip = Clips(bags, "val", 8, 16)[0]
    np.testing.assert_allclose(clip.signals, expected.signals, atol=1e-4)
    np.testing.assert_allclose(clip.frames, expected.frames, atol=15)


def test_a_faulty_table_is_named(own, convert):
    (own / "monday" / "one.captions.csv").write_text("start,end,narration\n5,2,the car stops\n")
    assert "one.captions.csv: " in convert(own, status=1)


def test_without_lists_the_name_decides_the_split(own, convert, bags):
    (own / "train.txt").unlink()
    convert(own)
    assert len(Clips(bags, split_by_name("monday-one"), 2)) == 2
    shares = Counter(split_by_name(f"drive_{number}") for number in range(2000))
    assert dict(shares) == pytest.approx({"train": 1600, "val": 200, "test": 200}, abs=40)


def test_a_gyro_apart_from_the_speed_becomes_a_heading():
    odometer, read, samples = Odometer(), motion_converter(ODOMETRY[1]), []
    for step in range(1001):
        assert odometer.message(MotionSample(step / 100, yaw_rate=0.5)) is None
        if step % 10 == 0:
            samples.append(read(odometer.message(MotionSample(step / 100, -2.0)), step / 100))
    assert {(sample.speed, sample.yaw_rate) for sample in samples} == {(-2, 0.5)}
    assert samples[-1].heading == pytest.approx(5 - math.tau)


def test_names_may_have_dots_spaces_and_signs(tmp_path, download, convert, bags):
    name = "Köln 2.1 #3 [50%25]?"
    (folder := tmp_path / "own").mkdir()
    download.film(folder / f"{name}.MP4", seconds=5)
    (folder / f"{name}.captions.csv").write_text(CAPTIONS)
    (folder / "train.txt").write_text(f"{name}.MP4\n", "utf-8")
    assert "1 converted with no valid speed" in convert(folder)
    assert Clips(bags, "train", 2, 16)[0].id == "Köln 2.1 _3 [50_25]__00000"
    assert "1 unchanged" in convert(folder)


def test_a_name_that_is_too_long_and_a_table_without_a_video_are_counted(own, convert):
    (own / "train.txt").unlink()
    shutil.copy(own / "monday" / "one.mp4", own / f"{'x' * 240}.mp4")
    for name in "x" * 240, "lost":
        (own / f"{name}.captions.csv").write_text(CAPTIONS)
    told = convert(own)
    assert "1 converted, 0 unchanged, 2 skipped" in told and "1 skipped: the bag's path would be too" in told
    assert f"a caption table that no recording uses\n    {own / 'lost.captions.csv'}" in told


def test_a_bag_that_another_source_replaces_is_named(own, download, convert, tmp_path):
    shutil.copytree(own / "monday", tmp_path / "tuesday")
    download.film(tmp_path / "tuesday" / "one.mp4", seconds=7)
    assert "in place of" not in convert(own / "monday")
    assert "1 converted in place of an earlier bag of that name\n    one" in convert(tmp_path / "tuesday")


def test_one_recording_in_two_splits_is_warned_of(own, convert, bags):
    assert "different splits" not in convert(own)
    (own / "monday" / "test.txt").write_text("one\n")
    assert f"{bags / 'monday-one'} and {bags / 'one'} are in different splits" in convert(own / "monday")
