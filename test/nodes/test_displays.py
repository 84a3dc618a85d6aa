"""What people see and hear: markers, the RViz file and speech."""

import shutil
import wave
from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from visualization_msgs.msg import Marker, MarkerArray

from drivecap_ros.nodes.processes import stop

RVIZ = yaml.safe_load((Path(__file__).parents[2] / "config" / "drivecap.rviz").read_text())


@pytest.mark.parametrize("graph", ["/drivecap"], indirect=True)
def test_markers_have_normal_spaces_and_show_in_our_rviz_file_without_a_transform(graph):
    manager = RVIZ["Visualization Manager"]
    assert all(display["Class"].startswith("rviz_default_plugins/") for display in manager["Displays"])
    topics = {d["Class"].split("/")[1]: d["Topic"]["Value"] for d in manager["Displays"] if "Topic" in d}
    assert topics["Image"] == "/drivecap/overlay"
    arrays = graph.listen(MarkerArray, topics["MarkerArray"])
    publisher = graph.node.create_publisher(msg.DrivingCaption, "caption", 10)
    control = msg.PredictedControl(offsets=[1.0, 2.0], speed=[5.0, 5.0], heading_change=[0.2, 0.4])
    caption = msg.DrivingCaption(
        narration="the car turns left", reasoning="to park", control=control, speed=5.0
    )
    graph.start("markers")
    graph.wait(lambda: arrays, lambda: publisher.publish(caption))

    text, path = arrays[0].markers
    assert (text.type, text.text) == (Marker.TEXT_VIEW_FACING, "the car turns left\nto park")
    assert 0.2 < text.scale.x / text.scale.z < 0.7
    assert (path.points[-1].x, path.points[-1].y) == pytest.approx((9.74, 1.97), abs=0.02)
    for marker in text, path:
        assert marker.header.frame_id == manager["Global Options"]["Fixed Frame"]
        assert (marker.action, marker.lifetime.sec, marker.pose.orientation.w) == (Marker.ADD, 3, 1)

    caption.control = msg.PredictedControl()
    graph.wait(lambda: arrays[-1].markers[1].action == Marker.DELETE, lambda: publisher.publish(caption))


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="no espeak-ng")
def test_speech_skips_what_passed_during_a_sentence_and_does_not_repeat(graph, tmp_path):
    publisher = graph.node.create_publisher(msg.DrivingCaption, "caption", 10)
    process = graph.start("speech", wav=str(tmp_path / "said.wav"))
    first = "the car slows down because a pedestrian is crossing the street"

    def say(action, narration):
        return lambda: publisher.publish(msg.DrivingCaption(action=action, narration=narration))

    graph.wait(lambda: first in graph.log, say("slowing", first))
    say("turn_left", "the car turns left")()
    graph.wait(lambda: "the car stops" in graph.log, say("stopped", "the car stops"))
    repeats = []
    graph.wait(lambda: len(repeats) > 15, lambda: repeats.append(say("stopped", "the car stops")()))
    assert stop(process) == 0
    assert [line.split("said: ")[1] for line in graph.log.splitlines() if "said: " in line] == [
        first,
        "the car stops",
    ]
    with wave.open(str(tmp_path / "said.wav")) as sound:
        assert sound.getnframes() > 3 * sound.getframerate()
