import json
import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from drivecap_ros.archive import dataset
from drivecap_ros.archive.parts import in_use

OUTPUTS = "-o", "out.parquet", "-o", "out.jsonl", "-o", "out.csv"


def events(name="out.parquet"):
    columns = "source, start_s, end_s, action, mean_speed_mps"
    return duckdb.sql(f"SELECT {columns} FROM '{name}/*.parquet' ORDER BY ALL").fetchall()


def lines(name="out.jsonl"):
    return [(line["source"], line["t"]) for line in map(json.loads, Path(name).read_text().splitlines())]


@pytest.fixture
def disk(make_drive):
    return make_drive("disk/a.mp4"), make_drive("disk/day/b.mp4", speed=0)


def test_a_bad_file_costs_nothing_else_and_a_rerun_does_only_that(disk, drivecap):
    Path("disk/c.mp4").write_bytes(disk[0].read_bytes()[:-100])
    status, _, told = drivecap("caption", "disk", *OUTPUTS)
    assert status == 1
    assert "disk/c.mp4: the video is truncated" in told
    assert told.endswith("drivecap: 2 captioned, 0 finished before, 1 failed\n")
    assert events() == [("disk/a.mp4", 0, 1.2, "cruising", 10), ("disk/day/b.mp4", 0, 1.2, "stopped", 0)]

    shutil.copy(disk[0], "disk/c.mp4")
    assert drivecap("caption", "disk", *OUTPUTS) == (
        0,
        "",
        "drivecap: 1 captioned, 2 finished before, 0 failed\n",
    )
    assert lines() == [(f"disk/{name}.mp4", t) for name in ("a", "c", "day/b") for t in (0.5, 1)]
    assert len(Path("out.csv").read_text().splitlines()) == 7
    assert pq.read_table("out.parquet").num_rows == 3  # as pandas reads it


def test_a_change_of_file_signals_or_options_replaces_the_old_events(disk, drivecap, make_drive):
    def rerun(*options):
        return drivecap("caption", "disk", *OUTPUTS, *options)[2].split()[1]

    assert rerun() == "2"
    assert rerun("--frame-rate", "5", "--batch", "1") == "0"  # neither bears on a video's captions
    disk[0].with_suffix(".csv").write_text("t,speed_mps\n0,7\n0.5,7\n1,7\n")
    assert rerun() == "1"
    assert [event[4] for event in events()] == [7, 0]
    os.utime(disk[1], (0, 0))
    assert rerun() == "1"
    assert rerun("--rate", "1") == "2"
    assert (len(events()), [t for _, t in lines()]) == (2, [1, 1])
    shutil.copy(Path(__file__).parents[2] / "models/grounded/model.safetensors", "same.safetensors")
    assert rerun("--rate", "1", "--model", "same.safetensors") == "0"
    with open("same.safetensors", "ab") as model:
        model.write(b"other")
    assert rerun("--rate", "1", "--model", "same.safetensors") == "2"


def test_another_spelling_of_the_inputs_is_the_same_batch(disk, drivecap, monkeypatch):
    drivecap("caption", "disk", *OUTPUTS)
    monkeypatch.chdir("disk")
    status, _, told = drivecap("caption", "**/*.mp4", "-o", "../out.parquet", "-o", "../out.jsonl")
    assert (status, told) == (0, "drivecap: 0 captioned, 2 finished before, 0 failed\n")
    assert {source for source, _ in lines("../out.jsonl")} == {"a.mp4", "day/b.mp4"}


def test_a_disk_mounted_elsewhere_is_not_stored_twice(disk, drivecap):
    drivecap("caption", "disk", "-o", "out.parquet")
    disk[1].unlink()
    os.rename("disk", "moved")
    drivecap("caption", "moved", "-o", "out.parquet")
    assert [event[0] for event in events()] == ["disk/day/b.mp4", "moved/a.mp4"]


def test_an_input_that_went_bad_keeps_its_results(disk, drivecap):
    drivecap("caption", "disk", *OUTPUTS)
    before = events(), lines()
    disk[0].write_bytes(b"")
    assert drivecap("caption", "disk", *OUTPUTS)[0] == 1
    assert (events(), lines()) == before


def test_our_own_outputs_are_not_inputs(disk, drivecap):
    assert drivecap("caption", disk[0], "-o", "disk/overlay.mp4", "-o", "disk/copy.db3")[0] == 0
    told = drivecap("caption", "disk", "-o", "disk/out.parquet")[2]
    assert told == "drivecap: 2 captioned, 0 finished before, 0 failed, 2 left out as outputs of drivecap\n"


def test_a_video_and_its_own_overlay_are_one_input(make_drive, drivecap):
    assert drivecap("caption", make_drive("disk/b.mp4"), "-o", "disk/a.mp4")[0] == 0
    told = drivecap("caption", "disk", "-o", "out.srt", "--signals", "disk/b.csv")[2]
    assert told == "drivecap: 1 captioned, 0 finished before, 0 failed, 1 left out as outputs of drivecap\n"
    assert Path("out.srt").read_text().startswith("1\n00:00:00,000 --> 00:00:01,200\nthe car ")
    Path("disk/b.mp4").rename("b.mp4")
    assert "are outputs of drivecap" in drivecap("caption", "disk", "-o", "out.srt")[2]
    make_drive("disk/c.mp4"), make_drive("disk/d.mp4")
    assert "holds one input" in drivecap("caption", "disk", "-o", "out.srt")[2]


def test_the_timeline_names_each_input(disk, drivecap):
    printed = drivecap("caption", "disk")[1].splitlines()
    assert (printed[::2], len(printed)) == (["disk/a.mp4:", "disk/day/b.mp4:"], 4)


def test_events_span_row_groups(make_drive, drivecap, monkeypatch):
    make_drive("a.mp4", speed=6, seconds=6, acceleration=-2)
    drivecap("caption", "a.mp4", "-o", "whole.parquet")
    monkeypatch.setattr(dataset, "_GROUP_ROWS", 1)
    drivecap("caption", "a.mp4", "-o", "out.parquet")
    assert events() == events("whole.parquet")
    assert [event[3] for event in events()][-2:] == ["slowing", "stopped"]
    assert [event[1] for event in events()[1:]] == [event[2] for event in events()[:-1]]


def test_foreign_damaged_and_newer_files(disk, drivecap, monkeypatch):
    drivecap("caption", "disk", "-o", "out.parquet")
    Path("out.parquet/notes.txt").write_text("mine")
    next(Path("out.parquet").glob("*.parquet")).write_bytes(b"PAR1")
    assert drivecap("caption", "disk", "-o", "out.parquet")[2].startswith("drivecap: 1 captioned, 1 finished")
    assert (len(events()), Path("out.parquet/notes.txt").read_text()) == (2, "mine")

    pq.write_table(pa.table({"x": [1]}), "theirs.parquet")
    assert "it is a file" in drivecap("caption", "disk", "-o", "theirs.parquet")[2]
    Path("theirs.parquet").rename("out.parquet/theirs.parquet")
    assert "it holds other data" in drivecap("caption", "disk", "-o", "out.parquet")[2]
    Path("out.parquet/theirs.parquet").unlink()

    monkeypatch.setattr(dataset, "FORMAT_VERSION", 0)
    for command in ("caption", "disk", "-o"), ("search", "stopped"):
        assert "format 1, so it needs a newer drivecap" in drivecap(*command, "out.parquet")[2]


def test_two_runs_share_a_data_set_but_not_a_table(disk, drivecap):
    with ExitStack() as other_run:
        for name in "out.parquet", ".out.jsonl.resume":
            other_run.enter_context(in_use(Path(name)))
        (unfinished := Path("out.parquet/.drivecap-0.part")).touch()
        assert drivecap("caption", "disk", "-o", "out.parquet")[0] == 0
        assert unfinished.exists()
        assert "another run is writing it" in drivecap("caption", "disk", "-o", "out.jsonl")[2]


def test_a_killed_batch_loses_and_repeats_nothing(disk, make_drive, drivecap, start):
    make_drive("disk/b.mp4", seconds=40)
    drivecap("caption", "disk", "-o", "whole.parquet", "-o", "whole.jsonl")
    process = start("caption", "disk", *OUTPUTS)
    folder = Path("out.parquet")
    while process.poll() is None and not (any(folder.glob("*.parquet")) and any(folder.glob("*.part"))):
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -9
    assert not Path("out.jsonl").exists()

    assert drivecap("caption", "disk", *OUTPUTS)[2] == "drivecap: 2 captioned, 1 finished before, 0 failed\n"
    assert Path("out.jsonl").read_text() == Path("whole.jsonl").read_text()
    assert events() == events("whole.parquet")
    assert not list(Path().rglob("*.part"))
