from dataclasses import replace

import av
import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Box, Evidence, Kind
from drivecap_ros.outputs.overlay import draw_overlay
from drivecap_ros.outputs.video import OverlayVideo


def grey(width, height):
    return np.full((height, width, 3), 128, np.uint8)


@pytest.mark.parametrize(("width", "height"), [(1242, 375), (1280, 720), (540, 960), (3840, 2160)])
def test_box_is_on_the_evidence_and_text_leaves_the_road_clear(caption, width, height):
    image = grey(width, height)
    drawn = draw_overlay(image, caption)
    assert (image == 128).all()
    (red,) = np.nonzero(drawn[round(0.18 * height), :, 0] > 200)
    assert (red.min() / width, red.max() / width) == pytest.approx((0.49, 0.51), abs=0.012)
    assert (drawn[round(0.3 * height) : round(0.8 * height)] == 128).all()
    assert (drawn[round(0.8 * height) :] == 255).all(axis=2).any()


@pytest.mark.parametrize("change", [{"narration": "x"}, {"reasoning": ""}, {"speed": 9.0}, {"control": None}])
def test_every_part_is_shown(caption, change):
    image = grey(640, 360)
    assert (draw_overlay(image, caption) != draw_overlay(image, replace(caption, **change))).any()


@pytest.mark.parametrize("size", [(16, 16), (16, 400), (400, 16)])
def test_nothing_overflows(caption, size):
    seen = Evidence(Kind.PEDESTRIAN, 1, Box(-0.1, 0, 1.1, 1)), Evidence(Kind.CLEAR_ROAD, 1)
    drawn = draw_overlay(grey(*size), replace(caption, evidence=seen, reasoning="long " * 80))
    assert drawn.shape == grey(*size).shape


def test_video_keeps_every_frame_its_time_and_its_colour(tmp_path):
    image = np.full((75, 121, 3), (200, 30, 30), np.uint8)
    with OverlayVideo(tmp_path / "out.mp4") as video:
        for t in 100, 100.1, 100.15, 101, 101.1:
            video.write(t, image, None)
        video.write(0, image[:40], None)  # a bag that loops, with another camera
    with av.open(str(tmp_path / "out.mp4")) as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].codec_context.name == "h264"
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.15, 1, 1.1, 1.2])
    assert (frames[0].width, frames[0].height, frames[0].format.name) == (122, 76, "yuv420p")
    assert frames[0].to_ndarray(format="rgb24")[9, 9].tolist() == pytest.approx((200, 30, 30), abs=4)
    content = (tmp_path / "out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_unfinished_video_leaves_nothing(tmp_path, caption):
    with pytest.raises(KeyboardInterrupt), OverlayVideo(tmp_path / "out.mp4") as video:
        video.write(0, grey(64, 64), caption)
        raise KeyboardInterrupt
    with pytest.raises(DrivecapError, match="no frames"), OverlayVideo(tmp_path / "out.mp4"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("width", [320, 480, 640, 960, 1280])
def test_words_stand_further_apart_than_letters(caption, width):
    six_words = "the car stays at the rear"
    plain = replace(caption, narration=six_words, reasoning="", evidence=(), control=None, speed=None)
    ink = (draw_overlay(grey(width, width * 9 // 16) // 128, plain) > 120).any(axis=(0, 2))
    gaps = np.sort(np.diff(np.flatnonzero(ink)) - 1)
    assert gaps[-5] >= max(2 * gaps[-6], 5)
