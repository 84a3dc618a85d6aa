import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from drivecap_ros.cli.main import main
from drivecap_ros.drive.types import Action, Caption
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.story.teller import Storyteller
from drivecap_ros.training.bddx import Readings, Segment, read_segments
from drivecap_ros.training.story.bddx_drives import Donors, measured_motion, split, states_of, videos_of
from drivecap_ros.training.story.bddx_scores import joined, repeats


def segment(start, end, narration, speeds=None, motion_class=()):
    readings = speeds and Readings((end - start) / 31, np.linspace(*speeds, 7), np.zeros(7))
    return Segment("a", "train", narration, "", readings, motion_class, None, start, end)


def test_borrowed_readings_suit_the_class_and_carry_on_from_the_segment_before():
    slowing = [segment(0, 6, "the car slows down", (12, 1), ("Decelerate",))] * 3
    rising = [segment(0, 6, "the car accelerates", (1, 12), ("Accelerate",))] * 3
    video = [segment(0, 8, "the car drives", (9, 9)), segment(9, 15, "the car yields", None, ("Decelerate",))]
    completed = Donors([slowing, rising]).completed(video, np.random.default_rng(0))
    assert completed[0] == video[0]
    assert completed[1].readings.speed[[0, -1]] == pytest.approx([9, 1], abs=0.3)
    actions = {t: state.action for t, state in states_of(measured_motion(completed))}
    assert (actions[5], actions[8.5], actions[12]) == (Action.CRUISING, Action.CRUISING, Action.SLOWING)


def test_only_a_training_sentence_can_give_speed_a_sign():
    backing = segment(0, 6, "the car is backing up", (1, 1))
    assert measured_motion([backing]).speed.max() == -1
    assert measured_motion([replace(backing, split="test")]).speed.min() == 1


def test_repeats_are_counted_within_a_paragraph():
    assert joined(["a b", "a b", "c", "a b"]) == "a b c a b"
    counted = repeats(["The car is stopped. It goes. The car is stopped.", "The car is stopped."])
    assert counted == {"repeated 4-grams": 1, "% of 4-grams": 12.5}


def test_the_real_videos(data):
    test = videos_of(read_segments(data / "bddx", "test"))
    assert sum(all(each.readings for each in video) for video in test) == 511
    training, held_out = split(read_segments(data / "bddx", "train"), 0.1)
    assert (len(training), len(held_out)) == (5028, 549)
    assert {video[0].video for video in training}.isdisjoint(video[0].video for video in held_out)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """A tiny model, and the few videos that it was trained on."""
    folder = tmp_path_factory.mktemp("story")
    lines = (data / "bddx" / "segments.jsonl").read_text().splitlines()
    (folder / "segments.jsonl").write_text("\n".join(lines[:400]))
    recipe = {"kind": "drive_story", "data": str(folder), "output": str(folder / "run"), "steps": 3}
    recipe["model"] = {"width": 16, "heads": 2, "layers": 1, "max_frames": 60}
    (folder / "story.yaml").write_text(json.dumps(recipe))
    assert main(["train", str(folder / "story.yaml")]) == 0
    return folder


def test_a_barely_trained_model_still_tells_only_the_truth(trained):
    actions = [Action.STOPPED] * 8 + [Action.TURN_LEFT] * 8
    captions = [Caption((k + 1) / 2, action, "", "", 1, (), None) for k, action in enumerate(actions)]
    first, second = Storyteller(trained / "run", Runtime("torch")).tell(captions)
    assert (first.end, second.end) == (4, 8) and "stopped" in first.text and "left" in second.text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java"), reason="no Java")
def test_evaluate_scores_a_model_of_drives_beside_the_joined_captions(trained, capsys):
    arguments = ["evaluate", str(trained), "--model", str(trained / "run"), "--json"]
    assert main([*arguments, "--split", "val"]) == 0
    rows = json.loads(capsys.readouterr().out.splitlines()[-1])["rows"]
    assert rows["story"]["repeated 4-grams"] < rows["live captions joined"]["repeated 4-grams"]
    assert 0 < rows["story"]["BLEU-4"] < 100
    assert main(arguments) == 1 and "no test video" in capsys.readouterr().err
