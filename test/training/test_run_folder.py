import pytest
import torch

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Annotation
from drivecap_ros.training.dataset import NOTE, Drive, Label
from drivecap_ros.training.recipe import read_recipe
from drivecap_ros.training.run_folder import Progress, RunFolder


def label_a_bag(data, text, split="train"):
    (bag := data / split).mkdir(exist_ok=True)
    labels = (Label(bag.name, 0, split, Annotation(0, 2, text, "")),)
    (bag / NOTE).write_text(Drive(bag, "origin", labels, True, 0).note())


@pytest.mark.parametrize(
    "label", [label_a_bag, lambda data, text: (data / "segments.jsonl").write_text(text)]
)
def test_a_run_is_not_resumed_on_edited_labels(tmp_path, label):
    (tmp_path / "recipe.yaml").write_text("kind: adapt")
    recipe = read_recipe(tmp_path / "recipe.yaml", data=tmp_path, output=tmp_path / "run")
    model = torch.nn.Linear(1, 1)
    optimiser = torch.optim.AdamW(model.parameters())
    label(tmp_path, "the car stops")
    folder = RunFolder(recipe)
    with pytest.raises(KeyboardInterrupt), folder.claimed():
        folder.save_state(model, optimiser, Progress(1, step=7))
        raise KeyboardInterrupt

    label(tmp_path, "the car turns")
    with pytest.raises(DrivecapError, match="the labels have changed"):
        RunFolder(recipe).restore(model, optimiser, 1)
    label(tmp_path, "the car stops")
    label_a_bag(tmp_path, "this is never learnt", "test")
    assert RunFolder(recipe).restore(model, optimiser, 1).step == 7
