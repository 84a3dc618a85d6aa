"""An adapt model through real nodes, with only `model` set."""

import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
import torch
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.drive.pictures import centre_square
from drivecap_ros.drive.types import Frame, Window
from drivecap_ros.model.adapt import Adapt
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import AdaptConfig, ModelConfig
from drivecap_ros.nodes.conversion import image_message, time_message
from tools import synthetic_adapt as synthetic


def test_the_window_node_learns_what_the_model_needs(graph, tmp_path):
    config = AdaptConfig(2, 32, (1, 1, 1, 1), heads=ModelConfig(32, 64, 1, 64, 1, 1))
    torch.manual_seed(0)
    path = tmp_path / "adapt.safetensors"
    AdaptCheckpoint(path, config, synthetic.nameless_vocabulary(120)).save(Adapt(config, 120))
    captions = graph.listen(msg.DrivingCaption, "caption")
    camera = graph.node.create_publisher(Image, "image", 5)
    graph.start("inference", model=str(path), backend="torch", precision="fp32")
    graph.start("window")
    images, seconds = synthetic.clip(1, 2, 240, 320), iter(range(100, 10_000, 5))

    def publish():
        t = next(seconds)
        camera.publish(image_message(images[t % 2], Header(stamp=time_message(t * 10**9))))

    def of_both_images():
        return next((c for c in captions if list(c.control.offsets) == [-5, 0]), None)

    live = graph.wait(of_both_images, publish)
    t = live.header.stamp.sec
    frames = tuple(Frame(at, centre_square(images[at % 2], 224)) for at in (t - 5, t))
    expected = Captioner(path, backend="torch", precision="fp32").caption(Window(t, frames, None))
    assert (live.narration, live.reasoning, live.evidence) == (expected.narration, expected.reasoning, [])
    assert list(live.control.speed) == pytest.approx(expected.control.speed, abs=1e-5)
