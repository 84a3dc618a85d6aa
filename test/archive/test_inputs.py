from pathlib import Path

import pytest

from drivecap_ros.archive.inputs import find_inputs

FILES = """disk/b.MP4 disk/b.csv disk/notes.txt disk/._b.MP4 disk/.hidden/c.mp4 disk/day[1]/a.mov disk/old.bag
disk/bag/metadata.yaml disk/bag/bag_0.db3 disk/bag/bag_1.db3 disk/frames/1.png disk/frames/2.png
disk/results.parquet/events-0.parquet disk/results.jsonl"""
FOUND = ["disk/b.MP4", "disk/bag", "disk/day[1]/a.mov", "disk/frames", "disk/old.bag"]


@pytest.fixture(autouse=True)
def disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, FILES.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Path("disk/loop").symlink_to(tmp_path / "disk")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("disk", FOUND),
        ("disk/old.bag disk disk/loop", [FOUND[-1], *FOUND[:-1]]),
        ("disk/b*", FOUND[:2]),
        ("disk/*/*.db3", ["disk/bag"]),
        ("disk/day[1]", [FOUND[2]]),
        ("disk/bag", ["disk/bag"]),
        ("absent.mp4 disk/notes.txt", ["absent.mp4", "disk/notes.txt"]),
    ],
)
def test_each_recording_is_found_once(arguments, expected):
    inputs = find_inputs(list(map(Path, arguments.split())))
    assert (list(map(str, inputs.paths)), inputs.faults) == (expected, [])


def test_a_pattern_may_start_at_home_and_means_whole_recordings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = "crash/run_0.db3 crash/run_1.db3 kitti/timestamps.txt kitti/data/0.png kitti/data/1.png"
    for path in (Path("card", name) for name in files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert find_inputs([Path("~/card/**")]).paths == [tmp_path / "card/crash", tmp_path / "card/kitti"]


def test_a_pattern_without_recordings_is_a_fault():
    inputs = find_inputs([Path("disk/*.txt"), Path("disk/bag")])
    assert inputs.faults == ["disk/*.txt: no video, bag or folder of frames is there"]
    assert inputs.is_batch
