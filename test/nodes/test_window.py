"""The window node as a process, against the faults that users report of real cameras and vehicles."""

import math
import subprocess
import sys
import time
from array import array
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image, Imu, NavSatFix
from std_msgs.msg import Float32, Header, String

from drivecap_ros.drive.types import WindowSpec
from drivecap_ros.nodes.conversion import spec_message, time_message
from drivecap_ros.nodes.graph import LATCHED
from drivecap_ros.nodes.window import WindowNode
from drivecap_ros.sources.images import decode_raw
from drivecap_ros.sources.messages import stamp_of

RED = [255, 0, 0]
CAMERA, MOTION = "window: camera", "window: motion"


def header(t, frame_id="camera"):
    return Header(stamp=time_message(round(t * 1e9)), frame_id=frame_id)


def raw(t, width=64, height=36, encoding="bgra8", rows=(b"\0\0\xff\xff",), padding=0):
    """`rows` are the bytes of two pixels or one, for each row of the pattern."""
    across = width // 2 if encoding.startswith(("bayer", "yuv")) else width
    data = b"".join(row * across + b"\x55" * padding for row in rows) * (height // len(rows))
    image = Image(header=header(t), width=width, height=height, step=len(data) // height, encoding=encoding)
    image.data = array("B", data)
    return image


def compressed(t):
    _, data = cv2.imencode(".png", np.full((36, 64, 3), RED[::-1], np.uint8))
    return CompressedImage(header=header(t), format="png", data=array("B", data.tobytes()))


def odometry(t, speed=7.0):
    message = Odometry(header=header(t))
    message.twist.twist.linear.x = speed
    return message


def is_red(window):
    return np.abs(decode_raw(window.frames[-1]).astype(int) - RED).max() <= 3


def yaw_rate(window):
    offsets, heading = window.motion_offsets, window.heading
    return (heading[-1] - heading[-2]) / (offsets[-1] - offsets[-2]) if len(heading) > 1 else None


class Rig:
    """A window node that has been told what a model needs."""

    def __init__(self, graph, *ros_args, **parameters):
        self.graph, self.t, self._publishers = graph, 100.0, {}
        spec = spec_message(WindowSpec((-0.2, 0.0), 320, 2.0))
        graph.node.create_publisher(msg.WindowSpec, "window_spec", LATCHED).publish(spec)
        self.windows = graph.listen(msg.Window, "window")
        self.process = graph.start("window", *ros_args, **parameters)

    def offer(self, topic, message_type, qos=5):
        """The topic's only publisher. With no type, there is none."""
        if self._publishers.get(topic, (None,) * 3)[:2] != (message_type, qos):
            if topic in self._publishers:
                self.graph.node.destroy_publisher(self._publishers.pop(topic)[2])
            if message_type:
                publisher = self.graph.node.create_publisher(message_type, topic, qos)
                self._publishers[topic] = message_type, qos, publisher
        return self._publishers[topic][2] if message_type else None

    def send(self, qos=5, **messages):
        for topic, message in messages.items():
            self.offer(topic, type(message), qos).publish(message)

    def stepping(self, publish):
        def step():
            self.t += 0.2
            publish(self.t)

        return step

    def run(self, publish, until=lambda window: True):
        """Call `publish` with rising times until a new window satisfies `until`."""
        start = self.t
        self.windows.clear()
        return self.graph.wait(
            lambda: next((w for w in self.windows if start < stamp_of(w) <= self.t + 0.1 and until(w)), None),
            self.stepping(publish),
        )

    def diagnosis(self, name, words, publish):
        return self.graph.diagnosis(name, words, self.stepping(publish))

    def window_at(self, t):
        return self.graph.wait(lambda: next((w for w in self.windows if w.header == header(t)), None))


@pytest.fixture(scope="module")
def shared_rig(shared_graph):
    return Rig(shared_graph, "-r", "wheels:=odom", odom_topic="wheels, imu")


@pytest.fixture
def rig(shared_rig):
    shared_rig.t += 100  # beyond all that the last test left behind
    return shared_rig


def test_each_kind_of_silence_is_named_even_if_the_clock_never_starts(graph):
    for topic, message_type in ("front/image_raw", Image), ("rear", CompressedImage), ("front/image", String):
        graph.node.create_publisher(message_type, topic, 1)
    rig = Rig(graph, image_topic="front/imag_raw", use_sim_time=True)
    rig.offer("odom", Twist)
    space = graph.namespace

    misspelt = (
        f"no publisher on {space}/front/imag_raw (similar topics: {space}/front/image_raw, {space}/rear"
    )
    camera = graph.diagnosis(CAMERA, misspelt)
    assert camera.level == "ERROR"
    assert "use_sim_time is set, but nothing has come on /clock" in camera.message
    silent = f"{space}/odom has a publisher, but no message has come"
    assert graph.diagnosis(MOTION, silent).level == "WARN"
    graph.wait(lambda: all(line in graph.log for line in (misspelt, silent, "no inference node is running")))

    twist = Twist()
    twist.linear.x = 4.0
    before = time.time()
    send = rig.stepping(lambda _: rig.send(**{"odom": twist, "front/imag_raw": raw(0)}))
    window = graph.wait(lambda: next((window for window in rig.windows if window.speed), None), send)
    assert before < stamp_of(window) < time.time()
    assert window.speed[-1] == 4.0
    camera = graph.diagnosis(CAMERA, "no stamps, so arrival times are used", send)
    assert (camera.level, camera.stamps) == ("WARN", "arrival time")


def test_follows_the_publishers_type_and_reliability(rig):
    rig.offer("image", String)
    rig.graph.diagnosis(CAMERA, "/image is a std_msgs/msg/String; use one of sensor_msgs/msg/Image")
    for topic, qos, make, width in [
        ("image", 5, raw, 64),
        ("image", qos_profile_sensor_data, lambda t: raw(t, 1280, 720), 320),
        ("image", 5, compressed, 64),
        ("image/compressed", qos_profile_sensor_data, compressed, 64),
    ]:
        rig.offer("image", None)
        window = rig.run(lambda t, topic=topic, qos=qos, make=make: rig.send(qos, **{topic: make(t)}))
        newest = window.frames[-1]
        assert (window.source, newest.encoding, newest.width) == (
            f"{rig.graph.namespace}/{topic}",
            "rgb8",
            width,
        )
        assert is_red(window)
    rig.offer("image/compressed", None)
    assert "(sensor_msgs/msg/Image, reliable)" in rig.graph.log


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("bgra8", [b"\0\0\xff\xff"]),
        ("bgr16", [b"\0\0\0\0\xff\xff"]),
        ("yuv422", [bytes([90, 81, 240, 81])]),
        ("yuv422_yuy2", [bytes([81, 90, 81, 240])]),
        ("bayer_rggb8", [b"\xff\0", b"\0\0"]),
        ("bayer_bggr8", [b"\0\0", b"\0\xff"]),
        ("bayer_gbrg8", [b"\0\0", b"\xff\0"]),
        ("bayer_grbg8", [b"\0\xff", b"\0\0"]),
        ("mono8", [b"\x46"]),
        ("mono16", [b"\x46\x46"]),
    ],
)
def test_red_stays_red_with_padded_rows_and_a_long_buffer(rig, encoding, rows):
    def send(t):
        image = raw(t, encoding=encoding, rows=rows, padding=6)
        image.data.extend(b"trailing")
        rig.send(image=image)

    window = rig.run(send)
    assert set(window.frames[-1].data) == {0x46} if "mono" in encoding else is_red(window)


def test_a_loop_resets_history_and_a_short_buffer_is_dropped_and_counted(rig):
    def drive(t):
        rig.send(odom=odometry(t), image=raw(t))

    assert rig.run(drive, until=lambda window: window.speed).speed[-1] == 7.0
    before = rig.graph.diagnosis(CAMERA)

    # Back by a second, and without odometry: every second frame of 10 Hz, and nothing of the last lap.
    start = rig.t - 1
    rig.windows.clear()
    rig.send(image=raw(start))
    for t in (0.2, 0.4, 0.6):
        rig.send(image=raw(start + t - 0.1))
        rig.send(image=raw(start + t))
        window = rig.window_at(start + t)
        assert [stamp_of(frame) - start for frame in window.frames] == pytest.approx([t - 0.2, t], abs=1e-6)
        assert (window.t, list(window.speed)) == (pytest.approx(t), [])

    short = raw(start + 0.8)
    short.data = short.data[:100]
    rig.send(image=short)
    rig.send(image=raw(start + 0.9))
    frames = rig.window_at(start + 0.9).frames
    assert [stamp_of(frame) - start for frame in frames] == pytest.approx([0.6, 0.9])
    after = rig.graph.diagnosis(CAMERA, "a 64x36 bgra8 image has 100 bytes")
    assert int(after.dropped) - int(before.dropped) == int(after.time_resets) - int(before.time_resets) == 1


def test_after_a_stall_motion_does_not_lag_behind_the_camera(graph, monkeypatch):
    monkeypatch.setattr("drivecap_ros.nodes.window.NAMESPACE", graph.namespace)
    # In this process, so that all messages are sure to be waiting before the node gets a turn.
    node, executor, windows = WindowNode(), SingleThreadedExecutor(), []
    node.deliver = windows.append
    executor.add_node(node)
    spec = spec_message(WindowSpec((0.0,), 320, 2.0))
    graph.node.create_publisher(msg.WindowSpec, "window_spec", LATCHED).publish(spec)
    camera = graph.node.create_publisher(Image, "image", 5)
    wheels = graph.node.create_publisher(Odometry, "odom", 100)

    def turn():
        for _ in range(5):
            executor.spin_once(timeout_sec=0)

    try:
        graph.wait(lambda: camera.get_subscription_count() and wheels.get_subscription_count(), turn)
        camera.publish(raw(1))
        for k in range(81):
            wheels.publish(odometry(1 + k / 20))
        camera.publish(raw(5))
        graph.wait(lambda: windows, turn)
    finally:
        executor.shutdown()
        node.destroy_node()
    assert windows[0].window.motion.t[-1] == 5


def test_odometry_on_another_clock_is_reported_and_never_used(rig):
    def drive(t):
        rig.send(odom=odometry(t + 1_700_000_000), image=raw(t))

    rig.run(drive)
    motion = rig.diagnosis(MOTION, "s from the camera", drive)
    assert (motion.level, float(motion.offset_s)) == ("WARN", pytest.approx(1_700_000_000, abs=1))
    assert "video alone" in motion.message
    assert not any(window.speed for window in rig.windows)


def test_with_most_frames_lost_a_window_spans_its_time_and_the_rate_is_reported(rig):
    sent = []

    def one_in_fifteen(t):
        if round(t * 5) % 5 == 0:
            sent.append(t)
            rig.send(image=raw(t))

    camera = rig.diagnosis(CAMERA, "frames a second arrive", one_in_fifteen)
    assert camera.level == "WARN"
    assert 0 < float(camera.rate_hz) < 3
    window = rig.run(one_in_fifteen, until=lambda window: stamp_of(window.frames[0]) >= sent[0] - 1e-6)
    assert stamp_of(window.frames[1]) - stamp_of(window.frames[0]) == pytest.approx(1, abs=0.01)


def test_a_twist_in_the_map_frame_is_not_a_stop(rig):
    def northwards(t):
        message = odometry(t, 0.0)
        message.twist.twist.linear.y, message.pose.pose.position.y = 8.0, 8 * t
        message.pose.pose.orientation.z = message.pose.pose.orientation.w = math.sqrt(0.5)
        rig.send(odom=message, image=raw(t))

    assert rig.run(northwards, until=lambda window: len(window.speed) > 1).speed[-1] == 8.0


def twist_stamped(t):
    message = TwistStamped(header=header(t))
    message.twist.linear.x = 6.0
    return message


def fix(t):
    return NavSatFix(header=header(t), latitude=48 + math.degrees(6 * t / 6_371_000), longitude=11.0)


@pytest.mark.parametrize("make", [twist_stamped, fix, lambda t: Float32(data=6.0)])
def test_a_speed_is_combined_with_an_imu(rig, make):
    def drive(t):
        imu = Imu(header=header(t))
        imu.angular_velocity.z = 0.3
        speed = make(t)
        if isinstance(speed, NavSatFix):
            speed.status.status = 0
        rig.send(odom=speed, imu=imu, image=raw(t))

    # The Float32 has no stamp, and the camera is not on this machine's clock.
    window = rig.run(drive, until=lambda window: yaw_rate(window) == pytest.approx(0.3))
    assert window.speed[-1] == pytest.approx(6.0)


VEHICLE = """
import rclpy, sys
from autoware_vehicle_msgs.msg import VelocityReport
from can_msgs.msg import Frame
from carla_msgs.msg import CarlaEgoVehicleControl, CarlaEgoVehicleStatus
from sensor_msgs.msg import Image

rclpy.init()
node = rclpy.create_node("vehicle", namespace=sys.argv[1])
scenes = {
    "autoware": ("odom", [VelocityReport(longitudinal_velocity=5.0, heading_rate=0.25)]),
    "carla": ("odom", [CarlaEgoVehicleStatus(velocity=2.0, control=CarlaEgoVehicleControl(reverse=True))]),
    "can": ("bus", [
        Frame(id=0x7E8, dlc=8),
        Frame(id=0x200, dlc=2, data=list((900).to_bytes(8, "little"))),
        Frame(id=0x100, dlc=2, data=list((3600).to_bytes(8, "little"))),
    ]),
}
publishers = {k: node.create_publisher(type(m[0]), f"{k}_{topic}", 10) for k, (topic, m) in scenes.items()}

def answer(image):
    for message in scenes[image.header.frame_id][1]:
        message.header.stamp = image.header.stamp
        publishers[image.header.frame_id].publish(message)

node.create_subscription(Image, "image", answer, 10)
rclpy.spin(node)
"""
DBC = """VERSION ""
BO_ 256 Wheels: 2 ECU
 SG_ Speed : 0|16@1+ (0.01,0) [0|300] "km/h" ECU
BO_ 512 Chassis: 2 ECU
 SG_ Yaw : 0|16@1- (0.01,0) [-100|100] "deg/s" ECU
"""


def test_autoware_carla_and_raw_can(graph, vehicle_messages, tmp_path):
    pytest.importorskip("cantools")
    (tmp_path / "car.dbc").write_text(DBC)
    signals = {"dbc": str(tmp_path / "car.dbc"), "speed_signal": "Speed", "yaw_rate_signal": "-Chassis.Yaw"}
    graph.start("can_decoder", can_topic="can_bus", **signals)
    rig = Rig(graph, odom_topic="autoware_odom,carla_odom,odom")
    with subprocess.Popen([sys.executable, "-c", VEHICLE, graph.namespace]) as vehicle:
        try:
            for scene, speed, turning in ("autoware", 5, 0.25), ("carla", -2, 0), ("can", 10, -math.pi / 20):

                def drive(t, scene=scene):
                    image = raw(t)
                    image.header.frame_id = scene
                    rig.send(image=image)

                rig.t += 100
                window = rig.run(drive, until=lambda window: len(window.speed) > 1)
                assert (window.speed[-1], yaw_rate(window)) == pytest.approx((speed, turning))
            bus = rig.diagnosis("can_decoder: bus", "reading", drive)
            assert (bus.level, bus.dropped) == ("OK", "0")
        finally:
            vehicle.kill()


@pytest.mark.skipif(not find_spec("message_filters"), reason="message_filters is not installed")
def test_approximate_sync_pairs_survives_a_loop_and_explains_its_silence(graph):
    rig = Rig(graph, sync="approximate", slop=0.02)

    def together(t):
        rig.send(odom=odometry(t - 0.1, 99.0))  # no frame is near this one
        rig.send(odom=odometry(t - 0.01), image=raw(t))

    def apart(t):
        rig.send(odom=odometry(t - 0.1), image=raw(t))

    window = rig.run(together, until=lambda window: len(window.speed) > 2)
    assert (set(window.speed), window.motion_offsets[-1]) == ({7.0}, pytest.approx(-0.01))

    # This also fills the library's queue, which would then discard all of the next lap.
    for _ in range(50):
        rig.stepping(lambda t: rig.send(qos=5, odom=odometry(t)))()
        time.sleep(0.005)
    rig.t += 1
    motion = rig.diagnosis(MOTION, "no motion is stamped within slop of a frame", apart)
    assert (motion.level, "no captions" in motion.message) == ("ERROR", True)

    rig.t = 1.0
    assert rig.run(together).speed[-1] == 7.0


@pytest.mark.skipif(bool(find_spec("message_filters")), reason="message_filters is installed")
def test_approximate_sync_names_what_to_install(graph):
    process = graph.start("window", sync="approximate")
    graph.wait(lambda: process.poll() is not None)
    assert (process.returncode, "apt install ros-$ROS_DISTRO-message-filters" in graph.log) == (1, True)
