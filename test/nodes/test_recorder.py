import time
from array import array

import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Image, Imu
from std_msgs.msg import Header

from drivecap_ros.drive.types import Action, Box, Caption, Control, Evidence, Kind
from drivecap_ros.nodes.conversion import LiveWindow, caption_message, time_message
from drivecap_ros.nodes.recorder import RisingTime
from drivecap_ros.outputs.bag import rosbags_library
from drivecap_ros.outputs.messages import CAPTION_TYPE, bag_types, caption_in
from drivecap_ros.sources.bag import Bag


def test_a_killed_recorder_leaves_inputs_and_outputs_up_to_its_last_seconds(graph, tmp_path):
    create, path = graph.node.create_publisher, tmp_path / "new" / "drive"
    camera, captions = (
        create(Image, "image", qos_profile_sensor_data),
        create(msg.DrivingCaption, "caption", 10),
    )
    wheels, imu = create(Odometry, "odom", 10), create(Imu, "imu", 10)
    process = graph.start("recorder", record=str(path), odom_topic="odom,imu")
    graph.wait(lambda: all(each.get_subscription_count() for each in (camera, captions, wheels, imu)))
    sent = []

    def publish():
        sent.append(Header(stamp=time_message(time.time_ns()), frame_id=str(len(sent))))
        pixels = array("B", [len(sent) % 256] * 64 * 64)
        camera.publish(Image(header=sent[-1], width=64, height=64, step=64, encoding="mono8", data=pixels))
        wheels.publish(Odometry(header=sent[-1]))
        imu.publish(Imu(header=sent[-1]))
        captions.publish(msg.DrivingCaption(header=sent[-1], narration="the car waits"))

    graph.wait(lambda: len(sent) >= 35, publish)
    process.kill()
    process.wait()

    with Bag(path) as bag:
        assert (bag.camera.name, bag.motion[0].name) == (
            f"{graph.namespace}/image",
            f"{graph.namespace}/odom",
        )
    with AnyReader([path]) as reader:  # with the bag's own definitions alone
        stored = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
    for name in "image", "odom", "imu", "caption":
        numbers = [int(m.header.frame_id) for topic, m in stored if topic == f"{graph.namespace}/{name}"]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert numbers[0] < 5 and numbers[-1] >= len(sent) - 25

    before = {file: file.read_bytes() for file in path.iterdir()}
    again = graph.start("recorder", record=str(path))
    graph.wait(lambda: again.poll() is not None)
    assert again.returncode == 1 and "never overwritten" in graph.log
    assert {file: file.read_bytes() for file in path.iterdir()} == before


def test_recorded_time_goes_on_through_jumps_of_the_clock():
    times = RisingTime()
    readings = [(100, 0), (102, 1), (100, 2), (101, 3), (101, 50), (5000, 51), (5001, 52)]
    recorded = [times.of(clock * 10**9, steady * 10**9) // 10**9 for clock, steady in readings]
    assert recorded == [100, 102, 103, 104, 104, 105, 106]


def test_ros_reads_a_caption_written_without_it_as_its_own():
    evidence = Evidence(Kind.RED_LIGHT, 0.5, Box(0.1, 0.2, 0.3, 0.4)), Evidence(Kind.CLEAR_ROAD, 0.25)
    caption = Caption(2.5, Action.SLOWING, "slows", "é", 0.75, evidence, Control((1,), (2,), (0.5,)), 4.0)
    header = Header(stamp=time_message(7 * 10**9 + 5), frame_id="camera")
    live = caption_message(caption, LiveWindow(None, None, header, "/image", 2.5), "grounded", 10**9 + 3)
    store = bag_types()
    plain_header = store.deserialize_cdr(serialize_message(header), "std_msgs/msg/Header")
    offline = caption_in(rosbags_library(), caption, plain_header, "/image", "grounded", 10**9 + 3)
    assert deserialize_message(bytes(store.serialize_cdr(offline, CAPTION_TYPE)), msg.DrivingCaption) == live
    assert (live.version, live.control.version) == (
        msg.DrivingCaption().version,
        msg.PredictedControl().version,
    )
