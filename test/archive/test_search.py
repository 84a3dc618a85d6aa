import json
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import av
import pytest
from rosbags.highlevel import AnyReader

from drivecap_ros.archive import index, search
from drivecap_ros.archive.cutting import cut_hits
from drivecap_ros.archive.dataset import Dataset
from drivecap_ros.archive.options import Options
from drivecap_ros.archive.search import Archive
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Action, Caption, Control, Evidence, Kind
from drivecap_ros.outputs.files import write_table
from drivecap_ros.outputs.spans import spans_of
from drivecap_ros.runtime.cache import cached

DRIVE = """\
cruising     12 the car drives forward|because the road is clear|clear_road
slowing       8 the car slows down|because the light is red|red_light
stopped       0 the car is stopped|because the light is red|red_light
accelerating  3 the car accelerates|because the light turns green|green_light
turn_left     5 the car turns left||
slowing       4 the car slows down|for a pedestrian|pedestrian
slowing       2 the car slows to a stop|because a pedestrian is crossing|pedestrian
stopped       0 the car is stopped|for a pedestrian|pedestrian
turn_right    5 the car turns right||
slowing       9 the car brakes|for a pedestrian|pedestrian"""
SECONDS = 3
RESULTS = "it's [a] x=1*.parquet"  # DuckDB would read this as a pattern and a partition
_encoder = cache(search.SentenceEncoder)


def captions():
    for number, line in enumerate(DRIVE.splitlines()):
        action, speed, text = line.split(maxsplit=2)
        narration, reasoning, kind = text.split("|")
        seen, control = (Evidence(Kind(kind), 0.9),) if kind else (), Control((0.5,), (float(speed),), ())
        for t in range(number * SECONDS, (number + 1) * SECONDS):
            yield Caption(t, Action(action), narration, reasoning, 0.8, seen, control, float(speed))


def store(path):
    Path(RESULTS).mkdir(exist_ok=True)
    with Dataset(Path(RESULTS), Options()).part(Path(path), "") as add:
        for span in spans_of(captions(), 1, 30):
            add(span)


@pytest.fixture(autouse=True)
def results(make_drive, monkeypatch, tmp_path):
    def cached_here(*arguments):
        with monkeypatch.context() as patch:  # the encoder stays in the usual cache
            patch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
            return cached(*arguments)

    monkeypatch.setattr(search, "SentenceEncoder", _encoder)
    monkeypatch.setattr(index, "cached", cached_here)
    store(make_drive("disk/a.mp4", seconds=30))
    write_table(Path("out.jsonl"), ".jsonl", (("disk/a.mp4", caption) for caption in captions()))


def times(hits):
    return [(hit.start, hit.end) for hit in hits]


@pytest.mark.parametrize("name", [RESULTS, "out.jsonl"])
def test_opposites_are_told_apart_and_slices_are_joined(name):
    archive = Archive(name)
    hits = archive.search("where did we brake for a pedestrian?")
    assert sorted((hit.start, hit.min_speed, hit.max_speed) for hit in hits if hit.exact) == [
        (15, 2, 4),
        (27, 9, 9),
    ]
    assert [hit.exact for hit in hits] == sorted((hit.exact for hit in hits), reverse=True)
    expected = {"left turn": (12, 15), "turning right": (24, 27), "green light": (9, 12), "red light": (3, 9)}
    assert {query: times(archive.search(query, 1))[0] for query in expected} == expected
    assert len(archive.search("left turn")) == 1
    assert times(archive.search("an unobstructed street", 1)) == [(0, 3)]  # by the embedding alone


@pytest.mark.parametrize("name", [RESULTS, "out.jsonl"])
def test_filters(name):
    find = Archive(name).search
    assert times(find("pedestrian", actions=["stopped"], evidence=["pedestrian"])) == [(21, 24)]
    assert times(find("pedestrian", min_speed=3, max_speed=4.5, actions=["slowing"])) == [(15, 18)]
    assert find("'; DROP TABLE events; --", evidence=["cyclist"]) == []
    with pytest.raises(DrivecapError, match="choose from stopped, accelerating"):
        find("x", actions=["flying"])


def test_only_changed_parts_are_read_again(make_drive, monkeypatch):
    Archive(RESULTS)
    (first,) = Path(RESULTS).iterdir()
    store(make_drive("b.mp4"))
    read, opened_part = [], index.opened_part
    monkeypatch.setattr(index, "opened_part", lambda file: read.append(file) or opened_part(file))
    assert {hit.source for hit in Archive(RESULTS).search("left turn", 2)} == {"disk/a.mp4", "b.mp4"}
    first.unlink()
    assert {hit.source for hit in Archive(RESULTS).search("left turn", 99)} == {"b.mp4"}
    assert len(read) == 1


def test_the_command_from_another_folder(drivecap, monkeypatch, tmp_path):
    line = "disk/a.mp4  0:12.0-0:15.0  the car turns left  [18 km/h]\n"
    assert drivecap("search", "left turn", RESULTS, "-n", 1) == (0, line, "")
    status, printed, told = drivecap("search", "a cyclist", RESULTS, "--min-kmh", 40)
    assert (status, printed.count("\n"), "~ the car drives" in printed, "the nearest" in told) == (
        0,
        1,
        True,
        True,
    )

    monkeypatch.chdir(tmp_path.parent)
    for name in RESULTS, "out.jsonl":
        status, printed, _ = drivecap(
            "search", "left turn", tmp_path / name, "-n1", "--json", "--cut", tmp_path / "cut"
        )
        assert (status, json.loads(printed)["path"]) == (0, str(tmp_path / "disk/a.mp4"))
    with av.open(tmp_path / "cut/01-a-12s.mp4") as clip:
        greys = [int(frame.to_ndarray(format="rgb24")[0, 0, 1]) for frame in clip.decode(video=0)]
    assert (len(greys), greys[0], greys[-1]) == (71, pytest.approx(140, abs=4), pytest.approx(210, abs=4))


def test_a_hit_as_a_bag(demo_bag):
    shutil.rmtree(RESULTS)
    store(demo_bag)
    store("disk/a.mp4")
    paths = cut_hits(Archive(RESULTS).search("left turn", 2), "cut", ".mcap", margin=1)
    for path in paths:
        with AnyReader([path]) as bag:
            counts = {topic: info.msgcount for topic, info in bag.topics.items()}
            assert bag.duration * 1e-9 == pytest.approx(5, abs=0.11)
        assert (counts["/camera/image/compressed"], counts["/drivecap/caption"], len(counts)) == (51, 1, 3)
    assert len(paths) == 2


def test_cutting_spares_foreign_files_and_changed_recordings(make_drive, caplog):
    hits = Archive(RESULTS).search("left turn", 1)
    foreign = make_drive("cut/01-a-12s.mp4").read_bytes()
    for cause in "drivecap did not write it", "has changed":
        with pytest.raises(DrivecapError, match="1 of 1 hits"):
            cut_hits(hits, "cut")
        assert cause in caplog.messages[-1]
        make_drive("disk/a.mp4")
    assert Path("cut/01-a-12s.mp4").read_bytes() == foreign


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "no such file"),
        ("disk", "not a .parquet or"),
        ("bad.jsonl", "line 2"),
        ("bad.parquet", "damaged"),
    ],
)
def test_other_files_are_one_line(drivecap, name, cause):
    for bad in "bad.jsonl", "bad.parquet":
        Path(bad).write_text("\n[1]\n")
    status, _, told = drivecap("search", "x", name)
    assert (status, cause in told, told.count("\n")) == (1, True, 1)


def test_no_folder_for_cuts_is_made_inside_a_recording(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    hits = [replace(hit, path=frames) for hit in Archive(RESULTS).search("left turn", 1)]
    with pytest.raises(DrivecapError, match="inside the input"):
        cut_hits(hits, "frames/cut")
    assert not any(frames.iterdir())


def test_any_limit_will_do_and_a_query_that_is_not_understood_says_so(caplog):
    archive = Archive(RESULTS)
    assert times(archive.search("left turn", 10**20)) == times(archive.search("left turn"))
    assert not caplog.messages
    assert archive.search("a dog")
    assert "may be unrelated" in caplog.text


def test_an_empty_table_has_no_hits():
    Path("empty.jsonl").touch()
    assert Archive("empty.jsonl").search("stopped") == []


def test_a_warm_search_imports_no_torch(start, monkeypatch):
    Archive(RESULTS)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    process = start("search", "left turn", RESULTS)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.read().decode().splitlines()}
    assert process.wait() == 0
    assert imported & {"duckdb", "torch", "transformers"} == {"duckdb"}
