"""A window node in this process, so that messages are sure to be waiting before it gets a turn."""

import time

import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Empty

from drivecap_ros.drive.types import WindowSpec
from drivecap_ros.nodes.conversion import spec_message
from drivecap_ros.nodes.graph import LATCHED, NEWEST
from drivecap_ros.nodes.health import SILENT_SECONDS
from drivecap_ros.nodes.window import WindowNode

from .rig import odometry, raw


@pytest.fixture
def stalling(graph, monkeypatch):
    """The node, and a function that gives it a turn."""
    monkeypatch.setattr("drivecap_ros.nodes.window.NAMESPACE", graph.namespace)
    node, executor = WindowNode(), SingleThreadedExecutor()
    executor.add_node(node)

    def turn():
        for _ in range(5):
            executor.spin_once(timeout_sec=0)

    yield node, turn
    executor.shutdown()
    node.destroy_node()


def test_motion_does_not_lag_behind_the_camera(graph, stalling):
    (node, turn), windows = stalling, []
    node.deliver = windows.append
    spec = spec_message(WindowSpec((0.0,), 320, 2.0))
    graph.node.create_publisher(msg.WindowSpec, "window_spec", LATCHED).publish(spec)
    camera = graph.node.create_publisher(Image, "image", 5)
    wheels = graph.node.create_publisher(Odometry, "odom", 100)
    graph.wait(lambda: camera.get_subscription_count() and wheels.get_subscription_count(), turn)
    camera.publish(raw(1))
    for k in range(81):
        wheels.publish(odometry(1 + k / 20))
    camera.publish(raw(5))
    graph.wait(lambda: windows, turn)
    assert windows[0].window.motion.t[-1] == 5


def test_an_unread_heartbeat_is_no_death(graph, stalling):
    _, turn = stalling
    heart = graph.node.create_publisher(Empty, "heartbeat", NEWEST)
    graph.diagnosis(
        "window: inference", "the inference node is running", lambda: (heart.publish(Empty()), turn())
    )
    time.sleep(SILENT_SECONDS)
    heart.publish(Empty())
    assert graph.diagnosis("window: inference", nudge=turn).level == "OK"
