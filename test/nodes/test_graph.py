"""The demo drive through real nodes and the real model."""

import json
from array import array

import av
import numpy as np
import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image

from drivecap_ros.captioning.captioner import window_spec
from drivecap_ros.drive.kinematics import states
from drivecap_ros.nodes.processes import stop
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.images import decode_compressed, decode_raw
from drivecap_ros.sources.messages import stamp_of
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.windows import windows

FIRST_LOAD_SECONDS = 480  # may include the detector's download and compilation


@pytest.fixture(scope="module")
def spans(demo_bag):
    return json.loads((demo_bag.parent / "labels.json").read_text())["drive"]["spans"]


def wait_until_ready(graph, process):
    graph.wait(lambda: "ready on" in graph.log or process.poll() is not None, seconds=FIRST_LOAD_SECONDS)
    assert process.poll() is None, graph.log


def test_separate_nodes_narrate_a_played_bag(graph, demo_bag, spans, tmp_path):
    captions = graph.listen(msg.DrivingCaption, "caption")
    controls = graph.listen(msg.PredictedControl, "control")
    video = tmp_path / "overlay.mp4"
    nodes = [graph.start("inference"), graph.start("window"), graph.start("overlay", video=str(video))]
    wait_until_ready(graph, nodes[0])
    # Three times as fast gives more windows than most machines can caption.
    player = graph.start("player", bag=str(demo_bag), rate=3, subscribers=2)
    graph.wait(lambda: player.poll() is not None and captions and captions[-1].t > spans[-1]["end"] - 2)
    assert not video.exists()
    assert [player.returncode, *map(stop, nodes)] == [0, 0, 0, 0]

    times = [caption.t for caption in captions]
    assert times == sorted(set(times))
    assert {(c.source, c.model) for c in captions} == {(f"{graph.namespace}/image", "grounded")}
    assert all(c.narration and 0 < c.confidence <= 1 and c.inference_time.nanosec for c in captions)
    right = [
        caption.action == span["action"]
        for span in spans
        for caption in captions
        if span["start"] + 1 < caption.t < span["end"] - 0.2
    ]
    assert np.mean(right) >= 0.8
    # The action that `drivecap caption` gives for the same moment, without running the detector again.
    with open_recording(demo_bag) as recording:
        offline = {round(w.t, 1): states(w.motion)[-1].action for w in windows(recording, window_spec(), 10)}
    assert np.mean([caption.action == offline[round(caption.t, 1)] for caption in captions]) >= 0.95
    assert any(caption.control == control for caption in captions for control in controls)
    assert all(len(control.offsets) == len(control.speed) > 0 for control in controls)
    with av.open(str(video)) as container:
        assert container.duration / av.time_base == pytest.approx(spans[-1]["end"], abs=5)


@pytest.mark.parametrize("graph", ["/drivecap"], indirect=True)
def test_pipeline_needs_no_arguments_and_names_the_red_light(graph, demo_bag, spans):
    captions = graph.listen(msg.DrivingCaption, "caption")
    camera = graph.node.create_publisher(CompressedImage, "image", 5)
    wheels = graph.node.create_publisher(Odometry, "odom", 100)
    process = graph.start("pipeline")
    wait_until_ready(graph, process)
    graph.wait(lambda: camera.get_subscription_count() and wheels.get_subscription_count())

    with Bag(demo_bag) as bag:
        stored = [
            deserialize_message(data, CompressedImage if topic == bag.camera else Odometry)
            for topic, _, data in bag.serialised()
        ]
        start = bag.start_stamp
    at_red = next(span for span in spans if (span["action"], span["cause"]) == ("stopped", "red_light"))
    first, last = start + at_red["start"] - 2, start + at_red["start"] + 1.5
    frames = [m for m in stored if isinstance(m, CompressedImage) and first <= stamp_of(m) <= last][::2]
    odometry = [m for m in stored if isinstance(m, Odometry) and first - 1 <= stamp_of(m) <= last]
    for message in odometry:
        wheels.publish(message)

    # In step with the model, so that its speed does not matter.
    camera.publish(frames[0])
    for frame in frames[1:]:
        camera.publish(frame)
        graph.wait(lambda frame=frame: captions and captions[-1].header == frame.header)
    caption = captions[-1]
    assert (caption.action, caption.speed) == ("stopped", pytest.approx(0, abs=0.1))
    assert "red" in caption.reasoning
    assert {(seen.kind, len(seen.box)) for seen in caption.evidence} == {("red_light", 4)}

    # Until someone looks, the overlay does not read the camera and no window is serialised.
    assert camera.get_subscription_count() == 1
    assert graph.node.count_subscribers("window") == 0
    overlays, sent = graph.listen(Image, "overlay", 1), graph.listen(msg.Window, "window", 1)
    still = frames[-1]

    def repeat():
        still.header.stamp.nanosec += 50_000_000
        still.header.stamp.sec += still.header.stamp.nanosec // 10**9
        still.header.stamp.nanosec %= 10**9
        camera.publish(still)

    graph.wait(lambda: overlays and sent, repeat)
    drawn, plain = decode_raw(overlays[-1]), decode_compressed(still)
    assert 0.01 < (drawn != plain).any(axis=2).mean() < 0.5
    assert sent[-1].frames[-1].data == array("B", plain.tobytes())
    assert stop(process) == 0
