"""A story model's checkpoint: one safetensors file, with all but the weights in its header."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from drivecap_ros.drive.errors import DrivecapError, check_version
from drivecap_ros.model.checkpoint import (
    HEADER_KEY,
    fill,
    fingerprint,
    is_ours,
    locate,
    opened,
    write_weights,
)
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.story.config import Sources, StoryConfig

if TYPE_CHECKING:
    from drivecap_ros.story.model import StoryModel

FORMAT_VERSION = 1
_ARRAY = "array."


def is_story(model: str | Path) -> bool:
    if not is_ours(path := locate(model)):
        return False
    with opened(path) as file:
        return bool(json.loads(file.metadata()[HEADER_KEY])["preset"] == "story")


@dataclass(frozen=True)
class StoryCheckpoint:
    """Only `load` and `save` import torch. A frozen language model is named in the config, not stored."""

    path: Path
    config: StoryConfig
    vocabulary: Vocabulary
    sources: Sources
    """Of the commonsense that it was trained with."""
    labels: tuple[str, ...] = ()
    """The names of the actions and objects."""
    task: Mapping[str, Any] = field(default_factory=dict)
    """JSON that says what it was trained on, under `name`, and how that task makes its frames."""

    @classmethod
    def open(cls, model: str | Path) -> StoryCheckpoint:
        """Read the header of a checkpoint file, or of the one in a folder."""
        if not is_story(path := locate(model)):
            raise DrivecapError(f"{path}: this needs a story model")
        with opened(path) as file:
            header = json.loads(file.metadata()[HEADER_KEY])
            check_version(path, header["format_version"], FORMAT_VERSION)
            config, sources = StoryConfig(**header["config"]), Sources(**header["sources"])
            vocabulary = Vocabulary(header["vocabulary"])
            return cls(path, config, vocabulary, sources, tuple(header["labels"]), dict(header["task"]))

    def fingerprint(self) -> str:
        """Changes with the file and with the model's code."""
        code = (Path(__file__).with_name(f"{name}.py") for name in ("model", "decoder", "layers"))
        return fingerprint(self.path, *code)

    def array(self, name: str) -> np.ndarray:
        """One that was saved beside the weights."""
        with opened(self.path) as file:
            return np.asarray(file.get_tensor(_ARRAY + name))

    def load(self) -> StoryModel:
        from drivecap_ros.story.model import StoryModel

        with opened(self.path, "pt") as file:
            names = file.keys()
            weights = {name: file.get_tensor(name) for name in names if not name.startswith(_ARRAY)}
        model = StoryModel(self.config, self.vocabulary)
        fill(model, weights, self.path)
        return model.eval()

    def save(self, model: StoryModel, arrays: Mapping[str, np.ndarray] | None = None) -> None:
        import torch

        header = {
            "format_version": FORMAT_VERSION,
            "preset": "story",
            "config": asdict(self.config),
            "vocabulary": self.vocabulary.tokens,
            "sources": asdict(self.sources),
            "labels": self.labels,
            "task": dict(self.task),
        }
        beside = {_ARRAY + name: torch.tensor(array).contiguous() for name, array in (arrays or {}).items()}
        write_weights(self.path, model.state_dict() | beside, json.dumps(header))
