"""Resuming, and leaving alone what is not ours."""

import json
import os
import signal
import sqlite3
import subprocess
import sys

import pytest
from filelock import FileLock

from drivecap_ros.cli.main import main
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.convert import drive_bag

KILLED_IN_THE_SECOND_BAG = """
import os, signal, sys
from drivecap_ros.cli.main import main
from drivecap_ros.training.convert import drive_bag
make, calls = drive_bag.camera_message, iter(range(90))
def counted(*args):
    return os.kill(os.getpid(), signal.SIGKILL) if next(calls, None) is None else make(*args)
drive_bag.camera_message = counted
main(["convert", *sys.argv[1:], "--workers", "1"])
"""


@pytest.fixture
def three(download):
    for name, split in zip("abc", ("train", "train", "val"), strict=True):
        download.add(name, [(0, 3)], split)
    return download.folder


def test_a_killed_run_loses_and_repeats_nothing(three, convert, bags, stamps, caplog):
    source = stamps(three)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_IN_THE_SECOND_BAG, three, bags], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL
    assert len(Clips(bags, "train", 2)) == 1 and "has not finished" in caplog.text
    first = stamps(bags / "a")
    assert "2 converted, 1 unchanged, 0 skipped" in convert(three)
    assert stamps(bags / "a") == first and stamps(three) == source
    assert sorted(path.name for path in bags.iterdir() if path.is_dir()) == ["a", "b", "c"]


def test_only_what_has_changed_is_redone(three, download, convert, bags):
    convert(three)
    (bags / "a" / "mine.txt").write_text("keep")
    download.film(three / "videos" / "a.mov", seconds=4)
    assert "1 converted, 2 unchanged" in convert(three)
    assert (bags / "a" / "mine.txt").read_text() == "keep"
    download.label("c", [(3, 6)], "val")
    assert "1 converted, 2 unchanged, 0 skipped\nsegments: 2 train, 2 val" in convert(three)
    os.truncate(bags / "a" / "a.db3", 5000)
    (bags / "b" / "drivecap.json").write_text("{")
    assert "2 converted, 1 unchanged" in convert(three)
    assert "0 converted, 3 unchanged" in convert(three.rename(three.with_name("moved")))
    assert "3 converted" in convert(three.with_name("moved"), "--long-side", "48")


def test_foreign_folders_and_earlier_bags_stay(three, convert, bags):
    (bags / "a").mkdir(parents=True)
    (bags / "a" / "a.db3").write_text("mine")
    assert "1 skipped: something else has the bag's name" in convert(three)
    assert (bags / "a" / "a.db3").read_text() == "mine"
    (three / "videos" / "b.mov").write_text("no longer a video")
    assert "1 kept from earlier runs, and training will read them\n    b" in convert(three)
    assert Clips(bags, "train", 2, 16)[0].id == "b_00001"


def test_a_full_disk_ends_the_run_and_keeps_the_old_bags(three, convert, bags, stamps, monkeypatch):
    def full(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    convert(three)
    before = stamps(bags / "a")
    monkeypatch.setattr(drive_bag, "write_records", full)
    assert f"cannot write {bags}: database or disk is full" in convert(three, "--rate", "5", status=1)
    assert stamps(bags / "a") == before


def test_a_newer_format_is_neither_read_nor_replaced(three, convert, bags):
    convert(three)
    note = bags / "a" / "drivecap.json"
    note.write_text(json.dumps(json.loads(note.read_text()) | {"version": 2}))
    assert "needs a newer drivecap" in convert(three, status=1)
    with pytest.raises(DrivecapError, match="needs a newer drivecap"):
        Clips(bags, "train", 2)


def test_refusals(three, convert, bags, tmp_path):
    assert "not a folder" in convert(tmp_path / "absent", status=1)
    assert "found no BDD-X annotation table" in convert(three / "info", status=1)
    assert "3 skipped: no caption table" in convert(three / "videos", status=1)
    assert not bags.exists()
    assert main(["convert", str(three), f"{bags}#2"]) == 1 and not bags.exists()
    bags.mkdir()
    assert "is the source" in convert(bags, status=1)
    with FileLock(bags / ".drivecap-converting.lock"):
        assert "another `drivecap convert`" in convert(three, status=1)
