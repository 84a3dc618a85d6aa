import sqlite3

import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import RawFrame
from drivecap_ros.sources.bag import Bag, typestore
from drivecap_ros.sources.recording import open_recording

IMAGE, ODOMETRY, TWIST = "sensor_msgs/msg/Image", "nav_msgs/msg/Odometry", "geometry_msgs/msg/Twist"
FLOAT, IMU = "std_msgs/msg/Float32", "sensor_msgs/msg/Imu"
WALL = 1_700_000_000
TIMES = [k / 10 for k in range(12)]


def camera(topic="/camera", stamp=lambda t: WALL + t, arrival=lambda t: WALL + t, **values):
    return [(topic, IMAGE, arrival(t), stamp(t), values) for t in TIMES]


def motion(topic="/odom", msgtype=ODOMETRY, stamp=lambda t: WALL + t, arrival=lambda t: WALL + t):
    """The speed is one more than the true time."""
    return [
        (topic, msgtype, arrival(t), stamp(t), {"twist__twist__linear__x": 1 + t, "data": 1 + t})
        for t in TIMES
    ]


def assert_aligned(path, **options):
    with open_recording(path, **options) as recording:
        items = list(recording)
    assert [item.t for item in items] == sorted(item.t for item in items)
    assert [item.t for item in items if isinstance(item, RawFrame)] == pytest.approx(TIMES, abs=1e-5)
    samples = [item for item in items if not isinstance(item, RawFrame)]
    assert [sample.t for sample in samples] == pytest.approx(TIMES, abs=1e-5)
    assert [sample.speed - 1 for sample in samples] == pytest.approx(TIMES, abs=1e-5)


@pytest.mark.parametrize(("kind", "ending"), [("ros1", ""), ("sqlite3", ".db3"), ("mcap", ".mcap")])
def test_formats(make_bag, kind, ending):
    path = make_bag(camera(arrival=lambda t: WALL + t + 0.25) + motion(), kind)
    assert_aligned(path)
    if ending:
        assert_aligned(next(path.glob(f"*{ending}")))
    with Bag(path) as bag:
        topic, arrival_ns, data = next(bag.serialised())
    assert (topic, arrival_ns) == (("/odom", ODOMETRY), WALL * 10**9)
    assert typestore(False).deserialize_cdr(data, ODOMETRY).twist.twist.linear.x == 1


def test_bag_without_definitions(make_bag):
    status = "carla_msgs/msg/CarlaEgoVehicleStatus"
    path = make_bag(camera() + [("/status", status, WALL + t, WALL + t, {"velocity": 1 + t}) for t in TIMES])
    database = sqlite3.connect(next(path.glob("*.db3")))
    database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    database.close()
    assert_aligned(path)


def slow(t):
    return WALL + 3 * t


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        (camera(stamp=lambda t: 0) + motion(stamp=lambda t: 0), "stamps are zero"),
        (camera(stamp=lambda t: 0) + motion(), "stamps are zero"),
        (camera(stamp=lambda t: 5) + motion(stamp=lambda t: 0), ""),
        (camera(stamp=lambda t: 50 + t) + motion(), "/odom is stamped +1699999950.0 s from the camera"),
        (camera(stamp=lambda t: WALL + t - 100 * (t > 0.5)) + motion(), "jump by -100.0 s"),
        (camera(stamp=lambda t: 9 + t, arrival=slow) + motion(stamp=lambda t: 9 + t, arrival=slow), ""),
        (camera(stamp=lambda t: 9 + t, arrival=slow) + motion("/speed", FLOAT, arrival=slow), ""),
        (camera(stamp=lambda t: t) + motion(stamp=lambda t: t), None),
    ],
    ids=["zero", "camera zero", "frozen", "two clocks", "jump", "slow simulator", "no header", "from zero"],
)
def test_clocks(make_bag, caplog, rows, warning):
    assert_aligned(make_bag(rows))
    assert not caplog.text if warning is None else warning in caplog.text


def chosen(path, **options):
    with Bag(path, **options) as bag:
        return [topic.name for topic in (bag.camera, *bag.motion)]


def test_depth_and_commands_are_not_taken(make_bag, caplog):
    others = camera("/depth/image") + camera("/range", encoding="16UC1") + camera("/drivecap/overlay")
    path = make_bag(camera() + others + motion("/cmd_vel", TWIST) + motion("/battery", FLOAT))
    assert chosen(path) == ["/camera"]
    assert "/cmd_vel, name it with --motion-topic" in caplog.text
    assert chosen(path, motion_topics=["cmd_vel"]) == ["/camera", "/cmd_vel"]


def test_a_twists_unfilled_yaw_rate_does_not_hide_the_imus(make_bag):
    turning = [("/imu", IMU, WALL + t, WALL + t, {"angular_velocity__z": 0.3}) for t in TIMES]
    path = make_bag(camera() + motion("/wheels", "geometry_msgs/msg/TwistStamped") + turning)

    def yaw_rates(*topics):
        with open_recording(path, motion_topics=topics) as recording:
            return {item.yaw_rate for item in recording if not isinstance(item, RawFrame) and item.t > 0}

    assert yaw_rates("/wheels", "/imu") == {None, 0.3}
    assert yaw_rates("/wheels") == {0.0}


def test_bare_speed_is_paired_with_the_imu(make_bag):
    path = make_bag(camera() + motion("/speed", FLOAT) + motion("/imu", IMU))
    assert chosen(path) == ["/camera", "/speed", "/imu"]
    with pytest.raises(DrivecapError, match="gives no speed"):
        chosen(path, motion_topics=["/imu"])


def test_ambiguity_names_the_choices(make_bag):
    path = make_bag(camera("/front") + camera("/rear") + motion("/a") + motion("/b") + motion("/c", TWIST))
    for options, cause in [
        ({}, "--image-topic: /front, /rear"),
        ({"image_topic": "/frnt"}, "no messages on /frnt; the bag's image topics: /front, /rear"),
        ({"image_topic": "/a"}, "/a is a nav_msgs/msg/Odometry"),
        ({"image_topic": "/front"}, "--motion-topic: /a, /b$"),
    ]:
        with pytest.raises(DrivecapError, match=cause):
            chosen(path, **options)
    assert chosen(path, image_topic="/front", motion_topics=["/b"]) == ["/front", "/b"]


def test_undecodable_camera_is_refused_on_opening(make_bag):
    with pytest.raises(DrivecapError, match=r"/camera is not a usable camera: .* 5 bytes instead of 1024"):
        Bag(make_bag(camera(data=np.zeros(5, np.uint8))))


@pytest.mark.parametrize("written", [lambda t: WALL + t, lambda t: f"22:13:{20 + t}"], ids=["Unix", "of day"])
def test_table_on_the_bags_clock_replaces_its_motion(make_bag, tmp_path, written):
    table = tmp_path / "log.csv"
    table.write_text("timestamp,speed_mps\n" + "".join(f"{written(t)},{1 + t}\n" for t in TIMES))
    assert_aligned(make_bag(camera() + motion("/a") + motion("/b")), signals=table)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cmd_vel_twist", "no camera topic .* /cmd_vel"),
        ("empty_v4", "the bag is empty"),
        ("gps_nav_odom", "no camera topic .* /odometry"),
        ("gps_nav_odom/bag_0.db3", "no camera topic .* /odometry"),
        ("husky_gps_imu_odom.bag", "no camera topic .* /imu/data"),
        ("services_v8_mcap", "no camera topic .* /test_topic1"),
        ("split_v4_sqlite3", "no camera topic .* HHH"),
        ("tiny_images", "/image is not a usable camera: a frame is 2x2"),
        ("turtlesim_lz4.bag", "no camera topic .* /turtle1/pose"),
        ("zstd_db3", "no camera topic .* /rosout"),
        ("zstd_mcap", "no camera topic .* /rosout"),
        ("zstd_mcap/part_0.mcap.zstd", "give its folder"),
        (".", "is not one bag"),
    ],
)
def test_bags_from_real_recorders(data, name, cause):
    with pytest.raises(DrivecapError, match=cause), open_recording(data / "bags" / name):
        pass
