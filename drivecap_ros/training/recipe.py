"""Training configuration files, of every kind of model."""

from __future__ import annotations

import importlib
import math
from abc import abstractmethod
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from ruamel.yaml import YAML, YAMLError

from drivecap_ros.drive.errors import DrivecapError

if TYPE_CHECKING:
    from drivecap_ros.training.task import Task

_KINDS = {
    "grounded": "grounded.task.GroundedRecipe",
    "adapt": "adapt.recipe.AdaptRecipe",
    "alfred": "story.recipes.AlfredRecipe",
    "activitynet": "story.recipes.ActivityNetRecipe",
    "drive_story": "story.bddx_task.BddxRecipe",
}
_NOTHING = "", "~", "null"

Share = Annotated[float, Field(ge=0, lt=1)]


class Recipe(BaseModel):
    """What the training loop reads. Each kind of model adds settings, and may change these defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    data: Path
    output: Path
    seed: NonNegativeInt = 0
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    """Training ends at whichever of the two comes first."""
    batch_size: PositiveInt = 64
    """Examples in one update, however many processes and passes share them."""
    accumulation: PositiveInt = 1
    """Passes that each process takes over its share of a batch."""
    learning_rate: NonNegativeFloat = 2e-4
    warm_up: Share = 0.1
    weight_decay: NonNegativeFloat = 0.05
    betas: tuple[Share, Share] = (0.9, 0.999)
    max_gradient_norm: PositiveFloat = 1.0
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    validate_every: PositiveInt | None = None
    """In steps. By default, once an epoch."""
    save_minutes: NonNegativeFloat = 10.0
    """The state is saved at each validation, and at least this often."""

    @abstractmethod
    def task(self) -> Task[Any]:
        """Read the data and make the model. Torch has been seeded."""

    def total_steps(self, examples: int) -> int:
        by_epochs = self.epochs and math.ceil(self.epochs * examples / self.batch_size)
        if not (limits := [limit for limit in (self.steps, by_epochs) if limit]):
            raise DrivecapError("set steps or epochs")
        return min(limits)

    def rate(self, step: int, steps: int) -> float:
        """The share of the learning rate that an update takes. Steps count from 0."""
        rising = max(1, math.ceil(self.warm_up * steps))
        return min((step + 1) / rising, (steps - step) / (steps - rising + 1))


def read_recipe(path: Path, **overrides: Any) -> Recipe:
    """`base` counts from the file's own folder, and all other paths from the working folder."""
    values = _merged(_read(path), {name: value for name, value in overrides.items() if value is not None})
    if not isinstance(name := values.pop("kind", "grounded"), str) or name not in _KINDS:
        raise DrivecapError(f"{path}: kind must be one of {', '.join(_KINDS)}, not {name!r}")
    module, _, attribute = _KINDS[name].rpartition(".")
    kind: type[Recipe] = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
    defaults: dict[str, Any] = {name: field.default for name, field in kind.model_fields.items()}
    groups = {name: asdict(group) for name, group in defaults.items() if is_dataclass(type(group))}
    values |= {name: _filled(group, values.get(name)) for name, group in groups.items()}
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise DrivecapError(f"{path}: {'; '.join(map(_explained, error.errors()))}") from error


def _read(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in children:
        raise DrivecapError(f"{path}: base leads back to this file")
    try:
        # Every value stays text until its field's type is known, so YAML's guesses play no part.
        values = YAML(typ="base").load(path.read_bytes())
    except OSError as error:
        raise DrivecapError(f"{path}: {error.strerror}") from error
    except YAMLError as error:
        cause = str(error).partition("To suppress this check")[0]
        raise DrivecapError(f"{path}: {' '.join(cause.split())}") from error
    if not isinstance(values, dict):
        raise DrivecapError(f"{path}: expected 'name: value' lines")
    base = values.pop("base", None)
    return _merged(_read(path.parent / str(base), (*children, path.resolve())) if base else {}, values)


def _merged(base: Any, top: Any) -> Any:
    if not isinstance(top, dict):
        return None if top in _NOTHING else top
    base = base if isinstance(base, dict) else {}
    return base | {name: _merged(base.get(name), value) for name, value in top.items()}


def _filled(default: Any, given: Any) -> Any:
    """What a group of settings leaves out, or unsets, keeps its default."""
    if isinstance(default, dict) and isinstance(given, dict):
        return default | {name: _filled(default.get(name), value) for name, value in given.items()}
    return default if given is None else given


def _explained(fault: Any) -> str:
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"there is no setting '{name}'"
    if fault["type"] == "value_error":
        return f"{name}: {fault['ctx']['error']}".removeprefix(": ")
    if fault["type"] == "missing":
        return f"{name} is missing"
    return f"{name}: {fault['msg'].removeprefix('Input ')}, not {fault['input']!r}"
