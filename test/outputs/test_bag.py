import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.bag import write_bag
from drivecap_ros.outputs.bag_contents import BagContents
from drivecap_ros.outputs.destinations import check_outputs
from drivecap_ros.outputs.live_bag import LiveBag
from drivecap_ros.outputs.messages import CAPTION_TYPE, CONTROL_TYPE, bag_types
from drivecap_ros.outputs.video import OverlayVideo
from drivecap_ros.sources.bag import Bag, typestore
from drivecap_ros.sources.recording import open_recording

RELEASED = Path(__file__).with_name("release_0.1.db3")
"""Never write it again: it stands for the bags that users have."""


def copied(source, path, captions):
    with open_recording(source) as recording, staged(path) as temporary:
        write_bag(temporary, path, recording, captions, "grounded")
    return path


def messages(path, topic):
    """Read with nothing but the definitions in the bag."""
    with AnyReader([path]) as reader:
        rows = reader.messages([c for c in reader.connections if c.topic == topic])
        return [(ns, reader.deserialize(data, c.msgtype)) for c, ns, data in rows]


def stored(path):
    with Reader(path) as reader:
        return sorted((c.topic, c.msgtype, ns, bytes(data)) for c, ns, data in reader.messages())


def check_humble_can_parse(metadata):
    """The keys and types that Humble's metadata_io.cpp reads."""
    assert metadata["version"] <= 8 and metadata["storage_identifier"] == "sqlite3"
    assert metadata["compression_format"] == metadata["compression_mode"] == ""
    assert metadata["relative_file_paths"] == [file["path"] for file in metadata["files"]]
    for part in metadata, *metadata["files"]:
        numbers = part["duration"]["nanoseconds"], part["starting_time"]["nanoseconds_since_epoch"]
        assert all(type(number) is int and number >= 0 for number in (*numbers, part["message_count"]))
    for topic in metadata["topics_with_message_count"]:
        keys = "name", "type", "serialization_format", "offered_qos_profiles"
        assert all(type(topic["topic_metadata"][key]) is str for key in keys) and topic["message_count"] > 0


@pytest.mark.parametrize("ending", [".db3", ".mcap"])
def test_a_copy_has_every_message_and_the_captions_at_their_frames(demo_bag, tmp_path, caption, ending):
    first = copied(demo_bag, tmp_path / f"first{ending}", [replace(caption, t=1.0, narration="old")])
    path = copied(first, tmp_path / f"out{ending}", [caption, replace(caption, t=13.05, control=None)])
    assert sorted(tmp_path.iterdir()) == [first, path]
    assert [row for row in stored(path) if not row[0].startswith("/drivecap")] == stored(demo_bag)
    (ns, one), (_, two) = messages(path, "/drivecap/caption")
    assert (ns, one.header.stamp.sec, one.header.stamp.nanosec) == (
        17_000_000_125 * 10**8,
        1_700_000_012,
        5e8,
    )
    assert (one.t, one.action, one.reasoning, one.version) == (12.5, "slowing", caption.reasoning, 1)
    assert one.evidence[0].box == pytest.approx(caption.evidence[0].box)
    assert (two.t, two.header.stamp.nanosec, len(two.control.offsets)) == (13.05, 0, 0)
    assert [list(control.offsets) for _, control in messages(path, "/drivecap/control")] == [[0.5, 1.0]]
    if ending == ".db3":
        with closing(sqlite3.connect(path)) as database:
            check_humble_can_parse(
                yaml.safe_load(*database.execute("SELECT metadata FROM metadata").fetchone())
            )


@pytest.mark.parametrize("name", ["out.db3", "out.mcap"])
def test_a_humble_bag_gains_standard_definitions_and_keeps_unknown_types(demo_bag, tmp_path, caption, name):
    humble = shutil.copy(demo_bag / "drive.db3", tmp_path / "humble.db3")
    with closing(sqlite3.connect(humble)) as database:
        database.executescript(
            "DROP TABLE message_definitions; ALTER TABLE topics DROP type_description_hash;"
            "UPDATE schema SET schema_version = 3; DELETE FROM metadata;"
            "INSERT INTO topics VALUES (9, '/own', 'own_msgs/msg/Own', 'cdr', '');"
            "INSERT INTO messages VALUES (9999, 9, 1700000001000000000, x'0001000007');"
        )
    path = copied(humble, tmp_path / name, [caption])
    assert [row for row in stored(path) if not row[0].startswith("/drivecap")] == stored(humble)
    assert len(messages(path, "/odom")) == 657


def test_a_ros1_bag_is_converted(tmp_path, caption):
    store = typestore(True)
    types = store.types
    header = types["std_msgs/msg/Header"](7, types["builtin_interfaces/msg/Time"](5, 0), "camera")
    image = types["sensor_msgs/msg/Image"](header, 32, 32, "mono8", 0, 32, np.full(1024, 90, np.uint8))
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        for topic, message, latching in (
            ("/camera", image, 0),
            ("/name", types["std_msgs/msg/String"]("é"), 1),
        ):
            connection = writer.add_connection(topic, message.__msgtype__, typestore=store, latching=latching)
            writer.write(connection, 6 * 10**9, store.serialize_ros1(message, message.__msgtype__))
    path = copied(tmp_path / "old.bag", tmp_path / "out.db3", [caption])
    ((_, frame),), ((_, name),) = messages(path, "/camera"), messages(path, "/name")
    assert (frame.header.stamp.sec, frame.header.frame_id, set(frame.data), name.data) == (
        5,
        "camera",
        {90},
        "é",
    )
    with Reader(path) as reader:
        camera, latched = (reader.topics[topic].connections[0] for topic in ("/camera", "/name"))
        assert camera.digest == bag_types().hash_rihs01(camera.msgtype)
        assert latched.ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"


def test_real_recorders_bags_can_be_copied(data):
    """They have no camera, so this goes through the part that copies."""

    class Everything:
        def __init__(self, reader):
            self.everything = lambda: reader.messages(reader.connections)

    paths = [*(data / "bags").glob("*.bag"), *(p.parent for p in (data / "bags").glob("*/metadata.yaml"))]
    assert paths
    for path in paths:
        with (Reader if path.is_dir() else rosbag1.Reader)(path) as reader:
            records = list(BagContents(Everything(reader)).records())
            assert len(records) == sum(1 for _ in reader.messages(reader.connections)), path


def test_a_video_and_its_table_become_a_bag(tmp_path, caption):
    with OverlayVideo(tmp_path / "drive.mp4") as video:
        for k in range(10):
            video.write(k / 10, np.full((64, 96, 3), (200, 20, 20), np.uint8), None)
    rows = "".join(f"{k / 10},10,{(1 - k) % 360}\n" for k in range(10))
    (tmp_path / "drive.csv").write_text(f"t,speed_mps,course_deg\n{rows}")
    path = copied(tmp_path / "drive.mp4", tmp_path / "out.mcap", [replace(caption, t=0.5)])
    with Bag(path) as bag:
        frames = [item for item in bag if isinstance(item, RawFrame)]
        motion = [item for item in bag if isinstance(item, MotionSample)]
    assert [frame.t for frame in frames] == pytest.approx(np.arange(10) / 10)
    assert frames[3].load()[5, 5] == pytest.approx((200, 20, 20), abs=8)
    assert [(m.speed, round(m.yaw_rate, 3)) for m in motion[1:]] == [(10, 0.175)] * 9
    assert messages(path, "/drivecap/caption")[0][0] == 1.5e9


@pytest.mark.parametrize(
    ("name", "cause"), [("old.db3", "never overwritten"), ("old.db3#2.db3", "cannot contain")]
)
def test_no_bag_is_ever_overwritten(tmp_path, demo_bag, name, cause):
    (tmp_path / "old.db3").write_text("precious")
    with pytest.raises(DrivecapError, match=cause):
        check_outputs([tmp_path / name], [demo_bag], None)
    with pytest.raises(DrivecapError, match=cause):
        LiveBag(tmp_path / name)


def test_a_live_bag_is_readable_at_every_stage(demo_bag, tmp_path):
    rows, path = sorted(stored(demo_bag), key=lambda row: row[2]), tmp_path / "live"

    def check(folder, count):
        check_humble_can_parse(yaml.safe_load((folder / "metadata.yaml").read_text()).popitem()[1])
        with Bag(folder) as bag:
            assert sorted((c.topic, c.msgtype, ns, data) for c, ns, data in bag.everything()) == sorted(
                rows[:count]
            )

    with LiveBag(path) as bag:
        for index, row in enumerate(rows):
            bag.write(*row)
            if index == 99:
                bag.save()
        check(shutil.copytree(path, tmp_path / "killed while writing"), 100)
        torn = shutil.copytree(path, tmp_path / "torn")
    check(path, len(rows))
    assert sorted(file.name for file in path.iterdir()) == ["live.db3", "metadata.yaml"]

    # Killed while saving: the log is whole, and the database has only its first page of the change.
    with closing(sqlite3.connect(torn / "live.db3")) as database:
        database.execute("PRAGMA wal_autocheckpoint=0")
        database.execute("INSERT INTO messages SELECT id + 100, topic_id, timestamp, data FROM messages")
        database.commit()
        killed = shutil.copytree(torn, tmp_path / "killed while saving")
    with (killed / "live.db3").open("r+b") as file:
        file.write((torn / "live.db3").read_bytes()[:4096])
    with Bag(killed) as bag:
        assert sum(1 for _ in bag.everything()) == 200


def test_a_bag_of_the_first_release_still_opens():
    store = bag_types()
    with Bag(RELEASED) as bag:
        assert [item.load().shape for item in bag if isinstance(item, RawFrame)] == [(16, 16, 3)] * 2
        ours = {c.msgtype: (c.digest, data) for c, _, data in bag.everything() if "drivecap" in c.msgtype}
    assert {name: digest for name, (digest, _) in ours.items()} == {
        name: store.hash_rihs01(name) for name in (CAPTION_TYPE, CONTROL_TYPE)
    }
    caption = store.deserialize_cdr(ours[CAPTION_TYPE][1], CAPTION_TYPE)
    assert (caption.action, caption.reasoning, caption.speed) == ("slowing", "because the light is red", 4)
    assert (caption.evidence[0].kind, list(caption.control.offsets)) == ("red_light", [0.5, 1.0])


def test_a_span_keeps_what_was_latched_before_it(tmp_path):
    store = typestore(True)
    types, name = store.types, store.types["std_msgs/msg/String"]("robot")
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        camera = writer.add_connection("/camera", "sensor_msgs/msg/Image", typestore=store)
        for topic, latching in ("/latched", 1), ("/passing", 0):
            connection = writer.add_connection(topic, name.__msgtype__, typestore=store, latching=latching)
            writer.write(connection, 10**9, store.serialize_ros1(name, name.__msgtype__))
        for second in range(1, 7):
            header = types["std_msgs/msg/Header"](0, types["builtin_interfaces/msg/Time"](second, 0), "")
            image = types[camera.msgtype](header, 32, 32, "mono8", 0, 32, np.zeros(1024, np.uint8))
            writer.write(camera, second * 10**9, store.serialize_ros1(image, camera.msgtype))
    with open_recording(tmp_path / "old.bag") as recording, staged(path := tmp_path / "cut.db3") as temporary:
        write_bag(temporary, path, recording, [], "", span=(2, 3))
    rows = [(topic, ns // 10**9) for topic, _, ns, _ in stored(path)]
    assert rows == [("/camera", 3), ("/camera", 4), ("/latched", 3)]
