"""The paper's ablation on ALFRED: six variants of one configuration, each trained with several seeds."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.story import pretrained
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.commonsense import Commonsense
from drivecap_ros.training.recipe import Recipe
from drivecap_ros.training.scores.table import Table
from drivecap_ros.training.scores.text import TextScorer
from drivecap_ros.training.story.alfred import VALIDATION
from drivecap_ros.training.story.episodes import Episode
from drivecap_ros.training.story.evaluation import read_split, tell
from drivecap_ros.training.story.recipes import AlfredRecipe
from drivecap_ros.training.story.scores import Said, Scores, baselines, score_instructions
from drivecap_ros.training.trainer import train


def variants(recipe: Recipe) -> dict[str, AlfredRecipe]:
    if not isinstance(recipe, AlfredRecipe) or not (
        recipe.commonsense.implicit and recipe.commonsense.explicit
    ):
        raise DrivecapError("the ablation needs kind: alfred, with implicit and explicit commonsense")
    both = recipe.commonsense
    implicit = replace(both, comet="", instructed="")
    neither = replace(implicit, implicit="")
    settings = {
        "paragraph": (False, False, neither),
        "+ action-object": (True, False, neither),
        "sentence level": (True, True, neither),
        "+ implicit": (True, True, implicit),
        "+ explicit": (True, True, replace(both, implicit="")),
        "+ both": (True, True, both),
    }
    return {
        name: recipe.model_copy(
            update={
                "action_objects": action_objects,
                "model": replace(recipe.model, sentence_level=sentence_level),
                "commonsense": sources,
            }
        )
        for name, (action_objects, sentence_level, sources) in settings.items()
    }


def _trained(name: str, recipe: AlfredRecipe) -> StoryCheckpoint:
    """The folder is named after the settings, so a finished run is never taken for one with others."""
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"output"}).encode()).hexdigest()[:8]
    folder = recipe.output / f"{name.removeprefix('+ ').replace(' ', '-')}-{recipe.seed}-{digest}"
    record = folder / "training.json"
    if not (record.is_file() and json.loads(record.read_bytes())["finished"]):
        train(recipe.model_copy(update={"output": folder}))
    return StoryCheckpoint.open(folder)


def _kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.is_file():
        text = json.dumps(make())
        with staged(path) as temporary:
            temporary.write_text(text)
    return json.loads(path.read_bytes())


def _scored(checkpoint: StoryCheckpoint, split: str, episodes: list[Episode], scorer: TextScorer) -> Scores:
    """The paragraphs and their scores are kept beside the checkpoint."""
    stem, names = f"{split}-{len(episodes)}", [each.script.name for each in episodes]

    def write() -> dict[str, list[Said]]:
        model = checkpoint.load().to(pretrained.device())
        return dict(zip(names, tell(model, Commonsense(checkpoint.sources), episodes), strict=True))

    def score() -> Scores:
        written = _kept(checkpoint.path.with_name(f"{stem}.json"), write)
        paragraphs = [[Said(*said) for said in written[name]] for name in names]
        return score_instructions(scorer, paragraphs, episodes)

    return dict(_kept(checkpoint.path.with_name(f"{stem}-scores.json"), score))


def _over_seeds(runs: list[Scores], statistic: Callable[[list[Any]], float]) -> Scores:
    return {
        name: None if first is None else statistic([run[name] for run in runs])
        for name, first in runs[0].items()
    }


def ablate(recipe: Recipe, seeds: int, videos: int | None) -> list[Table]:
    """Scores on `videos` of each validation split. A second call goes on where the first was stopped."""
    recipes, scorer = variants(recipe), TextScorer()
    splits: dict[str, list[Episode]] = {}
    scores: dict[str, dict[str, list[Scores]]] = {split: {} for split in VALIDATION}
    for seed in range(recipe.seed, recipe.seed + seeds):
        for name, variant in recipes.items():
            checkpoint = _trained(name, variant.model_copy(update={"seed": seed}))
            splits = splits or {
                split: read_split(checkpoint, recipe.data, split, videos) for split in VALIDATION
            }
            for split, episodes in splits.items():
                scores[split].setdefault(name, []).append(_scored(checkpoint, split, episodes, scorer))

    training, tables = read_split(checkpoint, recipe.data, "train", checkpoint.task["subset"]), []
    for split, episodes in splits.items():
        title = f"{split} ({len(episodes)} videos; {len(training)} for training): mean of {seeds} seeds"
        if not (variant.features.arrays or variant.features.encoder):
            title += (
                f"\nFrom action traces, {variant.corruption:.0%} corrupted: not comparable with the paper"
            )
        trivial = baselines(training, episodes)
        rows = {
            name: score_instructions(scorer, paragraphs, episodes) for name, paragraphs in trivial.items()
        }
        rows |= {name: _over_seeds(runs, fmean) for name, runs in scores[split].items()}
        tables.append(Table(title, rows))
        if seeds > 1:
            spread = {name: _over_seeds(runs, stdev) for name, runs in scores[split].items()}
            tables.append(Table(f"{split}: standard deviation over seeds", spread))
    return tables
