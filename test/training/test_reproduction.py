"""The model card's commands give the model card's scores."""

import re
from pathlib import Path

import pytest

from drivecap_ros.training.evaluation import Settings, evaluate
from drivecap_ros.training.recipe import read_recipe
from drivecap_ros.training.scores.sentences import MODEL
from drivecap_ros.training.trainer import train

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize(("weights", "tolerance"), [("shipped", 0.01), ("retrained", 0.05)])
def test_the_documented_narration_scores_are_reproduced(data, tmp_path, weights, tolerance):
    model = "grounded"
    if weights == "retrained":
        model = str(
            train(read_recipe(ROOT / "config/grounded.yaml", data=data / "bddx", output=tmp_path / "run"))
        )
    narration = evaluate(data / "bddx", Settings(model, None, "auto", "fp32", 2.0, None, False, None))[0]
    row = re.search(r"\| This model \|(.*)\|", (ROOT / "models/grounded/README.md").read_text())[1]
    documented = dict(zip(("BLEU-4", "METEOR", "ROUGE-L", "CIDEr"), map(float, row.split("|")), strict=True))
    assert {name: narration.rows[MODEL][name] for name in documented} == pytest.approx(documented, tolerance)
