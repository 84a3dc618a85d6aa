"""The window node as a process, against the faults that users report of real cameras."""

import time
from array import array

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from drivecap_ros.sources.images import decode_raw
from drivecap_ros.sources.messages import stamp_of

from .rig import CAMERA, MOTION, Rig, header, odometry, raw

RED = [255, 0, 0]


def compressed(t):
    _, data = cv2.imencode(".png", np.full((36, 64, 3), RED[::-1], np.uint8))
    return CompressedImage(header=header(t), format="png", data=array("B", data.tobytes()))


def is_red(window):
    return np.abs(decode_raw(window.frames[-1]).astype(int) - RED).max() <= 3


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
