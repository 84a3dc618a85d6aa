import sqlite3
from contextlib import closing

import numpy as np
import pytest

pytest.importorskip("rclpy")

from drivecap_ros.msg import Annotation, Window, WindowSpec
from rclpy.serialization import deserialize_message

from drivecap_ros.captioning.grounded_captioner import SPEC
from drivecap_ros.cli.main import main
from drivecap_ros.drive.types import MotionSample
from drivecap_ros.nodes.conversion import spec_message
from drivecap_ros.nodes.graph import LATCHED
from drivecap_ros.sources.bag import Bag


def test_a_converted_bag_replays_through_the_player_and_the_window_node(graph, demo_bag, tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "drive").symlink_to(demo_bag)
    (source / "drive.captions.csv").write_text("start,end,narration,reasoning\n1,4.5,it stops,for a light\n")
    assert main(["convert", str(source), str(tmp_path / "bags"), "--long-side", "160", "--rate", "3"]) == 0
    bag = tmp_path / "bags" / "drive"

    windows = graph.listen(Window, "window")
    graph.node.create_publisher(WindowSpec, "window_spec", LATCHED).publish(spec_message(SPEC))
    graph.start("window")
    graph.start("player", bag=str(bag), rate=10, loop=True)
    graph.wait(lambda: sum(len(window.heading) > 5 for window in windows) >= 5)
    with Bag(demo_bag) as original:
        t, speed = np.transpose(
            [(s.t, s.speed) for s in original if isinstance(s, MotionSample) and s.speed is not None]
        )
    for window in (window for window in windows if window.speed):
        now = window.header.stamp.sec + window.header.stamp.nanosec * 1e-9 - 1
        assert window.speed[-1] == pytest.approx(
            np.interp(now + window.motion_offsets[-1], t, speed), abs=0.1
        )
        assert window.frames[-1].width == 160

    with closing(sqlite3.connect(bag / "drive.db3")) as database:
        query = "SELECT data FROM messages JOIN topics ON topic_id = topics.id WHERE name = ?"
        ((data,),) = database.execute(query, ["/drivecap/annotation"])
    said = deserialize_message(data, Annotation)
    assert (said.version, said.start, said.end, said.reasoning) == (1, 1, 4.5, "for a light")
