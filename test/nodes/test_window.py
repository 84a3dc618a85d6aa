"""The window node as a process, against cameras that behave as real ones do."""

import time
from array import array

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String

from drivecap_ros.drive.types import WindowSpec
from drivecap_ros.nodes.conversion import spec_message, time_message
from drivecap_ros.nodes.graph import LATCHED
from drivecap_ros.sources.messages import stamp_of

RED = [255, 0, 0]


def header(t):
    return Header(stamp=time_message(round(t * 1e9)), frame_id="camera")


def raw(t, width=64, height=36):
    image = Image(header=header(t), width=width, height=height, step=4 * width, encoding="bgra8")
    image.data = array("B", b"\0\0\xff\xff" * width * height)
    return image


def compressed(t):
    _, data = cv2.imencode(".png", np.full((36, 64, 3), RED[::-1], np.uint8))
    return CompressedImage(header=header(t), format="png", data=array("B", data.tobytes()))


class Rig:
    """A window node that has been told what a model needs."""

    def __init__(self, graph, *ros_args, **parameters):
        self.graph, self.t = graph, 100.0
        spec = spec_message(WindowSpec((-0.2, 0.0), 320, 2.0))
        graph.node.create_publisher(msg.WindowSpec, "window_spec", LATCHED).publish(spec)
        self.windows = graph.listen(msg.Window, "window")
        self.process = graph.start("window", *ros_args, **parameters)

    def run(self, publish, until=lambda window: True):
        """Call `publish` with rising times until a new window satisfies `until`."""

        def step():
            self.t += 0.2
            publish(self.t)

        start = self.t
        self.windows.clear()
        return self.graph.wait(
            lambda: next((w for w in self.windows if until(w) and stamp_of(w) > start), None), step
        )

    def window_at(self, t):
        return self.graph.wait(lambda: next((w for w in self.windows if w.header == header(t)), None))


def test_follows_publishers_as_they_come_and_go(graph):
    rig = Rig(graph)
    graph.wait(lambda: f"no publisher on {graph.namespace}/image" in graph.log)

    camera = graph.node.create_publisher(String, "image", 1)
    graph.wait(lambda: "/image is a std_msgs/msg/String; use one of sensor_msgs/msg/Image" in graph.log)
    for message_type, topic, qos, make, width in [
        (Image, "image", 5, raw, 64),
        (Image, "image", qos_profile_sensor_data, lambda t: raw(t, 1280, 720), 320),
        (CompressedImage, "image", 5, compressed, 64),
        (CompressedImage, "image/compressed", qos_profile_sensor_data, compressed, 64),
    ]:
        graph.node.destroy_publisher(camera)
        camera = graph.node.create_publisher(message_type, topic, qos)
        window = rig.run(lambda t, camera=camera, make=make: camera.publish(make(t)))
        newest = window.frames[-1]
        assert (window.source, newest.encoding, newest.width) == (f"{graph.namespace}/{topic}", "rgb8", width)
        assert list(newest.data[:3]) == RED
        assert not window.speed
    assert "(sensor_msgs/msg/Image, reliable)" in graph.log


def test_paces_windows_and_survives_faults_in_the_stream(graph):
    rig = Rig(graph, "-r", "odom:=wheels", image_topic="front", rate=5)
    camera = graph.node.create_publisher(Image, "front", 5)
    wheels = graph.node.create_publisher(Odometry, "wheels", 5)

    def drive(t):
        odometry = Odometry(header=header(t))
        odometry.twist.twist.linear.x = 7.0
        wheels.publish(odometry)
        camera.publish(raw(t))

    assert rig.run(drive, until=lambda window: window.speed).speed[-1] == 7.0

    # The bag loops: a 10 Hz camera from t = 1 gives every second frame, and nothing from before.
    for t in (1.2, 1.4, 1.6):
        for frame in [1.0, 1.1, 1.2] if t == 1.2 else [t - 0.1, t]:
            camera.publish(raw(frame))
        window = rig.window_at(t)
        assert [stamp_of(frame) for frame in window.frames] == pytest.approx([t - 0.2, t])
        assert window.t == pytest.approx(t - 1)
        assert not window.speed

    short = raw(1.8)
    short.data = short.data[:100]
    camera.publish(short)
    camera.publish(raw(1.9))
    assert [stamp_of(frame) for frame in rig.window_at(1.9).frames] == pytest.approx([1.6, 1.9])
    assert [stamp_of(w) for w in rig.windows if stamp_of(w) < 2] == pytest.approx([1.2, 1.4, 1.6, 1.9])
    assert "dropped a frame (1 so far): a 64x36 bgra8 image has 100 bytes" in graph.log
    graph.wait(lambda: "same stamp as the one before" in graph.log, lambda: camera.publish(raw(1.9)))


def test_unstamped_input_gets_arrival_times_even_if_the_clock_never_starts(graph):
    rig = Rig(graph, use_sim_time=True)
    camera = graph.node.create_publisher(Image, "image", 5)
    wheels = graph.node.create_publisher(Twist, "odom", 5)
    twist = Twist()
    twist.linear.x = 4.0
    before = time.time()
    window = rig.run(lambda _: (wheels.publish(twist), camera.publish(raw(0))), until=lambda w: w.speed)
    assert before < stamp_of(window) < time.time()
    assert window.speed[-1] == 4.0
    assert "has no stamps, so arrival times are used" in graph.log
