"""The real detector on real footage."""

from dataclasses import replace

import numpy as np
import pytest

from drivecap_ros.drive.types import Action, Frame, Kind, RawFrame, Trend, Window, WindowSpec
from drivecap_ros.perception.scene import FRAME_OFFSETS, LONG_SIDE, Perception, Scene
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.windows import windows


@pytest.fixture(scope="module")
def perception():
    return Perception(Runtime())


def last_scene(perception, path, start, end, change=lambda image: image):
    perception.reset()
    with open_recording(path) as recording:
        for window in windows(recording, WindowSpec(FRAME_OFFSETS, LONG_SIDE, 4), 2):
            if window.t > end:
                break
            if window.t >= start:
                frames = tuple(Frame(f.t, np.ascontiguousarray(change(f.image))) for f in window.frames)
                scene = perception.observe(replace(window, frames=frames))
    return scene


@pytest.mark.parametrize(
    ("clip", "start", "end", "kinds", "apparent"),
    [
        ("kitti_raw_0011", 6, 8, {Kind.RED_LIGHT}, Action.UNKNOWN),
        ("kitti_raw_0009", 1, 4, {Kind.CLEAR_ROAD}, Action.UNKNOWN),
        ("kitti_odom_04", 0, 3, {Kind.LEAD_VEHICLE}, Action.UNKNOWN),
        ("camvid_0016E5", 1, 3, {Kind.GREEN_LIGHT, Kind.CYCLIST}, Action.MOVING),
        ("udacity_lot_light", 30, 32, {Kind.RED_LIGHT}, Action.STOPPED),
    ],
)
def test_real_clips(perception, data, clip, start, end, kinds, apparent):
    scene = last_scene(perception, data / "drives" / f"{clip}.mp4", start, end)
    assert ({seen.kind for seen in scene.evidence}, scene.apparent) == (kinds, apparent)


def test_the_box_is_on_the_light(perception, data):
    (light,) = last_scene(perception, data / "drives" / "udacity_lot_light.mp4", 9.5, 11).evidence
    assert light.box == pytest.approx((0.265, 0.325, 0.31, 0.475), abs=0.03)


def test_a_mirror_mirrors_the_detections(perception, demo_bag):
    with open_recording(demo_bag) as recording:
        image = next(item for item in recording if isinstance(item, RawFrame)).load()
    both = [Window(1, (Frame(1, np.ascontiguousarray(view)),), None) for view in (image, image[:, ::-1])]
    plain, mirrored = (perception.detect([window])[0].found for window in both)
    assert plain
    assert [(d.thing, d.score) for d in mirrored] == [(d.thing, d.score) for d in plain]
    assert [1 - d.box.right for d in mirrored] == pytest.approx([d.box.left for d in plain], abs=1e-6)


def test_a_light_is_read_on_windows_that_the_detector_skips(perception, demo_bag, monkeypatch):
    looks, detect = [], perception._detector.detect
    monkeypatch.setattr(perception._detector, "detect", lambda image: looks.append(1) or detect(image))
    (light, _) = last_scene(perception, demo_bag, 23, 25.5).evidence
    assert (light.kind, light.trend, len(looks)) == (Kind.GREEN_LIGHT, Trend.CHANGED, 3)


def test_an_underexposed_light_is_found(perception, data):
    scene = last_scene(perception, data / "drives" / "udacity_lot_light.mp4", 10, 11, lambda i: i // 3)
    assert [seen.kind for seen in scene.evidence] == [Kind.RED_LIGHT]


def test_a_grey_image_has_no_light_colour(perception, data):
    scene = last_scene(perception, data / "drives" / "camvid_0016E5.mp4", 1, 3, lambda i: i[..., [1, 1, 1]])
    assert Kind.GREEN_LIGHT not in {seen.kind for seen in scene.evidence}


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_shows_nothing(perception, level):
    perception.reset()
    image = np.full((360, 640, 3), level, np.uint8)
    assert perception.observe(Window(1, (Frame(0.8, image), Frame(1, image)), None)) == Scene(
        (), Action.UNKNOWN
    )


def test_any_frame_size_is_taken_even_mid_drive(perception):
    perception.reset()
    random, frames = np.random.default_rng(0), []
    for t, shape in enumerate([(1, 1), (2, 900), (900, 2), (65, 1280), (1280, 65), (1280, 720), (333, 333)]):
        image = random.integers(256, size=(*shape, 3), dtype=np.uint8)
        for now in (t, t + 0.5):
            frames.append(Frame(now, image))
            scene = perception.observe(Window(now, tuple(frames[-2:]), None))
        assert {seen.kind for seen in scene.evidence} <= {Kind.CLEAR_ROAD}
