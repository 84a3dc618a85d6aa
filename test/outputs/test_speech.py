import shutil
import wave
from dataclasses import replace

import numpy as np
import pytest

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Action, Evidence, Kind
from drivecap_ros.outputs.announcer import Announcer
from drivecap_ros.outputs.speech import Voice, soundtrack

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="no espeak-ng")


def samples(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16), file.getframerate()


def test_only_a_new_action_or_reason_is_news_and_flicker_is_not_repeated(caption):
    stopped = replace(caption, action=Action.STOPPED, narration="the car is stopped")
    walker = replace(stopped, reasoning="for a pedestrian", evidence=(Evidence(Kind.PEDESTRIAN, 0.9),))
    script = [
        (0, caption, True),
        (1, replace(caption, narration="the car brakes"), False),
        (2, replace(caption, reasoning="", evidence=()), False),
        (3, stopped, True),
        (4, caption, False),
        (5, stopped, False),
        (6, walker, True),
        (60, walker, False),
        (61, replace(caption, narration="", reasoning=""), False),
        (62, caption, True),
    ]
    announcer = Announcer()
    for t, heard, expected in script:
        assert announcer.is_news(heard, t) == expected, t
        if expected:
            announcer.said(heard, t)


@needs_espeak
@pytest.mark.parametrize("text", ["--version", "-w other.wav", "$(touch other); `touch other`", "café\nà 5"])
def test_any_text_is_just_spoken(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    with Voice(aloud=False) as voice:
        sound, rate = samples(voice.synthesise(text))
    assert len(sound) > 0.4 * rate and sound.max() > 5000
    assert not list(tmp_path.iterdir())


@needs_espeak
def test_a_soundtrack_keeps_sentences_at_their_times(tmp_path):
    with Voice(aloud=False) as voice:
        clip = voice.synthesise("stop")
        word, rate = samples(clip)
        with soundtrack(tmp_path / "out.wav", clip) as track:
            assert track.add(0, clip) == len(word) / rate
            track.add(3, clip)
            with pytest.raises(DrivecapError, match="4 GB"):
                track.add(10**6, clip)
    expected = np.concatenate([word, np.zeros(3 * rate - len(word)), word])
    assert np.array_equal(samples(tmp_path / "out.wav")[0], expected)


@needs_espeak
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"voice": "nobody"}, "espeak-ng failed: .*voice"),
        ({"program": "/no/such/engine"}, "apt install espeak-ng"),
        ({"engine": "piper", "program": "true", "voice": "absent.onnx"}, "path of an .onnx file"),
    ],
)
def test_an_engine_that_cannot_speak_says_why(options, cause):
    with pytest.raises(DrivecapError, match=cause), Voice(aloud=False, **options) as voice:
        voice.synthesise("ready")
