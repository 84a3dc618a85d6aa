from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")

from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import (
    Action,
    Box,
    Caption,
    Control,
    Evidence,
    Frame,
    Kind,
    Motion,
    Trend,
    Window,
    WindowSpec,
)
from drivecap_ros.nodes.conversion import (
    LiveWindow,
    caption_from,
    caption_message,
    time_message,
    window_from,
    window_message,
)

T = 1_700_000_000.25
HEADER = Header(stamp=time_message(1_700_000_000_250_000_000), frame_id="camera")
PIXELS = np.random.default_rng(0).integers(0, 256, (2, 17, 31, 3), np.uint8)
FRAMES = Frame(T - 0.25, PIXELS[0]), Frame(T, PIXELS[1, :, ::-1])
MOTION = Motion(T + np.array([-1.0, -0.5]), np.array([3.0, -2.0]), np.array([0.0, 7.0]))
LIVE = LiveWindow(Window(T, FRAMES, MOTION), WindowSpec((-0.2, 0.0), 640, 4.0), HEADER, "/camera", 12.5)

fractions = st.floats(0, 1, width=32)
speeds = st.floats(-50, 50, width=32)
triples = st.tuples(speeds, speeds, speeds)
evidence = st.builds(
    Evidence,
    st.sampled_from(Kind),
    fractions,
    st.none() | st.builds(Box, *[fractions] * 4),
    st.sampled_from(Trend),
)
words = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
captions = st.builds(
    Caption,
    st.just(LIVE.elapsed),
    st.sampled_from(Action),
    words,
    words,
    fractions,
    st.lists(evidence, max_size=3).map(tuple),
    st.none() | st.builds(Control, triples, triples, triples),
    st.none() | speeds,
)


def over_the_wire(message):
    return deserialize_message(serialize_message(message), type(message))


@given(captions)
def test_a_caption_survives_the_wire(caption):
    message = over_the_wire(caption_message(caption, LIVE, "grounded", 1_095_000_000))
    assert caption_from(message) == caption
    assert (message.header, message.control.header, message.source) == (HEADER, HEADER, "/camera")
    assert (message.version, message.inference_time.sec, message.inference_time.nanosec) == (1, 1, 95_000_000)


def test_names_from_a_later_release_pass():
    seen = Evidence(Kind.CYCLIST, 0.5), Evidence(Kind.PEDESTRIAN, 0.5)
    message = caption_message(Caption(0, Action.SLOWING, "a", "b", 0.5, seen, None), LIVE, "grounded", 0)
    message.action, message.evidence[0].kind, message.evidence[1].trend = "parking", "tram", "waving"
    caption = caption_from(message)
    assert (caption.action, caption.evidence) == (Action.UNKNOWN, seen[1:])


@pytest.mark.parametrize("motion", [MOTION, replace(MOTION, heading=None), None])
def test_a_window_survives_the_wire(motion):
    sent = replace(LIVE, window=Window(T, FRAMES, motion))
    got = window_from(over_the_wire(window_message(sent)))
    assert replace(got, window=None) == replace(sent, window=None)
    assert got.window.t == T
    np.testing.assert_equal([vars(frame) for frame in got.window.frames], [vars(frame) for frame in FRAMES])
    np.testing.assert_equal(got.window.motion and vars(got.window.motion), motion and vars(motion))


@pytest.mark.parametrize(
    "damage",
    [
        lambda message: message.frames.pop(),
        lambda message: message.frames[0].data.pop(),
        lambda message: message.speed.pop(),
        lambda message: message.heading.pop(),
        lambda message: message.motion_offsets.reverse(),
    ],
)
def test_a_damaged_window_is_refused(damage):
    message = window_message(LIVE)
    damage(message)
    with pytest.raises(DrivecapError):
        window_from(message)
