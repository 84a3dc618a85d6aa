"""Training a story model on any episodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.commonsense import Commonsense
from drivecap_ros.story.config import Sources, StoryConfig
from drivecap_ros.story.model import StoryModel
from drivecap_ros.story.paragraph import Context
from drivecap_ros.training.recipe import Recipe, Share
from drivecap_ros.training.story.episodes import Episode
from drivecap_ros.training.story.losses import FULL_STOP, Batch
from drivecap_ros.training.task import Task, drawn


class StoryRecipe(Recipe):
    """What all story models share. The weights of the losses, and the smoothing, are the paper's."""

    model: StoryConfig = StoryConfig()
    commonsense: Sources = Sources()
    snippet_weight: NonNegativeFloat = 10.0
    label_weight: NonNegativeFloat = 10.0
    sentence_weight: NonNegativeFloat = 1.0
    label_smoothing: Share = 0.1
    min_word_count: PositiveInt = 1
    batch_size: PositiveInt = 4
    """In videos."""
    betas: tuple[Share, Share] = (0.9, 0.98)


class StoryTask(Task[Batch]):
    """`labels` names the columns of the episodes' labels; with none there is no action-object predictor.

    `task` and `arrays` go into the checkpoint. `context_of` takes the place of the recipe's commonsense.
    """

    model: StoryModel

    def __init__(
        self,
        recipe: StoryRecipe,
        episodes: Sequence[Episode],
        held_out: Sequence[Episode],
        labels: Sequence[str],
        task: Mapping[str, Any],
        context_of: Context | None = None,
        arrays: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._recipe, self._episodes, self._held_out, self._arrays = recipe, episodes, held_out, arrays
        config = replace(recipe.model, features=episodes[0].frames().shape[1], labels=len(labels))
        if not config.sentence_level and (recipe.commonsense.explicit or recipe.commonsense.implicit):
            raise DrivecapError(
                "commonsense needs model.sentence_level: a paragraph has no previous sentence"
            )
        texts = [text for episode in episodes for text in episode.script.sentences]
        stops = [] if config.sentence_level else [FULL_STOP] * recipe.min_word_count
        vocabulary = Vocabulary.of([] if config.uses_llm else texts + stops, recipe.min_word_count)
        if not config.uses_llm and len(vocabulary.tokens) == len(vocabulary.special):
            raise DrivecapError(f"no word occurs min_word_count ({recipe.min_word_count}) times")
        self._checkpoint = StoryCheckpoint(
            Path(), config, vocabulary, recipe.commonsense, tuple(labels), task
        )
        # Before commonsense, whose models may draw random numbers on loading, but only if not cached.
        self.model = StoryModel(config, vocabulary)

        self._context = {}
        if config.sentence_level:
            previous = sorted(
                {text for each in (*episodes, *held_out) for text in each.script.sentences[:-1]}
            )
            contexts = (context_of or Commonsense(recipe.commonsense))(previous)
            self._context = dict(zip(previous, contexts, strict=True))
        self.size = len(episodes)
        weights = {"sentence": recipe.sentence_weight}
        if config.labels:
            weights["labels"] = recipe.label_weight
        if config.sentence_level:
            weights |= {"snippet": recipe.snippet_weight, "end": 1.0}
        self.weights = weights

    def _batch(self, episodes: Sequence[Episode]) -> Batch:
        return Batch.of(episodes, self.model.config, self.model.decoder.tokens, self._context)

    def batch(self, rows: range) -> Batch:
        return self._batch([self._episodes[index] for index, _ in drawn(rows, self.size, self._recipe.seed)])

    def validation(self, process: int, processes: int) -> Iterator[Batch]:
        episodes, size = self._held_out[process::processes], self._recipe.batch_size
        return (self._batch(episodes[first : first + size]) for first in range(0, len(episodes), size))

    def counts(self, batch: Batch) -> dict[str, float]:
        return batch.counts()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return batch.losses(self.model, self._recipe.label_smoothing)

    def save(self, path: Path) -> None:
        replace(self._checkpoint, path=path).save(self.model, self._arrays)
