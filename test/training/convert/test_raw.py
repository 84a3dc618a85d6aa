import json
import shutil
from collections import Counter

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.convert.raw import read_labels, read_log
from drivecap_ros.training.convert.splits import read_lists


def messages(bag, topic):
    """Read with nothing but the definitions in the bag."""
    with AnyReader([bag]) as reader:
        return [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages() if c.topic == topic]


def replayed(bag, kind):
    with open_recording(bag) as recording:
        return [item for item in recording if isinstance(item, kind)]


@pytest.fixture(scope="module")
def published(data):
    return [json.loads(line) for line in (data / "bddx" / "segments.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("listed", [True, False])
def test_the_real_table_is_numbered_and_split_as_adapt_does(data, published, listed):
    splits = read_lists(list((data / "bddx").iterdir()) if listed else [], numbered=True)
    labels = read_labels(data / "bddx" / "BDD-X-Annotations_v1.csv", splits)
    assert Counter(label.split for label in labels) == {"train": 21143, "val": 2519, "test": 2859}
    keys = "index", "video", "split", "start", "end", "action", "justification"
    ours = [(each.number, each.video, each.split, *vars(each.annotation).values()) for each in labels]
    assert ours == [tuple(row[key] for key in keys) for row in published]
    assert len({label.video for label in labels if label.label_set == 2}) == 999


def test_the_real_logs_give_the_published_signals(data, published, download, convert, bags):
    logs = {path.stem: path for path in (data / "bddx" / "info").iterdir()}
    rows = [row for row in published if row["video"] in logs and "signals" in row]
    for name in {row["video"] for row in rows}:
        info = json.loads(logs[name].read_text())
        spans = [(row["start"], row["end"]) for row in rows if row["video"] == name]
        download.add(name, spans, seconds=(info["endTime"] - info["startTime"]) // 1000, rate=1)
        shutil.copyfile(logs[name], download.folder / "info" / logs[name].name)
    convert(download.folder)
    clips = Clips(bags, "train", 32)
    assert len(clips) == len(rows) == 6
    for index, label in enumerate(clips.segments):
        (row,) = (
            row for row in rows if (row["video"], row["start"]) == (label.video, label.annotation.start)
        )
        expected = np.transpose([row["signals"]["course"], row["signals"]["speed"]])
        np.testing.assert_allclose(clips.signals(index)[:25:4], expected, atol=0.1)


def test_a_bag_holds_upright_frames_odometry_and_both_sets_of_annotations(download, convert, bags):
    download.add("a", [(0, 3), (4, 6, "The car turns, slowly", "to park.")], rate=30, rotated=True)
    download.label("a", [(1, 5)])
    convert(download.folder)
    frames = replayed(bags / "a", RawFrame)
    np.testing.assert_allclose([frame.t for frame in frames], np.arange(90) / 15, atol=1e-5)
    image = frames[10].load()
    assert image.shape == (64, 96, 3)
    np.testing.assert_allclose(
        [image[4, 4], image[4, -4], image[-4, 4]], [[220, 20, 20], *[[40] * 3] * 2], atol=6
    )
    assert [(s.t, s.speed, s.heading) for s in replayed(bags / "a", MotionSample)] == [
        (t, 5, 0) for t in range(7)
    ]
    assert messages(bags / "a", "/odom")[-1].pose.pose.position.x == 30
    said = messages(bags / "a", "/drivecap/annotation")
    assert [(m.number, m.label_set, m.start, m.end) for m in said] == [
        (0, 1, 0, 3),
        (2, 2, 1, 5),
        (1, 1, 4, 6),
    ]
    assert (said[2].version, said[2].split, said[2].narration) == (1, "train", "The car turns, slowly")


@pytest.mark.parametrize("step", [12, -12])
def test_a_heading_that_crosses_north_is_one_smooth_turn(download, convert, bags, step):
    download.add("a", [(0, 6)], fixes=[(5, step * (second - 2.5) % 360) for second in range(7)])
    convert(download.folder)
    np.testing.assert_allclose(
        Clips(bags, "train", 32).signals(0)[:, 0], [0] + [step * 6 / 31] * 31, atol=1e-4
    )


def test_invalid_fixes_never_become_motion(download, convert, bags):
    fixes = [(5, 10), (5, 10), (-1, -1), (5, 10), (5, 10), (5, -1), (5, 10), (None, float("nan")), (9e9, 10)]
    download.add("a", [(0, 8)], fixes=fixes, seconds=8)
    download.add("b", [(0, 6)], fixes=[(-1, -1)] * 7)
    assert "1 converted with no valid speed\n    b\n" in convert(download.folder)
    samples = replayed(bags / "a", MotionSample)
    assert [(s.t, s.speed) for s in samples] == [(t, 5) for t in (0, 1, 3, 4, 5, 6)]
    assert [s.t for s in samples if s.heading is None] == [5]
    clips, t = Clips(bags, "train", 32, 16), np.linspace(0, 8, 32)
    course, speed = clips[0].signals.T
    np.testing.assert_array_equal(speed, np.where((t > 1) & (t < 3) | (t > 7), np.nan, 5))
    assert np.isnan(course[(t > 4) & (t < 6)]).all() and np.nanmax(np.abs(course)) < 1e-4
    assert np.isnan(clips[1].signals).all()


def test_a_log_that_starts_late_is_aligned_by_the_clock(tmp_path):
    locations = [{"timestamp": 1000 * second, "speed": 1, "course": 0} for second in range(120, 140)]
    (path := tmp_path / "a.json").write_text(json.dumps({"startTime": 100_500, "locations": locations}))
    assert read_log(path, 40)[0].t == 19.5
    assert read_log(path, 20)[0].t == 0


def test_faults_are_counted_and_the_rest_goes_on(download, convert, bags):
    download.add("good", [(0, 3), (5, 2), (9, 12)])
    download.add("no-log", [(0, 3)], "val", fixes=None)
    download.add("bad-log", [(0, 3)], "test")
    download.add("cut-off", [(0, 3)])
    download.label("absent", [(0, 3)])
    (download.folder / "info" / "bad-log.json").write_text('{"locations": [')
    video = download.folder / "videos" / "cut-off.mov"
    video.write_bytes(video.read_bytes()[:-500])
    printed = convert(download.folder)
    for line in (
        "3 converted, 0 unchanged, 2 skipped\nsegments: 1 train, 1 val, 1 test",
        "1 skipped: no video file\n    absent",
        f"1 skipped: unreadable\n    {video}: the video is truncated",
        "1 converted with no info file\n    no-log",
        "1 converted with a damaged info file\n    bad-log",
        "2 left out of the segments: reversed, or without frames\n    good_00001\n    good_00002",
    ):
        assert line in printed
    assert sorted(bag.name for bag in bags.glob("[!.]*")) == ["bad-log", "good", "no-log"]
    assert len(messages(bags / "good", "/drivecap/annotation")) == 3


def test_files_may_lie_anywhere(download, convert, bags):
    download.add("a", [(0, 3)], "val")
    (deep := download.folder / "bdd100k" / "100k").mkdir(parents=True)
    for name in ("videos", "info"):
        (download.folder / name).rename(deep / name)
    (download.folder / "labels").mkdir()
    (download.folder / "labels" / "a.json").write_text("{}")
    (deep / "loop").symlink_to(download.folder)
    convert(download.folder)
    assert Clips(bags, "val", 2).signals(0).tolist() == [[0, 5], [0, 5]]


def test_a_video_in_two_splits_is_refused(download, convert):
    download.add("a", [(0, 3)])
    download.label("a", [(0, 3)], "test")
    assert "keep it in one split" in convert(download.folder, status=1)
