import av
import cv2
import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.sources.video import Video

RED = 220, 20, 20


def first_image(path):
    return next(Video(path).frames()).load()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_shown_as_a_player_would(make_video, degrees, mirrored):
    stored = first_image(make_video("plain.mp4", [0, 0.1]))
    path = make_video(
        times=[0, 0.1], setup=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored)
    )
    upright = np.rot90(stored, degrees // 90)
    np.testing.assert_array_equal(first_image(path), upright[:, ::-1] if mirrored else upright)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_times_count_from_the_first_frame_at_a_variable_rate(make_video, name):
    times = np.array([0, 0.03, 0.1, 0.12, 0.5, 0.6, 1.4])
    frames = list(Video(make_video(name, times + 7)).frames())
    assert [frame.t for frame in frames] == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("v.avi", "libx264", "yuv420p"),
        ("v.avi", "mjpeg", "yuvj420p"),
        ("v.h264", "libx264", "yuv420p"),
        ("v.webm", "libvpx", "yuv420p"),
        ("v.mov", "mpeg4", "yuv420p"),
    ],
)
def test_every_frame_comes_in_order(make_video, name, codec, pix_fmt):
    frames = list(Video(make_video(name, codec=codec, pix_fmt=pix_fmt)).frames())
    assert [frame.t for frame in frames] == pytest.approx(np.arange(90) / 30, abs=1e-3)
    assert [frame.load()[40:].sum((0, 2)).argmax() for frame in frames] == list(range(90))


def test_joined_transport_streams_play_on(make_video):
    path = make_video("v.ts")
    path.write_bytes(path.read_bytes() * 2)
    assert [frame.t for frame in Video(path).frames()] == pytest.approx(np.arange(180) / 30)


@pytest.mark.parametrize(
    ("pix_fmt", "size", "corner"),
    [("yuv420p10le", (96, 64), RED), ("yuv444p", (97, 63), RED), ("gray", (96, 64), (80, 80, 80))],
)
def test_pixel_formats_become_rgb(make_video, pix_fmt, size, corner):
    image = first_image(make_video(times=[0, 0.1], size=size, pix_fmt=pix_fmt))
    assert image.shape == (size[1], size[0], 3)
    assert image.flags.c_contiguous
    assert image[5, 5].tolist() == pytest.approx(corner, abs=8)


def test_stated_colour_matrix_is_used(make_video):
    def bt709(stream):
        stream.codec_context.colorspace = 1

    # The same stored values mean another colour under BT.709.
    assert first_image(make_video(times=[0, 0.1], setup=bt709))[5, 5].tolist() == pytest.approx(
        (237, 39, 16), abs=6
    )


def test_wide_pixels_are_made_square(make_video):
    def anamorphic(stream):
        stream.codec_context.sample_aspect_ratio = 2

    assert first_image(make_video(times=[0, 0.1], setup=anamorphic)).shape == (64, 192, 3)


def test_skipping_frames_changes_no_pixel(make_video):
    video = Video(make_video())
    everything = {frame.t: frame.load() for frame in video.frames()}
    for seed in range(5):
        wanted = np.random.default_rng(seed).random(90) < 0.2
        frames = list(video.frames(wanted))
        assert [frame.t for frame in frames] == video.times[wanted].tolist()
        assert all(np.array_equal(frame.load(), everything[frame.t]) for frame in frames)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.8, 0.99])
@pytest.mark.parametrize("index_first", [False, True])
def test_truncated_mp4_is_refused_on_opening(make_video, share, index_first):
    path = make_video(index_first=index_first)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share * (1 if index_first else 0.9))])
    with pytest.raises(DrivecapError, match=r"truncated|cut off"):
        Video(path)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_video_cut_between_frames_is_refused(make_video, name):
    path = make_video(name, index_first=name == "v.mp4")
    with av.open(str(path)) as container:
        position = list(container.demux())[45].pos
    path.write_bytes(path.read_bytes()[:position])
    with pytest.raises(DrivecapError, match=r"truncated: it stops at 1\.\d s of 3\.\d s"):
        Video(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.mp4", None, "no such file"),
        ("empty.mp4", b"", "the file is empty"),
        ("text.mp4", b"not a video\n" * 50, "not a video"),
        ("notes.txt", b"not a video\n" * 500, "not a video"),
        ("drive.csv", b"t,speed\n", "give it with --signals"),
        ("photo.png", cv2.imencode(".png", np.zeros((64, 64), np.uint8))[1].tobytes(), "single picture"),
        ("photo.jpg", cv2.imencode(".jpg", np.zeros((64, 64), np.uint8))[1].tobytes(), "single picture"),
        ("words.srt", b"1\n00:00:00,000 --> 00:00:01,000\nhello\n\n", "no video stream"),
        ("text.bag", b"not a bag\n" * 50, "damaged or unreadable"),
        ("text.db3", b"not a bag\n" * 500, "damaged or unreadable"),
        ("text.mcap", b"not a bag\n" * 50, "damaged or unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_input_is_named_in_one_line(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(DrivecapError, match=f"^[^\n]*{name}: .*{cause}.*$"), open_recording(tmp_path / name):
        pass


@pytest.mark.parametrize("name", ["v.mp4", "v.ts", "v.avi"])
def test_a_span_has_the_same_times_and_pixels(make_video, name):
    path = make_video(name)
    path.with_suffix(".csv").write_text("t,speed_mps\n0,1\n1,1\n2,1\n2.7,1\n3,1\n")
    with open_recording(path) as recording:
        span = recording.between(2.6, 2.8)
        expected = [item for item in recording if 2.6 <= item.t <= 2.8]
        assert [item.t for item in span] == [item.t for item in expected]
        assert len(span.frame_times()) == len(expected) - 1 > 4
        for ours, whole in zip(span, expected, strict=True):
            assert ours == whole if hasattr(ours, "speed") else np.array_equal(ours.load(), whole.load())


def test_4k_is_read(make_video):
    image = first_image(make_video("v.avi", [0], (3840, 2160), "mjpeg", "yuvj420p"))
    assert image.shape == (2160, 3840, 3)
    assert image[5, 5].tolist() == pytest.approx(RED, abs=8)


def test_frame_rate_is_limited(make_video):
    with pytest.raises(DrivecapError, match="to 1000 Hz, not 3000"):
        Video(make_video(times=np.arange(30) / 3000))


def test_frame_size_is_limited(make_video):
    with pytest.raises(DrivecapError, match="8200x16; each side must be 16 to 8192"):
        Video(make_video(times=[0], size=(8200, 16)))


def test_a_tag_that_is_not_utf_8_does_no_harm(make_video):
    path = make_video("v.mkv", [0, 0.1], setup=lambda stream: stream.metadata.update(title="Munchen"))
    content = path.read_bytes()
    assert b"Munchen" in content
    path.write_bytes(content.replace(b"Munchen", "München".encode("latin-1")))
    assert [frame.t for frame in Video(path).frames()] == pytest.approx([0, 0.1])
