import bz2
import contextlib
import shutil
import sqlite3
import struct
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import RawFrame
from drivecap_ros.sources.bag_files import open_reader
from drivecap_ros.sources.inputs import is_input
from drivecap_ros.sources.recording import open_recording

WALL = 1_700_000_000
COUNT = 60
KINDS = ["ros1", "sqlite3", "mcap"]


def drive(first=0):
    """Frame k is a flat grey of k, and the speed is one more than that."""
    rows = []
    for k in range(first, first + COUNT):
        t, pixels = WALL + k / 10, {"width": 64, "height": 80, "data": np.full(64 * 80, k, np.uint8)}
        rows.append(("/camera", "sensor_msgs/msg/Image", t, t, pixels))
        rows.append(("/odom", "nav_msgs/msg/Odometry", t, t, {"twist__twist__linear__x": 1 + k}))
    return rows


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def frames_read(path):
    """How many frames there are. All must be right, and no file may change."""
    before = contents(path.parent)
    assert is_input(path)
    with open_recording(path) as recording:
        items = list(recording)
    frames = [item for item in items if isinstance(item, RawFrame)]
    for k, frame in enumerate(frames):
        assert frame.t == pytest.approx(k / 10, abs=1e-5)
        assert (frame.load() == k).all()
    speeds = [item.speed for item in items if not isinstance(item, RawFrame)]
    assert speeds == [1 + k for k in range(len(speeds))]
    assert len(speeds) >= len(frames) - 1
    assert contents(path.parent) == before
    return len(frames)


def stored(bag):
    return bag if bag.is_file() else next(bag.glob("drive*"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_bag_gives_its_whole_messages_and_says_so(make_bag, caplog, kind):
    bag = make_bag(drive(), kind)
    file = stored(bag)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    assert 30 < frames_read(bag) == frames_read(file) < 45
    assert "is cut off or was never closed; reading the" in caplog.text


@pytest.mark.parametrize("kind", KINDS)
def test_a_bag_cut_anywhere_gives_right_frames_or_a_message(make_bag, kind):
    file = stored(make_bag(drive(), kind))
    whole = file.read_bytes()

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.integers(1, 999), st.booleans())
    def cut(thousandths, on_a_page):
        size = len(whole) * thousandths // 1000
        file.write_bytes(whole[: size - size % 4096 if on_a_page else size])
        with contextlib.suppress(DrivecapError) if thousandths < 200 else contextlib.nullcontext():
            assert frames_read(file) >= COUNT * (thousandths / 1000 - 0.2)

    cut()


@pytest.mark.parametrize("kind", ["sqlite3", "mcap"])
@pytest.mark.parametrize("metadata", [None, "", "rosbag2_bagfile_information: {vers"])
def test_split_bag_without_metadata_and_with_an_empty_last_file(make_bag, tmp_path, caplog, kind, metadata):
    folder = tmp_path / "run #1?"
    folder.mkdir()
    for number in range(2):
        file = stored(make_bag(drive(number * COUNT), kind))
        file.rename(folder / f"run_{number}{file.suffix}")
        shutil.rmtree(file.parent)
    (folder / f"run_2{file.suffix}").touch()
    if metadata is not None:
        (folder / "metadata.yaml").write_text(metadata)
    assert frames_read(folder) == 2 * COUNT
    assert "metadata.yaml" in caplog.text
    assert f"run_2{file.suffix} cannot be read" in caplog.text
    assert "cut off" not in caplog.text


def test_recordings_of_the_same_time_are_not_joined(make_bag):
    bag = make_bag(drive())
    (bag / "metadata.yaml").unlink()
    shutil.copy(stored(bag).rename(bag / "run_0.db3"), bag / "run_1.db3")
    with pytest.raises(DrivecapError, match="overlap in time"):
        frames_read(bag)


@pytest.mark.parametrize(("journal", "expected"), [("WAL", COUNT), ("DELETE", COUNT // 2)])
def test_sqlite_log_counts_as_far_as_it_was_committed(make_bag, tmp_path, journal, expected):
    bag = make_bag(drive())
    with contextlib.closing(sqlite3.connect(stored(bag))) as database:
        late = database.execute("SELECT * FROM messages WHERE id > ?", [COUNT]).fetchall()
        database.execute("DELETE FROM messages WHERE id > ?", [COUNT])
        database.commit()
        database.executescript(f"VACUUM; PRAGMA journal_mode={journal}; PRAGMA cache_size=5")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", late)
        if journal == "WAL":
            database.commit()
        killed = shutil.copytree(bag, tmp_path / "killed" / "drive")
    assert len(list(killed.glob("*.db3-*"))) > 0
    assert frames_read(killed) == expected


@pytest.mark.parametrize("compression", [b"none", b"bz2"])
def test_ros1_bag_that_was_still_being_written(make_bag, compression):
    """Its header points at no index, and its open chunk has no size yet."""
    bag = make_bag(drive(), "ros1")
    data = bytearray(bag.read_bytes())
    position = data.index(b"index_pos=") + 10
    data[position : position + 8] = bytes(8)
    chunk = data.index(b"compression=none")
    start = data.rindex(b"  ", 0, chunk) + 2
    (header_size,) = struct.unpack_from("<I", data, start)
    (size,) = struct.unpack_from("<I", data, start + 4 + header_size)
    records = data[start + 8 + header_size :][:size]
    fields = b"op=\x05", b"compression=" + compression, b"size=" + bytes(4)
    header = b"".join(struct.pack("<I", len(field)) + field for field in fields)
    tail = records + bytes(500) if compression == b"none" else bz2.compress(records)[:-5]
    active = bag.rename(bag.with_suffix(".bag.active"))
    active.write_bytes(data[:start] + struct.pack("<I", len(header)) + header + bytes(4) + tail)
    assert frames_read(active) == COUNT


def messages(path):
    with ExitStack() as stack:
        reader = open_reader(path, stack)
        return sorted((t, c.topic, bytes(data)) for c, t, data in reader.messages(reader.connections))


@pytest.mark.parametrize(
    "name",
    ["cmd_vel_twist", "services_v8_mcap", "split_v4_sqlite3", "tiny_images", "zstd_db3", "zstd_mcap"],
)
def test_real_bags_hold_the_same_without_metadata(data, tmp_path, name):
    bag = data / "bags" / name
    (tmp_path / name).mkdir()
    for file in bag.iterdir():
        if file.name != "metadata.yaml":
            shutil.copyfile(file, tmp_path / name / file.name)
    assert messages(tmp_path / name) == messages(bag) != []


@pytest.mark.parametrize(
    "name",
    [
        "gps_nav_odom/bag_0.db3",
        "turtlesim_lz4.bag",
        "services_v8_mcap/bag_with_topics_and_service_events.mcap",
    ],
)
def test_real_bags_cut_short_keep_most_messages(data, tmp_path, name):
    bag = data / "bags" / name
    (tmp_path / bag.name).write_bytes(bag.read_bytes()[: bag.stat().st_size * 9 // 10])
    kept, whole = messages(tmp_path / bag.name), messages(bag)
    assert set(kept) <= set(whole)
    assert len(kept) > 0.7 * len(whole)
