import numpy as np
import pytest

pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage

from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.messages import stamp_of


def test_waits_for_a_subscriber_then_loops_with_a_clock(graph, demo_bag):
    ticks = graph.listen(Clock, "clock")
    odometry = graph.listen(Odometry, "odom")
    graph.start("player", "-r", "/clock:=clock", bag=str(demo_bag), rate=10, loop=True, clock=True)
    graph.wait(lambda: "waiting for subscribers" in graph.log and graph.node.count_publishers("odom"))
    assert not ticks and not odometry

    frames = graph.listen(CompressedImage, "image", 1000)
    graph.wait(lambda: (np.diff([stamp_of(frame) for frame in frames]) < 0).any())
    with Bag(demo_bag) as bag:
        start, end = bag.start_stamp, bag.start_stamp + bag.duration
    # A busy machine may lose some of what comes ten times too fast, but a pass spans the drive.
    for times in (
        [stamp_of(frame) for frame in frames],
        [stamp_of(message) for message in odometry],
        [tick.clock.sec + tick.clock.nanosec * 1e-9 for tick in ticks],
    ):
        assert start - 1 < min(times) < start + 10
        assert end - 10 < max(times) < end + 1
