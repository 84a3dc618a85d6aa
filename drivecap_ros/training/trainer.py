"""Trains the caption head and the control head together."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import FILE_NAME, Checkpoint
from drivecap_ros.model.grounded import Grounded
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.training.bddx import Segment, read_segments
from drivecap_ros.training.examples import Example, Examples
from drivecap_ros.training.losses import caption_loss, control_loss
from drivecap_ros.training.recipe import Recipe

_MIN_WORD_COUNT = 8
_WARM_UP = 0.05
_VALIDATION_EXAMPLES = 2400


@dataclass(frozen=True)
class Batch:
    """The kinds are kept apart because their texts differ in length."""

    live: list[Example]
    whole: list[Example]
    forecast: list[Example]

    @classmethod
    def drawn(cls, examples: Examples, size: int, rng: np.random.Generator) -> Batch:
        def some(draw: Callable[[np.random.Generator], Example], eighths: int) -> list[Example]:
            return [draw(rng) for _ in range(size * eighths // 8)]

        forecast = some(examples.made_up_forecast, 3) + some(examples.real_forecast, 1)
        return cls(some(examples.live, 2), some(examples.whole, 2), forecast)

    def losses(self, model: Grounded, vocabulary: Vocabulary) -> dict[str, Tensor]:
        return {
            "live": caption_loss(model, vocabulary, self.live),
            "whole": caption_loss(model, vocabulary, self.whole),
            "control": control_loss(model, self.live + self.forecast),
        }


def hold_out(segments: Sequence[Segment], share: float) -> tuple[list[Segment], list[Segment]]:
    """Split by video, because some are annotated twice. BDD-X's own validation split has no signals."""
    parts: tuple[list[Segment], list[Segment]] = [], []
    for segment in segments:
        parts[zlib.crc32(segment.video.encode()) < share * 2**32].append(segment)
    return parts


def _total(losses: dict[str, Tensor], recipe: Recipe) -> Tensor:
    return losses["live"] + losses["whole"] + recipe.control_weight * losses["control"]


def _optimiser(
    model: Grounded, recipe: Recipe
) -> tuple[torch.optim.AdamW, torch.optim.lr_scheduler.LambdaLR]:
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": decay}
        for decays, decay in ((True, recipe.weight_decay), (False, 0.0))
    ]
    optimiser = torch.optim.AdamW(groups, recipe.learning_rate, betas=(0.9, 0.98), fused=True)

    def factor(step: int) -> float:
        return min((step + 1) / math.ceil(_WARM_UP * recipe.steps), 1 - step / recipe.steps)

    return optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, factor)


def train(recipe: Recipe) -> Checkpoint:
    """Train, and keep the weights that do best on held-out training videos."""
    path = recipe.output / FILE_NAME
    if path.exists():
        raise DrivecapError(f"{path} exists; move it away or choose another folder with --output")
    parts = hold_out(read_segments(recipe.data, "train"), recipe.validation_share)
    if not all(any(segment.readings for segment in part) for part in parts):
        raise DrivecapError(f"{recipe.data}: too few training videos with signals to hold some out")
    recipe.output.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    examples = Examples(parts[0], recipe.made_up_windows, rng)
    held_out = min(recipe.made_up_windows, _VALIDATION_EXAMPLES)
    validation = Batch.drawn(Examples(parts[1], held_out, rng), held_out, rng)
    vocabulary = Vocabulary.of(examples.sentences(), _MIN_WORD_COUNT)
    checkpoint = Checkpoint(path, recipe.model, vocabulary)
    model = Grounded(recipe.model, len(vocabulary.tokens))
    optimiser, schedule = _optimiser(model, recipe)

    best = math.inf
    for step in tqdm(range(1, recipe.steps + 1), "training", unit="step", disable=None):
        optimiser.zero_grad()
        _total(
            Batch.drawn(examples, recipe.batch_size, rng).losses(model.train(), vocabulary), recipe
        ).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if step % recipe.validate_every == 0 or step == recipe.steps:
            with torch.no_grad():
                losses = validation.losses(model.eval(), vocabulary)
            if improved := (total := float(_total(losses, recipe))) < best:
                best = total
                checkpoint.save(model)
            report = "  ".join(f"{name} {loss:.4f}" for name, loss in losses.items())
            tqdm.write(f"step {step}: validation loss  {report}{'  saved' * improved}")
    if best == math.inf:
        raise DrivecapError("training diverged and nothing was saved; lower learning_rate")
    return checkpoint
