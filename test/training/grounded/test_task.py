import json

import numpy as np
import pytest
import torch

from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.support import Situation, motion_facts
from drivecap_ros.cli.main import main
from drivecap_ros.drive.types import Action, Evidence, Kind
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.features import features
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.training.bddx import Readings, hold_out, read_segments
from drivecap_ros.training.grounded.examples import Example
from drivecap_ros.training.grounded.losses import Texts
from drivecap_ros.training.recipe import read_recipe

SEGMENTS = [
    ("The car is standing still.", "due to the red light.", 0.0),
    ("The car heads down the road", "as the path is clear", 10.0),
]
RECIPE = """
model: {token_width: 32, width: 32, heads: 2, inner: 32, caption_layers: 1, control_layers: 1}
steps: 120
batch_size: 24
learning_rate: 1e-2
made_up_windows: 300
validation_share: 0.3
"""


@pytest.fixture
def bddx(tmp_path):
    rows = [
        {"video": f"video{index}", "split": "train", "start": 0, "end": 5, "action": action}
        | {"justification": reason, "signals": {"speed": [speed] * 7, "course": [0] * 7}}
        for index in range(30)
        for action, reason, speed in SEGMENTS
    ]
    (tmp_path / "segments.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path


def test_the_model_says_what_it_was_taught_and_is_never_overwritten(bddx, capsys):
    (bddx / "recipe.yaml").write_text(RECIPE)
    command = ["train", str(bddx / "recipe.yaml"), "--data", str(bddx), "--output", str(bddx / "run")]
    assert main(command) == 0
    narrator = Narrator(Checkpoint.open(bddx / "run"), Runtime("torch"))
    situation = Situation(Action.STOPPED, motion_facts(Action.STOPPED), (Evidence(Kind.RED_LIGHT, 1),))
    encoded = narrator.encode(features(0, None, situation.action, situation.evidence))
    narration = narrator.narrate(encoded, situation).text
    assert narration == "the car is standing still"
    assert narrator.explain(encoded, situation, narration).text == "due to the red light"
    assert main(command) != 0
    assert "exists" in capsys.readouterr().err


def test_training_and_cached_decoding_give_a_sentence_the_same_probability():
    checkpoint = Checkpoint.open("grounded")
    narrator = Narrator(checkpoint, Runtime("torch"))
    situation = Situation(Action.STOPPED, motion_facts(Action.STOPPED), (Evidence(Kind.STOP_SIGN, 1),))
    inputs = features(0, None, situation.action, situation.evidence)
    narration = narrator.narrate(narrator.encode(inputs), situation)
    reasoning = narrator.explain(narrator.encode(inputs), situation, narration.text)
    texts = Texts.of([Example(inputs, narration.text, reasoning.text, True)], checkpoint.vocabulary)
    with torch.no_grad():
        loss = texts.loss(checkpoint.load()) / texts.terms()
    total = narration.log_probability + reasoning.log_probability
    assert float(loss) == pytest.approx(-total / len(narration.ids + reasoning.ids), abs=1e-4)


def test_no_video_is_on_both_sides_of_the_split(bddx):
    kept, held = ({s.video for s in part} for part in hold_out(read_segments(bddx, "train"), 0.3))
    assert kept and held and kept.isdisjoint(held)


def test_a_right_turn_is_clockwise_and_an_invalid_fix_is_dropped():
    motion = Readings(0.25, np.array([5.0, -1.0, 5.0]), np.array([0.0, 2.0, 2.0])).motion()
    assert motion.t.tolist() == [0, 2]
    assert np.degrees(motion.heading) == pytest.approx([0, -16])


def test_a_batch_is_the_same_in_parts_and_after_a_resume(bddx):
    (bddx / "recipe.yaml").write_text(RECIPE)
    recipe = read_recipe(bddx / "recipe.yaml", data=bddx, output=bddx)
    steady, resumed = recipe.task(), recipe.task()
    *_, whole = (steady.batch(range(first, first + 24)) for first in (0, 24, 48))
    parts = [resumed.batch(range(48, 59)), resumed.batch(range(59, 72))]
    for name, total in steady.losses(whole).items():
        torch.testing.assert_close(sum(steady.losses(part)[name] for part in parts), total)
        assert sum(steady.counts(part)[name] for part in parts) == steady.counts(whole)[name]
