"""A training configuration file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_type_hints

import yaml

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.config import ModelConfig


@dataclass(frozen=True)
class Recipe:
    data: Path
    """The folder with BDD-X's `segments.jsonl`."""
    output: Path
    model: ModelConfig = field(default_factory=ModelConfig)
    seed: int = 0
    steps: int = 3500
    batch_size: int = 128
    learning_rate: float = 1.5e-3
    weight_decay: float = 0.05
    control_weight: float = 2.0
    made_up_windows: int = 90000
    validation_share: float = 0.1
    validate_every: int = 250

    def __post_init__(self) -> None:
        least = {"steps": 1, "batch_size": 24, "made_up_windows": 100, "validate_every": 1}
        for name in (*least, "seed", "learning_rate", "weight_decay", "control_weight"):
            if not getattr(self, name) >= least.get(name, 0):
                raise ValueError(f"{name} must be at least {least.get(name, 0)}, not {getattr(self, name)}")
        if not 0 < self.validation_share < 1:
            raise ValueError(f"validation_share must be between 0 and 1, not {self.validation_share}")


def _built(kind: type, values: Any) -> Any:
    """A dataclass from a mapping, with each value converted to its field's type."""
    if not isinstance(values, dict):
        raise ValueError(f"expected 'name: value' lines, not {values!r}")
    types, converted = get_type_hints(kind), {}
    for name, value in values.items():
        if name not in types:
            raise ValueError(f"there is no setting '{name}'; there are {', '.join(types)}")
        try:
            # YAML reads 2e-3 as text, so numbers are converted from their text.
            converted[name] = _built(ModelConfig, value) if name == "model" else types[name](str(value))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    return kind(**converted)


def read_recipe(path: Path, **overrides: Path | None) -> Recipe:
    """Relative paths in the file count from the working folder."""
    try:
        values = yaml.safe_load(path.read_bytes())
        if isinstance(values, dict):
            values |= {name: value for name, value in overrides.items() if value is not None}
        recipe: Recipe = _built(Recipe, values)
    except OSError as error:
        raise DrivecapError(f"{path}: {error.strerror}") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise DrivecapError(f"{path}: {' '.join(str(error).split())}") from error
    return recipe
