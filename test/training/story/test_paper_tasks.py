import gzip
import json
import math
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.commonsense import Commonsense
from drivecap_ros.training.recipe import read_recipe
from drivecap_ros.training.story import ablation, evaluation
from drivecap_ros.training.story.episodes import Episode, Script
from drivecap_ros.training.story.losses import sentence_loss
from drivecap_ros.training.story.scores import Said, score_dense, score_instructions, typical
from drivecap_ros.training.trainer import train

CONFIG = Path(__file__).parents[3] / "config"
TINY = {"width": 16, "heads": 2, "layers": 1, "dropout": 0, "max_words": 16, "max_sentences": 4}


def exact(sentences, references):
    """Stands in for the Java scorers."""
    return {
        "exact": 100 * np.mean([a == b for a, b in zip(sentences, references, strict=True)]),
        "ROUGE-L": 0,
    }


@pytest.fixture
def light(monkeypatch):
    def context(_, sentences):
        rngs = (np.random.default_rng(zlib.crc32(sentence.encode())) for sentence in sentences)
        return [rng.normal(0, 0.05, (3, 384)) for rng in rngs]

    monkeypatch.setattr(Commonsense, "__call__", lambda *args: np.array(context(*args), np.float32))
    for module in (ablation, evaluation):
        monkeypatch.setattr(module, "TextScorer", lambda: exact)


@pytest.fixture
def chores(tmp_path):
    """Two trajectories, as each of ALFRED's splits."""
    mug = [["MoveAhead_25", 0, "", 24], ["PickupObject", 1, "Mug", 12], ["PutObject", 2, "Mug", 12]]
    lamp = [["RotateLeft_90", 0, "", 12], ["ToggleObjectOn", 1, "Lamp", 24]]
    rows = [
        {
            "task": "mug/1",
            "low": mug,
            "anns": [{"high_descs": ["Walk on.", "Take the mug.", "Put it down."]}],
        },
        {"task": "lamp/2", "low": lamp, "anns": [{"high_descs": ["Turn left.", "Light the lamp."]}]},
    ]
    for split in ("train", "valid_seen", "valid_unseen"):
        (tmp_path / f"{split}.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))

    def recipe(**settings):
        common = {"data": tmp_path, "output": tmp_path / "run", "model": TINY, "min_word_count": 1}
        return read_recipe(CONFIG / "alfred_small.yaml", **common, corruption=0, batch_size=2, **settings)

    return recipe


def test_the_sentence_loss_is_the_papers_equation():
    p = [0.5, 0.3, 0.2]
    tokens, written = torch.tensor([[0, 0, 1, 0, 2]]), torch.tensor([[True] * 4 + [False]])
    logits = torch.tensor(p).log().expand(1, 5, 3)
    likelihood = -3 * math.log(p[0]) - math.log(p[1])
    unlikelihood = -math.log(1 - p[0]) - math.log(1 - p[1])  # each earlier word once, and never the target
    assert float(sentence_loss(logits, tokens, written, 0)) == pytest.approx(likelihood + unlikelihood)
    smoothed = torch.nn.functional.cross_entropy(
        logits[written], tokens[written], reduction="sum", label_smoothing=0.1
    )
    assert float(sentence_loss(logits, tokens, written, 0.1)) == pytest.approx(float(smoothed) + unlikelihood)


def test_it_learns_snippets_actions_sentences_and_when_to_stop(chores, light):
    recipe = chores(steps=80, learning_rate=0.02)
    assert recipe.task().weights == {"sentence": 1, "labels": 10, "snippet": 10, "end": 1}
    path = train(recipe)
    seen, _ = evaluation.evaluate_story(recipe.data, str(path))
    assert seen.rows["model"] == dict.fromkeys(("exact", "snippet accuracy", "tIoU", "action accuracy"), 100)
    assert seen.rows["one constant paragraph"]["exact"] == 50
    assert StoryCheckpoint.open(path).sources.instructed == "google/flan-t5-small"


def test_the_ablation_trains_each_variant_once(chores, light, monkeypatch):
    recipe = chores(steps=1)
    tables = ablation.ablate(recipe, 1, None)
    assert list(tables[0].rows)[2:] == list(ablation.variants(recipe))
    trained = [StoryCheckpoint.open(folder) for folder in recipe.output.iterdir()]
    kinds = {
        (bool(c.labels), c.config.sentence_level, bool(c.sources.implicit), bool(c.sources.explicit))
        for c in trained
    }
    assert kinds == {(0, 0, 0, 0), (1, 0, 0, 0), (1, 1, 0, 0), (1, 1, 1, 0), (1, 1, 0, 1), (1, 1, 1, 1)}
    monkeypatch.setattr(ablation, "train", None)
    monkeypatch.setattr(ablation, "tell", None)
    assert ablation.ablate(recipe, 1, None) == tables


def test_dense_captioning_trains_and_is_scored_from_arrays(tmp_path, light):
    entry = {"duration": 8, "timestamps": [[0, 6], [4, 8]], "sentences": ["A dog runs.", "It sits."]}
    for split in ("train", "val_1", "val_2"):
        (tmp_path / f"{split}.json").write_text(json.dumps({"v_a": entry}))
    np.save(tmp_path / "v_a.npy", np.eye(4))
    settings = {"kind": "activitynet", "data": str(tmp_path), "output": str(tmp_path / "run"), "model": TINY}
    settings |= {"features": {"arrays": "."}, "steps": 50, "validate_every": 50, "learning_rate": 0.02}
    (tmp_path / "run.yaml").write_text(json.dumps(settings))
    predicted, given, *_ = evaluation.evaluate_story(tmp_path, str(train(read_recipe(tmp_path / "run.yaml"))))
    assert predicted.rows["model"]["recall"] == predicted.rows["model"]["precision"] == 100
    assert (given.rows["model"]["exact"], given.rows["one constant sentence"]["exact"]) == (100, 50)


def test_span_scores_by_hand():
    labels = np.eye(2, 12, dtype=bool)
    episodes = [Episode(Script("v", 10, ((0, 5), (5, 10)), ("a", "b")), labels, None)]
    paragraphs = [[Said("a", (0, 3), (0, 40))]]  # tIoU 0.6 with the first span, and the second is missed
    dense = score_dense(exact, paragraphs, episodes)
    assert (dense["exact"], dense["precision"], dense["recall"]) == (50, 50, 25)
    expected = {"exact": 0, "snippet accuracy": 65, "tIoU": 30, "action accuracy": 50}
    assert score_instructions(exact, paragraphs, episodes) == pytest.approx(expected)
    assert typical(["x y z", "a b c", "a b d", "e b c"]) == 1


def test_a_paragraph_model_refuses_commonsense(chores):
    recipe = chores()
    paragraph = ablation.variants(recipe)["paragraph"]
    with pytest.raises(DrivecapError, match=r"needs model\.sentence_level"):
        paragraph.model_copy(update={"commonsense": recipe.commonsense}).task()


@pytest.mark.slow
@pytest.mark.parametrize("decoder", [{}, {"language_model": "distilbert/distilgpt2", "queries": 4}])
def test_both_decoders_overfit_two_real_videos_from_pixels(data, tmp_path, decoder):
    both = {}
    for split, name in (("train", "v_ZNVhz7ctTq0"), ("val_1", "v_GGSY1Qvo990")):
        both[name] = json.loads((data / "activitynet" / f"{split}.json").read_bytes())[name]
    (tmp_path / "train.json").write_text(json.dumps(both))
    (tmp_path / "videos").symlink_to(data.resolve() / "activitynet")
    model = {"width": 64, "heads": 4, "layers": 1, "dropout": 0, "max_words": 32, **decoder}
    settings = {
        "steps": 120,
        "validate_every": 120,
        "warm_up": 0.05,
        "learning_rate": 0.005,
        "min_word_count": 1,
    }
    recipe = read_recipe(
        CONFIG / "activitynet.yaml", data=tmp_path, output=tmp_path / "run", model=model, **settings
    )
    checkpoint = StoryCheckpoint.open(train(recipe))

    episodes = evaluation.read_split(checkpoint, tmp_path, "train")
    network, commonsense = checkpoint.load(), Commonsense(checkpoint.sources)
    for given in (True, False):
        paragraphs = evaluation.tell(network, commonsense, episodes, given)
        assert [tuple(said.text for said in each) for each in paragraphs] == [
            e.script.sentences for e in episodes
        ]
    assert score_dense(exact, paragraphs, episodes)["recall"] >= 75
    found = {
        episode.script.name: {checkpoint.labels[label] for said in paragraph for label in said.labels}
        for episode, paragraph in zip(episodes, paragraphs, strict=True)
    }
    assert "dog" in found["v_ZNVhz7ctTq0"] - found["v_GGSY1Qvo990"] and "barbell" in found["v_GGSY1Qvo990"]
