"""`drivecap evaluate` on a converted folder."""

import json

import numpy as np
import pytest
import torch

from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.cli.main import main
from drivecap_ros.drive.types import Action, Evidence, Kind
from drivecap_ros.model.adapt import Adapt
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import AdaptConfig, ModelConfig
from drivecap_ros.model.word_pieces import WordPieces
from drivecap_ros.perception.scene import Scene
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.training import converted_evaluation
from drivecap_ros.training.clips import Clips
from drivecap_ros.training.grounded import sightings
from drivecap_ros.training.scores import paper

DRIVING = "The car drives down the street.", "Because the light is green."
TORCH = "--backend", "torch", "--precision", "fp32"


@pytest.fixture
def evaluate(download, convert, bags, capsys, monkeypatch):
    """Gives the tables by title. The detector always sees a red light, and Java's metrics are left out."""

    class Perception:
        def __init__(self, runtime, detector):
            self.reset = lambda: None
            self.observe = lambda window: Scene((Evidence(Kind.RED_LIGHT, 0.9),), Action.UNKNOWN)

    monkeypatch.setattr(sightings, "Perception", Perception)
    monkeypatch.setattr(converted_evaluation, "TextScorer", lambda: lambda said, meant: {})
    download.add("learnt", [(0, 3, *DRIVING)], seconds=3)
    download.add("driving", [(0, 3, *DRIVING)], "test", fixes=[(8, 90)] * 4, seconds=3)
    download.add("standing", [(0, 3)], "test", fixes=[(0, 90)] * 4, seconds=3)
    download.add("unlogged", [(0, 3)], "test", fixes=None, seconds=3)
    convert(download.folder)

    def run(*options):
        assert main(["evaluate", str(bags), "--json", *map(str, options)]) == 0
        return {
            table["title"]: table["rows"] for table in map(json.loads, capsys.readouterr().out.splitlines())
        }

    return run


def tiny_adapt(path, **changes):
    config = AdaptConfig(2, 32, (1, 1, 1, 1), heads=ModelConfig(16, 16, 1, 16, 1, 1), side=64, **changes)
    vocabulary = WordPieces.whole_words(["the car is red"])
    torch.manual_seed(0)
    (checkpoint := AdaptCheckpoint(path, config, vocabulary)).save(Adapt(config, len(vocabulary.tokens)))
    return checkpoint


def test_an_adapt_model_is_scored_on_what_it_answers(evaluate, bags, tmp_path):
    checkpoint, file = tiny_adapt(tmp_path / "m.safetensors", input_signals=("speed",)), tmp_path / "a.jsonl"
    tables = evaluate("--model", checkpoint.path, *TORCH, "--answers", file, "--detect")
    answers = [json.loads(line) for line in file.read_text().splitlines()]
    narrator, clip = ClipNarrator(checkpoint, Runtime("torch", "fp32")), Clips(bags, "test", 2, 64)[0]
    (told,) = narrator.tell(narrator.encode(clip.frames[None]), clip.signals[None])
    assert (answers[0]["id"], answers[0]["narration"]) == (clip.id, told.narration)
    assert answers[0]["label"] == {"start": 0, "end": 3, "narration": DRIVING[0], "reasoning": DRIVING[1]}

    errors = tables["RMSE over the 2 frames of 2 segments"]
    speeds = np.array([answer["speed"] for answer in answers[:2]])
    assert errors["model"]["speed, m/s"] == pytest.approx(np.sqrt(np.mean((speeds - [[8], [0]]) ** 2)))
    assert errors["mean of train"] == pytest.approx({"speed, m/s": 17**0.5, "course, degrees": 0})
    assert errors[paper.NAME] == {"speed, m/s": 2.5, "course, degrees": 6.4}
    within = tables["Tolerant accuracy of speed: % within so many m/s"]["mean of train"]
    assert within == {"0.1": 0, "0.5": 0, "1": 0, "5": 50, "10": 100}
    assert tables["Reasoning of 3 test segments (x100)"][
        'always "because the light is green"'
    ] == pytest.approx(
        {"reason right, %": 100 / 3, "unsupported by label, %": 200 / 3, "unsupported by detector, %": 100}
    )


@pytest.mark.parametrize(
    ("variant", "titles"),
    [
        ({"sentences": (), "signals": ("speed",)}, ["RMSE over", "Tolerant accuracy"]),
        ({"sentences": ("reasoning",), "signals": ()}, ["Reasoning of", "Reasoning right,"]),
    ],
)
def test_a_variant_is_scored_on_just_what_it_gives(evaluate, tmp_path, variant, titles):
    tables = evaluate(
        "--model", tiny_adapt(tmp_path / "m.safetensors", **variant).path, *TORCH, "--split=train"
    )
    assert [" ".join(title.split()[:2]) for title in tables] == titles
    assert " of 1 " in next(iter(tables))


def test_the_grounded_model_is_scored_on_what_the_detector_saw(evaluate):
    tables = evaluate(*TORCH)
    assert tables["Narration right, by what the label says"]["cruising"]["%"] == 100
    assert tables["Reasoning right, by what the label says"] == {
        "green_light": {"count": 0, "of": 1, "%": 0},
        "red_light": {"count": 1, "of": 2, "%": 50},  # without motion there is no action to explain
    }
    assert tables["Reasoning of 3 test segments (x100)"]["model"]["unsupported by detector, %"] == 0
    errors = tables["Next-step RMSE on 2 segments"]
    assert errors["always zero"]["speed, m/s"] == pytest.approx(32**0.5)
    assert errors["repeat the last value"]["speed, m/s"] == 0 and errors["model"]["speed, m/s"] < 1


def test_only_labelled_reasons_are_scored(evaluate, download, convert, bags, tmp_path):
    (own := tmp_path / "own").mkdir()
    for split, reason in ("val", ""), ("test", "for the red light"):
        download.film(own / f"{split}-drive.mp4")
        (own / f"{split}.txt").write_text(f"{split}-drive")
        rows = f"start,end,narration,reasoning\n0,3,the car stops,\n3,6,the car stops,{reason}\n"
        (own / f"{split}-drive.captions.csv").write_text(rows)
    convert(own)
    model = "--model", tiny_adapt(tmp_path / "m.safetensors", signals=()).path, *TORCH
    assert {title.split()[0] for title in evaluate(*model, "--split=val")} == {"Narration"}
    assert {"Narration of 5 test segments (x100)", "Reasoning of 4 test segments (x100)"} < {
        *evaluate(*model)
    }


def test_what_cannot_be_scored_is_refused(evaluate, download, bags, capsys):
    for arguments, cause in (
        ([bags, "--split", "val"], "no segments in the val split"),
        ([download.folder], "run `drivecap convert` on it first"),
        ([download.folder / "videos", "--split", "val"], "no splits"),
        ([download.folder, "--detect"], "are for a folder that"),
        ([bags, bags, "--answers", bags / "a.jsonl"], "one folder"),
    ):
        assert main(["evaluate", *map(str, arguments)]) == 1
        assert cause in capsys.readouterr().err
