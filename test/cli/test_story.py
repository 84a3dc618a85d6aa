import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from drivecap_ros import api
from drivecap_ros.captioning.support import kinds_cited
from drivecap_ros.cli.main import main
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.outputs.story import paragraphs, story_lines
from drivecap_ros.outputs.video import OverlayVideo
from drivecap_ros.story.teller import Sentence, Storyteller


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with 1.2 s of video of a car that stands."""
    with OverlayVideo(tmp_path / "drive.mp4") as video:
        for k in range(12):
            video.write(k / 10, np.full((360, 640, 3), 100 + k, np.uint8), None)
    (tmp_path / "log.txt").write_text("t,speed_mps\n" + "".join(f"{k / 10},0\n" for k in range(12)))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_demo_story_has_its_five_events_in_order_and_nothing_false(demo_bag, tmp_path):
    outputs = [tmp_path / f"story.{ending}" for ending in ("jsonl", "txt", "srt", "vtt")]
    assert main(["story", str(demo_bag), *(f"--output={path}" for path in outputs)]) == 0
    story = [json.loads(line) for line in outputs[0].read_text().splitlines()]
    assert all(set(sentence) == {"source", "chapter", "start", "end", "text"} for sentence in story)
    for path in outputs[1:]:
        assert all(sentence["text"] in path.read_text() for sentence in story)
    assert outputs[2].read_text().startswith("1\n00:00:00,000 --> ")

    events = {
        3: "driv.*traffic",
        11: "stop.*pedestrian",
        20: "stop.*red",
        27: "accelerates.*green",
        31: "left",
    }
    told = [
        [s for s in story if s["start"] <= t <= s["end"] and re.search(e, s["text"])]
        for t, e in events.items()
    ]
    places = [story.index(sentence) for (sentence,) in told]
    assert places == sorted(set(places)) and len(story) <= 7

    spans = json.loads((demo_bag.parent / "labels.json").read_text())["drive"]["spans"]
    words = {
        "driv": "cruising",
        "slow": "slowing",
        "stop": "stopped",
        "accel": "accelerating",
        "left": "turn_left",
    }
    for sentence in story:
        during = [s for s in spans if min(s["end"], sentence["end"]) - max(s["start"], sentence["start"]) > 1]
        said = {action for word, action in words.items() if word in sentence["text"]}
        assert said and said <= {span["action"] for span in during}
        assert kinds_cited(normalise(sentence["text"])) <= {
            kind for span in during for kind in span["visible"]
        }
        assert not re.search("right|back|revers", sentence["text"])


def test_the_command_prints_what_the_function_returns(folder, capsys):
    (sentence,) = api.story("drive.mp4", signals="log.txt")
    assert (sentence.start, sentence.end, sentence.chapter) == (0, 1, 1) and "stop" in sentence.text
    assert main(["story", "drive.mp4", "--signals", "log.txt"]) == 0
    assert capsys.readouterr().out == f"   0.0 to    1.0 s  {sentence.text}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.mp4 -o old.txt", "absent.mp4: no such file"),
        ("drive.mp4 -o out.csv", "must be one of .txt, .jsonl, .srt, .vtt"),
        ("drive.mp4 --signals log.txt -o log.txt", "would replace the signal table"),
        ("drive.mp4 --dbc log.txt -o log.txt", "would replace the DBC file"),
        ("drive.mp4 -o old.txt -o nowhere/new.srt", "does not exist"),
        ("drive.mp4 -o old.txt --story-model absent", "absent: no such story model"),
        ("drive.mp4 -o old.txt --story-model log.txt", "this needs a story model"),
        ("drive.mp4 -o old.txt --rate 0", "the rate must be"),
    ],
)
def test_a_fault_is_one_line_and_loses_nothing(folder, capsys, arguments, cause):
    (folder / "old.txt").write_text("old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["story", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    ["story frames -o times.txt", "caption frames -o timestamps.csv", "caption . -o timestamps.csv"],
)
def test_the_times_of_frames_are_never_replaced(folder, capsys, command):
    (folder / "frames").mkdir()
    for name in "frames/1.png", "frames/2.png", command.split()[-1]:
        (folder / name).write_text("0\n1\n")
    assert main(command.split()) == 1
    assert "would replace the frame times" in capsys.readouterr().err


def test_a_folder_of_recordings_is_not_taken_for_its_one_bag(folder, demo_bag, capsys):
    (folder / "other.db3").symlink_to(next(demo_bag.glob("*.db3")))
    assert main(["story", "."]) == 1
    assert "the folder is not one bag" in capsys.readouterr().err


def test_chapters_have_headings_and_paragraphs():
    story = [Sentence(0, 4, "A.", 1), Sentence(4, 9.5, "B.", 1), Sentence(70, 81, "C.", 2)]
    assert paragraphs(story) == "A. B.\n\nC."
    assert list(story_lines(story)) == [
        *("Chapter 1", "   0.0 to    4.0 s  A.", "   4.0 to    9.5 s  B."),
        *("", "Chapter 2", "  70.0 to   81.0 s  C."),
    ]


def test_once_compiled_a_story_imports_no_torch():
    Storyteller()
    script = """
import sys
from drivecap_ros.drive.types import Action, Caption
from drivecap_ros.story.teller import Storyteller
assert Storyteller().tell([Caption(t, Action.TURN_LEFT, "", "", 1, (), None) for t in (1, 2, 3)])
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
