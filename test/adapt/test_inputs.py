"""Frames, pixels and text, against the authors' code."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch

from drivecap_ros.captioning.adapt_captioner import clip_spec, signals_at
from drivecap_ros.drive.buffer import WindowBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.pictures import centre_square
from drivecap_ros.drive.types import MotionSample, RawFrame
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.model.swin import PatchEmbedding
from drivecap_ros.model.word_pieces import WordPieces
from drivecap_ros.sources.recording import Recording
from drivecap_ros.sources.windows import needed_frames, whole_window, windows
from tools import synthetic_adapt as synthetic

PREPROCESS, TEXT = synthetic.golden("preprocess"), synthetic.golden("tokenisation")
BLACK = np.zeros((224, 224, 3), np.uint8)


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    return WordPieces.beside(tmp_path_factory.mktemp("alone") / "model.bin")


def recording(count, loads, table=()):
    def frame(index):
        return RawFrame(index / 30, lambda: loads.append(index) or BLACK)

    return Recording(Path("drive"), count / 30, lambda _: map(frame, range(count)), table)


def numbers(window):
    return [round(frame.t * 30) for frame in window.frames]


def test_pixels():
    frame = synthetic.clip(4, 1, 720, 1280)[0]
    assert hashlib.sha256(frame).hexdigest() == PREPROCESS["frame"]["sha256"]
    square = centre_square(frame, 224)
    assert hashlib.sha256(square).hexdigest() == PREPROCESS["frame"]["demo"]["crop_uint8_sha256"]
    embedding = PatchEmbedding(32)
    normalised = (torch.tensor(square) - embedding.mean[:3]) / embedding.std[:3]
    expected = np.load(synthetic.GOLDEN / "preprocess.npz")["demo"]
    np.testing.assert_allclose(normalised.permute(2, 0, 1)[:, ::7, ::7], expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(1280, 720), (3, 5), (224, 225), (100, 100)])
def test_any_frame_becomes_the_square(shape):
    assert centre_square(np.zeros((*shape, 3), np.uint8), 224).shape == BLACK.shape


@pytest.mark.parametrize("frames", [8, 32])
def test_a_whole_input_is_sampled_as_the_authors_do(frames):
    for count, expected in PREPROCESS["video_indices"][str(frames)].items():
        loads = []
        (window,) = whole_window(recording(int(count), loads), clip_spec(AdaptConfig(frames), None))
        assert numbers(window) == expected
        assert loads == sorted(set(expected))


def test_a_model_that_reads_signals_gets_them_for_all_of_a_whole_input():
    spec = clip_spec(AdaptConfig(4, input_signals=("speed",)), None)
    (window,) = whole_window(recording(901, [], [MotionSample(t, t / 2) for t in range(31)]), spec)
    times = np.array([frame.t for frame in window.frames])
    assert signals_at(times, window.motion)[:, 1].tolist() == [0, 5, 10, 15]


def test_sliding_windows_span_five_seconds_and_reduce_each_frame_once():
    loads, spec = [], clip_spec(AdaptConfig(6), None)
    cut = {w.t: w for w in windows(recording(301, loads, [MotionSample(9.5, 3.0)]), spec, 2)}
    assert numbers(cut[1.0]) == [0, 6, 12, 18, 24, 30]
    assert numbers(cut[10.0]) == [150, 180, 210, 240, 270, 300]
    assert cut[10.0].motion.speed[-1] == 3
    assert loads == list(range(301))
    needed = np.flatnonzero(needed_frames(np.arange(301) / 30, spec, 2))
    assert set(needed) == {number for window in cut.values() for number in numbers(window)}


def test_a_faulty_frame_is_reported_once_and_replaced():
    def faulty():
        raise DrivecapError("not a picture")

    buffer = WindowBuffer(clip_spec(AdaptConfig(2), 1.0))
    for t, load in enumerate([lambda: BLACK, faulty, lambda: BLACK]):
        buffer.add_frame(RawFrame(t / 2, load))
    buffer.add_frame(RawFrame(1.5, lambda: BLACK))
    with pytest.raises(DrivecapError, match="not a picture"):
        buffer.window()
    assert [frame.t for frame in buffer.window().frames] == [1.0, 1.5]


def test_the_vocabulary_is_berts(pieces):
    assert (
        hashlib.sha256("".join(f"{t}\n" for t in pieces.tokens).encode()).hexdigest() == TEXT["vocab_sha256"]
    )


@pytest.mark.parametrize("example", TEXT["training"])
def test_tokenisation(pieces, example):
    for sentence, first, length in zip(("action", "justification"), (0, 15), example["lengths"], strict=True):
        ids = [pieces.start, *pieces.encode(example[sentence])[:13], pieces.end]
        assert ids == example["input_ids"][first : first + length]


@pytest.mark.parametrize("example", TEXT["detokenise"])
def test_detokenisation(pieces, example):
    assert pieces.decode(example["ids"]) == example["text"]


@pytest.mark.parametrize("width", [64, 80, 114])
def test_a_margin_surrounds_the_same_square(width):
    image = synthetic.clip(1, 1, 64, width)[0]
    wide = centre_square(image, 64, margin=25)
    assert wide.shape == (64, 114, 3)
    assert np.array_equal(wide[:, 25:-25], centre_square(image, 64))
    assert np.array_equal(wide[:, (114 - width) // 2 :][:, :width], image)
