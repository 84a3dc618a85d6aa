"""The inference node's life, beside a window node."""

import math
import time

import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage

from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.messages import stamp_of

MODEL = "inference: model"
FIRST_LOAD_SECONDS = 480


class Lifecycle:
    def __init__(self, graph, **parameters):
        self.graph = graph
        self.process = graph.start("inference", autostart=False, **parameters)
        self._change = graph.node.create_client(ChangeState, "inference/change_state")
        self._state = graph.node.create_client(GetState, "inference/get_state")
        assert graph.diagnosis(MODEL, "unconfigured").level == "WARN"
        graph.wait(lambda: self._change.service_is_ready() and self._state.service_is_ready())

    def change(self, label):
        """The state after a transition."""
        request = ChangeState.Request()
        request.transition.label = label
        self.graph.wait(self._change.call_async(request).done, seconds=FIRST_LOAD_SECONDS)
        state = self._state.call_async(GetState.Request())
        self.graph.wait(state.done)
        return state.result().current_state.label


class Car:
    """A still picture at 10 m/s. Its clock runs three times as fast as ours."""

    def __init__(self, graph, demo_bag):
        with Bag(demo_bag) as bag:
            data = next(data for topic, _, data in bag.serialised() if topic == bag.camera)
        self._image, self.t = deserialize_message(data, CompressedImage), 100.0
        self._camera = graph.node.create_publisher(CompressedImage, "image", 5)
        self._wheels = graph.node.create_publisher(Odometry, "odom", 10)

    def film(self):
        self.t += 0.3
        self._image.header.stamp = time_message(round(self.t * 1e9))
        self._camera.publish(self._image)

    def drive(self):
        self.film()
        odometry = Odometry(header=self._image.header)
        odometry.twist.twist.linear.x = 10.0
        self._wheels.publish(odometry)


def test_a_managed_node_from_loading_to_its_death(graph, demo_bag):
    captions = graph.listen(msg.DrivingCaption, "caption")
    graph.start("window")
    car, node = Car(graph, demo_bag), Lifecycle(graph)
    assert node.change("configure") == "inactive"
    graph.diagnosis(MODEL, "inactive", car.drive)
    assert not captions

    assert node.change("activate") == "active"
    graph.wait(lambda: len(captions) > 3 and captions[-1].action == "cruising", car.drive)
    assert captions[-1].speed == 10
    assert len(captions[-1].control.heading_change) > 0
    model = graph.diagnosis(MODEL, "captioning on", car.drive)
    assert (model.level, model.model, model.motion) == ("OK", "grounded", "measured")
    assert f"ready on {model.backend}" in graph.log
    assert min(float(model.caption_rate_hz), float(model.caption_age_s), float(model.model_ms)) > 0

    # A camera far faster than the model: captions skip to the newest window, and do not work off a queue.
    count = len(captions)
    for _ in range(60):
        car.drive()
        time.sleep(0.005)
    newest = car.t
    graph.wait(lambda: stamp_of(captions[-1]) > newest, car.drive)
    assert len(captions) - count < 30

    # Odometry stops: captions go on, and say so. The camera stops too: so do they, with the reason.
    graph.wait(lambda: math.isnan(captions[-1].speed) and "(from the video alone)" in graph.log, car.film)
    assert captions[-1].action != "cruising"
    assert graph.diagnosis("window: camera", "/image has stopped").level == "ERROR"
    count = len(captions)
    assert "video alone" in graph.diagnosis("window: motion", "/odom has stopped").message
    assert int(graph.diagnosis(MODEL, "no window for").skipped) > 0
    assert "/image has stopped" in graph.log

    assert node.change("deactivate") == "inactive"
    graph.diagnosis(MODEL, "inactive", car.drive)
    assert len(captions) == count
    assert node.change("cleanup") == "unconfigured"

    node.process.kill()
    assert graph.diagnosis("window: inference", "has died", car.drive).level == "ERROR"
    graph.wait(lambda: "the inference node has died" in graph.log)


def test_a_managed_node_outlives_a_failed_load_and_says_why(graph, tmp_path):
    detector = tmp_path / "detector"
    detector.mkdir()
    node = Lifecycle(graph, detector=str(detector))
    assert node.change("configure") == "unconfigured"
    model = graph.diagnosis(MODEL, "the model did not load")
    assert (model.level, "has no config.json" in model.message) == ("ERROR", True)
