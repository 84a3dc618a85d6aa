"""Verdicts on a clock of the test's own, so that their timing can be checked."""

import numpy as np
import pytest

from drivecap_ros.drive.types import MotionSample, RawFrame, WindowSpec
from drivecap_ros.nodes.feed import Feed
from drivecap_ros.nodes.health import Health, Level, Meter
from drivecap_ros.nodes.progress import Progress

LINK = Health(Level.OK, "reading", {"rate_hz": 30.0})


def test_a_meter_gives_the_rate_from_the_start_and_notices_silence_within_three_seconds():
    meter = Meter()
    for k in range(300):
        meter.tick(k / 30)
        if k in (15, 299):
            assert meter.rate(k / 30) == pytest.approx(30, abs=0.5)
    assert (meter.running(12), meter.running(13), meter.rate(13)) == (True, False, 0)


def fed(stamp_at, sample_at=lambda t: MotionSample(t, 5.0), seconds=4):
    """A feed after some seconds at 30 Hz, with its camera's meter and its windows."""
    feed, camera, windows = Feed(5.0), Meter(), []
    feed.want(WindowSpec((-0.2, 0.0), 64, 2.0))
    for now in np.arange(30 * seconds + 1) / 30:
        camera.tick(now)
        feed.note_motion("/odom", sample_at(now), now)
        feed.add_motion(sample_at(now))
        feed.note_frame(stamp_at(now), True, now)
        windows.append(feed.add_frame(RawFrame(stamp_at(now), lambda: np.zeros((16, 16, 3), np.uint8)), now))
    return feed, camera, [window for window in windows if window]


def test_sound_input_is_paced_and_healthy():
    feed, camera, windows = fed(lambda now: now)
    assert [window.t for window in windows] == pytest.approx(np.arange(1, 21) / 5)
    assert feed.camera_health(LINK, camera, False, 4).level is Level.OK
    assert feed.motion_health({"/odom": LINK}, camera, False, 4).level is Level.OK


def test_a_camera_that_has_just_stopped_is_not_blamed_on_lost_frames():
    feed, camera = Feed(5.0), Meter()
    for k in range(41):
        camera.tick(k / 10)
    assert camera.rate(6.4) < 3
    assert feed.camera_health(LINK, camera, False, 6.4).level is Level.OK


def test_a_frozen_stamp_is_the_reason_for_silence():
    feed, camera, windows = fed(lambda _: 7.0)
    health = feed.camera_health(LINK, camera, False, 4)
    assert (windows, health.level, health.values["dropped"]) == ([], Level.ERROR, 120)
    assert health.message == "no usable frame: its stamp is the same as the last frame's"


def test_crawling_stamps_are_the_reason_for_silence():
    feed, camera, windows = fed(lambda now: now / 1000)
    assert not windows
    assert "the stamps advance too slowly" in feed.camera_health(LINK, camera, False, 4).message


def test_a_frame_out_of_order_is_dropped_and_keeps_the_history():
    feed, camera, windows = fed(lambda now: now - 0.1 * (now == 2))
    values = feed.camera_health(LINK, camera, False, 4).values
    assert (values["dropped"], values["time_resets"], len(windows[-1].motion.t)) == (1, 0, 61)


def test_an_imu_alone_is_no_speed():
    feed, camera, _ = fed(lambda now: now, lambda t: MotionSample(t, yaw_rate=0.1))
    message = feed.motion_health({"/odom": LINK}, camera, False, 4).message
    assert message == "no speed comes on /odom, so captions come from the video alone"


def test_a_slow_model_is_told_apart_from_a_lack_of_windows():
    progress = Progress("adapt", "torch fp32", active_since=0.0, busy_since=1.0)
    progress.windows.tick(4.0)
    assert progress.health(0, 5.0).message == "the model is slow: 4 s or more for a caption on torch fp32"
    assert progress.health(0, 7.0).message.startswith("no window for 3 s")
