"""The launch files under the real `ros2 launch`, and the CARLA parameter file also without it."""

import os
import shutil
import signal
import subprocess
import sys
import wave
from array import array
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from geometry_msgs.msg import Vector3
from rclpy.serialization import serialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader, Writer
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from drivecap_ros.drive.types import Action, Caption
from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.nodes.processes import stop
from drivecap_ros.outputs.bag import write_bag
from drivecap_ros.outputs.live_bag import LiveBag
from drivecap_ros.sources.bag import Bag, typestore
from drivecap_ros.sources.messages import stamp_of
from drivecap_ros.sources.recording import open_recording

CONFIG = Path(__file__).parents[2] / "config"
FIRST_LOAD_SECONDS = 480

pytestmark = pytest.mark.parametrize("graph", ["/drivecap"], indirect=True, ids=[""])
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="no `ros2 launch` in this ROS")


@contextmanager
def launched(tmp_path, name, **arguments):
    """Its output goes to the graph's log. It has a process group of its own, as in a terminal."""
    command = ["ros2", "launch", "drivecap_ros", f"{name}.launch.py"]
    command += [f"{key}:={value}" for key, value in arguments.items()]
    environment = os.environ | {"ROS_LOG_DIR": str(tmp_path / "log"), "PYTHONUNBUFFERED": "1"}
    with (tmp_path / "nodes.log").open("a") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=tmp_path, env=environment, start_new_session=True
        )
        try:
            yield process
        finally:
            stop(process)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def ended(graph, process):
    graph.wait(lambda: process.poll() is not None, seconds=FIRST_LOAD_SECONDS)
    return process.returncode


@pytest.fixture
def captioned_bag(tmp_path, demo_bag):
    """Four seconds at the demo's red light, with a caption from an earlier run."""
    with Reader(demo_bag) as source, Writer(tmp_path / "cut", version=8) as cut:
        copies = {
            c.id: cut.add_connection(c.topic, c.msgtype, msgdef=c.msgdef.data, rihs01=c.digest)
            for c in source.connections
        }
        start = source.start_time + 20 * 10**9
        for connection, ns, data in source.messages(start=start, stop=start + 4 * 10**9):
            cut.write(copies[connection.id], ns, data)
    path = tmp_path / "old.db3"
    with open_recording(tmp_path / "cut") as recording:
        old = Caption(1.0, Action.REVERSING, "an old caption", "", 1.0, (), None)
        write_bag(tmp_path / "part", path, recording, [old], "old")
    return (tmp_path / "part").rename(path)


@pytest.mark.parametrize("how", ["executables", pytest.param("launch", marks=needs_launch)])
def test_the_carla_bridges_topics_are_captioned(graph, vehicle_messages, demo_bag, tmp_path, how):
    captions = graph.listen(msg.DrivingCaption, "caption")
    with ExitStack() as stack:
        if how == "launch":
            stack.enter_context(launched(tmp_path, "carla_demo", bridge="false", rviz="false"))
        else:
            for executable in "pipeline", "autopilot":
                graph.start(executable, "--params-file", str(CONFIG / "carla.yaml"))
        graph.wait(lambda: "waiting for CARLA's car" in graph.log)
        script = Path(__file__).with_name("bridge_topics.py")
        bridge = subprocess.Popen([sys.executable, script, demo_bag, "19", "27.5"])
        stack.callback(stop, bridge)
        assert ended(graph, bridge) == 0

    def said(start, end):
        return {
            (c.action, *(seen.kind for seen in c.evidence)) for c in captions if start < stamp_of(c) < end
        }

    assert said(20.1, 20.7) == {("slowing", "red_light")}
    assert said(22.2, 24.5) == {("stopped", "red_light")}
    assert said(26.3, 27.5) == {("accelerating", "green_light")}
    assert {(c.source, c.header.frame_id) for c in captions} == {
        ("/carla/ego_vehicle/rgb_front/image", "ego_vehicle/rgb_front")
    }


@needs_launch
def test_a_replay_speaks_records_new_captions_only_and_ends(graph, captioned_bag, tmp_path):
    if not shutil.which("espeak-ng"):
        pytest.skip("no espeak-ng")
    markers = graph.listen(MarkerArray, "markers")
    # A name that YAML would read as a number.
    with launched(tmp_path, "bag_replay", bag=captioned_bag, record="2027", speech="said.wav") as process:
        assert ended(graph, process) == 0
    with AnyReader([tmp_path / "2027"]) as reader:
        stored = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
    counts = Counter(topic for topic, _ in stored)
    assert counts["/drivecap/image"] >= 38 and counts["/drivecap/odom"] >= 76
    captions = [message for topic, message in stored if topic == "/drivecap/caption"]
    assert {caption.model for caption in captions} == {"grounded"}
    assert captions[-1].action == "stopped"
    assert "stopped" in markers[-1].markers[0].text
    with wave.open(str(tmp_path / "said.wav")) as sound:
        assert sound.getnframes() > sound.getframerate()


@needs_launch
def test_a_replay_loops_on_the_bags_clock(graph, captioned_bag, tmp_path):
    ticks, captions = graph.listen(Clock, "/clock"), graph.listen(msg.DrivingCaption, "caption")
    with launched(tmp_path, "bag_replay", bag=captioned_bag, loop="true", rate=2, odom_topic="/odom"):
        graph.wait(lambda: len(captions) > 1 and captions[-1].t < captions[-2].t, seconds=FIRST_LOAD_SECONDS)
    assert {tick.clock.sec - 1_700_000_020 for tick in ticks} == {0, 1, 2, 3}


@needs_launch
def test_a_replay_reads_can_and_an_imu_from_a_bag_recorded_in_wall_time(
    graph, vehicle_messages, demo_bag, tmp_path
):
    (tmp_path / "car.dbc").write_text(
        'VERSION ""\nBU_: Car\nBO_ 5 Wheels: 8 Car\n SG_ Speed : 0|8@1+ (1,0) [0|255] "km/h" Car\n'
    )
    store, wall_ns = typestore(False), 200 * 10**9
    with Bag(demo_bag) as demo, LiveBag(tmp_path / "bus") as bag:
        frames = [(ns, data) for topic, ns, data in demo.serialised() if topic == demo.camera]
        for ns, data in frames[:40]:
            header = store.deserialize_cdr(data, demo.camera.msgtype).header
            speed = store.types["can_msgs/msg/Frame"](
                header, 5, False, False, False, 8, np.full(8, 36, np.uint8)
            )
            imu = Imu(header=Header(stamp=time_message(ns)), angular_velocity=Vector3(z=0.4))
            bag.write("/bus", speed.__msgtype__, ns + wall_ns, store.serialize_cdr(speed, speed.__msgtype__))
            bag.write("/imu", "sensor_msgs/msg/Imu", ns + wall_ns, serialize_message(imu))
            bag.write("/camera", demo.camera.msgtype, ns + wall_ns, data)
    ticks, captions = graph.listen(Clock, "/clock"), graph.listen(msg.DrivingCaption, "caption")
    arguments = {"bag": "bus", "odom_topic": "/bus,/imu", "dbc": "car.dbc", "speed_signal": "Speed"}
    with launched(tmp_path, "bag_replay", **arguments) as process:
        assert ended(graph, process) == 0
    assert (captions[-1].action, captions[-1].speed) == ("turn_left", pytest.approx(10))
    assert ticks[-1].clock.sec == 1_700_000_003


@needs_launch
def test_a_live_vehicle_outlasts_a_killed_node_and_ends_on_ctrl_c(graph, tmp_path):
    (tmp_path / "my.yaml").write_text("/**: {ros__parameters: {image_topic: /wrong, frame: my_car}}")
    captions, markers = graph.listen(msg.DrivingCaption, "caption"), graph.listen(MarkerArray, "markers")
    overlays = graph.listen(Image, "overlay", 1)
    camera = graph.node.create_publisher(Image, "/front/image_raw", 5)
    frame = Image(width=320, height=180, encoding="mono8", step=320, data=array("B", [90] * 320 * 180))
    arguments = {"params_file": "my.yaml", "image_topic": "/front/image_raw", "caption_rate": 2}
    with launched(tmp_path, "drivecap", model="grounded", backend="auto", **arguments) as process:
        graph.wait(lambda: markers and overlays, lambda: camera.publish(frame), FIRST_LOAD_SECONDS)
        assert markers[0].markers[0].header.frame_id == "my_car"
        line = next(line for line in graph.log.splitlines() if "[inference-" in line and "pid" in line)
        os.kill(int(line.rpartition("[")[2].rstrip("]")), signal.SIGKILL)
        graph.wait(lambda: graph.log.count("ready on") == 2)
        captions.clear()
        graph.wait(lambda: captions, lambda: camera.publish(frame))
        os.killpg(process.pid, signal.SIGINT)
        assert ended(graph, process) == 0
    assert graph.log.count("process has finished cleanly") == 5


@needs_launch
@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("drivecap", {"record": "."}, "a bag is never overwritten"),
        ("drivecap", {"params_file": "absent.yaml"}, "there is no file absent.yaml"),
        ("drivecap", {"dbc": "absent.dbc", "speed_signal": "Speed"}, "absent.dbc"),
        ("bag_replay", {"bag": "absent"}, "absent: no such file"),
        ("bag_replay", {"bag": "absent", "rviz": "maybe"}, "rviz must be true or false"),
        ("bag_replay", {"bag": "absent", "rate": "fast"}, "'fast'"),
        ("carla_demo", {"bridge": "false", "rviz": "false", "autopilot": "maybe"}, "'maybe'"),
    ],
)
def test_a_fault_ends_the_launch_with_its_cause(graph, tmp_path, name, arguments, cause):
    with launched(tmp_path, name, **arguments) as process:
        assert ended(graph, process) == 1
        with pytest.raises(ProcessLookupError):  # no node is left behind
            os.killpg(process.pid, 0)
    assert cause in graph.log


@needs_launch
def test_a_missing_bridge_gives_an_instruction(graph, tmp_path):
    from ament_index_python import get_packages_with_prefixes

    if "carla_ros_bridge" in get_packages_with_prefixes():
        pytest.skip("the bridge is installed")
    with launched(tmp_path, "carla_demo") as process:
        assert ended(graph, process) == 1
    assert "carla-ros-bridge is not sourced" in graph.log and "process started" not in graph.log
