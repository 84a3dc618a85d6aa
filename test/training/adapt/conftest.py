from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from drivecap_ros.drive.types import Annotation
from drivecap_ros.training import clips
from drivecap_ros.training.recipe import read_recipe

CONFIG = Path(__file__).parents[3] / "config"
SCENES = [
    ("The car stops", "because the light is red.", 0.0),
    ("The car drives down the road", "as it is clear", 2.0),
]
HEADS = {"token_width": 16, "width": 32, "heads": 2, "inner": 32, "caption_layers": 2, "control_layers": 1}
TINY = {
    "model": {
        "side": 64,
        "swin_width": 32,
        "swin_depths": [1, 1, 1, 1],
        "drop_path": 0,
        "heads": HEADS | {"dropout": 0},
    },
    "encoder": "",
    "vocabulary": "data",
    "crop_margin": 4,
    "steps": 2,
    "batch_size": 4,
    "accumulation": 1,
    "learning_rate": 1e-2,
    "workers": 1,
}


class MadeUpClips:
    """Red clips of a car that stops, and green ones of one that drives. Every third lacks its course."""

    reads = 0

    def __init__(self, folder, split, frames, size, cache=None, margin=0):
        self._split, self._shape = split, (frames, size, size + 2 * margin, 3)
        count = {"train": 6, "val": 2}[split]
        self.segments = [
            SimpleNamespace(annotation=Annotation(0, 2, *SCENES[i % 2][:2])) for i in range(count)
        ]

    def __len__(self):
        return len(self.segments)

    def __getitem__(self, index):
        MadeUpClips.reads += 1
        frames = np.random.default_rng(index).integers(0, 40, self._shape, np.uint8)
        frames[..., index % 2] += 200
        return clips.Clip(self.key(index), frames, self.signals(index), *SCENES[index % 2][:2])

    def signals(self, index):
        return np.tile(
            np.float32([np.nan if index % 3 == 2 else 1, SCENES[index % 2][2]]), (self._shape[0], 1)
        )

    def key(self, index):
        return f"{self._split} {index} {self._shape}"


@pytest.fixture
def made_up_clips(monkeypatch):
    monkeypatch.setattr(clips, "Clips", MadeUpClips)
    return MadeUpClips


@pytest.fixture
def recipe(tmp_path):
    """Makes a shipped recipe tiny, with any changes."""

    def make(output="run", base="adapt.yaml", **changes):
        path = tmp_path / f"{output}.yaml"
        places = {
            "base": str(CONFIG / base),
            "data": str(tmp_path / "data"),
            "output": str(tmp_path / output),
        }
        frames = {} if "frames" in base else {"frames": 4}
        model = TINY["model"] | frames | changes.pop("model", {})
        path.write_text(yaml.safe_dump(TINY | places | {"model": model} | changes))
        return read_recipe(path)

    return make
