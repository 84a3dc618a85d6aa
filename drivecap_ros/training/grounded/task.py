"""Training the grounded model: its settings, and its caption head and control head together."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.config import ModelConfig
from drivecap_ros.model.grounded import Grounded
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.training.bddx import hold_out, read_segments
from drivecap_ros.training.clips import CACHE_FOLDER
from drivecap_ros.training.dataset import bags_in, read_drives
from drivecap_ros.training.grounded.examples import Example, Examples
from drivecap_ros.training.grounded.losses import Forecasts, Texts
from drivecap_ros.training.grounded.seen_examples import SeenExamples
from drivecap_ros.training.grounded.sightings import Observer
from drivecap_ros.training.recipe import Recipe, Share
from drivecap_ros.training.task import Task

_log = logging.getLogger(__name__)

_MIN_WORD_COUNT = 8
_VALIDATION_EXAMPLES = 2400

Batch = dict[str, Texts | Forecasts]
"""By the name of the loss."""


class GroundedRecipe(Recipe):
    """`data` is the output of `drivecap convert`, or the folder with BDD-X's `segments.jsonl`."""

    model: ModelConfig = ModelConfig()
    steps: PositiveInt | None = 3500
    batch_size: Annotated[int, Field(ge=24)] = 128
    learning_rate: NonNegativeFloat = 1.5e-3
    warm_up: Share = 0.05
    betas: tuple[Share, Share] = (0.9, 0.98)
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "fp32"
    validate_every: PositiveInt | None = 250
    control_weight: NonNegativeFloat = 2.0
    made_up_windows: Annotated[int, Field(ge=100)] = 90000
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """Of the training videos in `segments.jsonl`. Converted data has a split for this."""
    detector: str | None = None
    cache: Path | None = None
    """For what the detector sees in converted data; by default a folder inside `data`."""

    def task(self) -> GroundedTask:
        return GroundedTask(self)

    def rate(self, step: int, steps: int) -> float:
        """The decay runs from the first step, as it did for the shipped weights."""
        return min((step + 1) / max(1, math.ceil(self.warm_up * steps)), 1 - step / steps)


@dataclass(frozen=True)
class Draw:
    """The kinds are kept apart because their texts differ in length."""

    live: list[Example]
    whole: list[Example]
    forecast: list[Example]

    @classmethod
    def of(cls, examples: Examples | SeenExamples, size: int, rng: np.random.Generator) -> Draw:
        def some(draw: Callable[[np.random.Generator], Example], eighths: int) -> list[Example]:
            return [draw(rng) for _ in range(size * eighths // 8)]

        forecast = some(examples.made_up_forecast, 3) + some(examples.real_forecast, 1)
        return cls(some(examples.live, 2), some(examples.whole, 2), forecast)

    def part(self, first: int, last: int, parts: int, vocabulary: Vocabulary) -> Batch:
        """Of each kind, the share from `first / parts` to `last / parts`."""
        live, whole, forecast = (
            kind[len(kind) * first // parts : len(kind) * last // parts]
            for kind in (self.live, self.whole, self.forecast)
        )
        batch: Batch = {
            name: Texts.of(texts, vocabulary) for name, texts in (("live", live), ("whole", whole)) if texts
        }
        if measured := [example for example in live + forecast if example.control is not None]:
            batch["control"] = Forecasts.of(measured)
        return batch


def _made_up(recipe: GroundedRecipe, held_out: int, rng: np.random.Generator) -> tuple[Examples, Examples]:
    if recipe.data.is_dir() and not (recipe.data / "segments.jsonl").exists():
        raise DrivecapError(f"{recipe.data}: no segments.jsonl, and no bags that `drivecap convert` wrote")
    parts = hold_out(read_segments(recipe.data, "train"), recipe.validation_share)
    if not all(any(segment.readings for segment in part) for part in parts):
        raise DrivecapError(f"{recipe.data}: too few training videos with signals to hold some out")
    return Examples(parts[0], recipe.made_up_windows, rng), Examples(parts[1], held_out, rng)


def _seen(
    recipe: GroundedRecipe, held_out: int, rng: np.random.Generator
) -> tuple[SeenExamples, SeenExamples]:
    train, val = (read_drives(recipe.data, split) for split in ("train", "val"))
    if not (train and val):
        raise DrivecapError(f"{recipe.data}: training needs drives in both the train and the val split")
    observe = Observer(recipe.cache or recipe.data / CACHE_FOLDER, detector=recipe.detector)
    with torch.random.fork_rng([]):  # loading the detector must not change the model's first weights
        return (
            SeenExamples(train, "train", observe, recipe.made_up_windows, rng),
            SeenExamples(val, "val", observe, held_out, rng),
        )


class GroundedTask(Task[Batch]):
    model: Grounded
    _examples: Examples | SeenExamples

    def __init__(self, recipe: GroundedRecipe) -> None:
        self._recipe, self._rng = recipe, np.random.default_rng(recipe.seed)
        count, filmed = min(recipe.made_up_windows, _VALIDATION_EXAMPLES), bool(bags_in(recipe.data))
        self._examples, held_out = (_seen if filmed else _made_up)(recipe, count, self._rng)
        self._held_out = Draw.of(held_out, count, self._rng)
        sentences = self._examples.sentences()
        # A few drives of one's own would be left with hardly a word.
        least = min(_MIN_WORD_COUNT, 1 + len(sentences) // 2000) if filmed else _MIN_WORD_COUNT
        self._vocabulary = Vocabulary.of(sentences, least)
        if filmed and not any(example.reasoning for example in self._held_out.live):
            _log.warning(
                "the detector saw none of the val split's reasons, so the model may learn to give none"
            )
        self._step, self._draw = -1, Draw([], [], [])
        self.model = Grounded(recipe.model, len(self._vocabulary.tokens))
        self.size = len(self._examples.segments)
        self.weights = {"live": 1.0, "whole": 1.0, "control": recipe.control_weight}

    def batch(self, rows: range) -> Batch:
        """All examples come from one stream of random numbers, so a resumed run draws its way back."""
        size = self._recipe.batch_size
        step, first = divmod(rows.start, size)
        while self._step < step:
            self._step, self._draw = self._step + 1, Draw.of(self._examples, size, self._rng)
        return self._draw.part(first, first + len(rows), size, self._vocabulary)

    def validation(self, process: int, processes: int) -> list[Batch]:
        return [self._held_out.part(process, process + 1, processes, self._vocabulary)]

    def counts(self, batch: Batch) -> dict[str, int]:
        return {name: part.terms() for name, part in batch.items()}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        # A share of a small batch may hold no example, and must still have a gradient.
        nothing = {"control": 0 * self.model.control.decoder.bias.sum()}
        return {name: part.loss(self.model) for name, part in batch.items()} or nothing

    def save(self, path: Path) -> None:
        Checkpoint(path, self._recipe.model, self._vocabulary).save(self.model)
