"""Training the adapt model on clips."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.adapt import CentredProjection
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import SIGNALS
from drivecap_ros.model.heads import Layer
from drivecap_ros.model.published import their_names
from drivecap_ros.model.swin import Block
from drivecap_ros.training.adapt import text
from drivecap_ros.training.adapt.frozen import EncodedClips, freeze
from drivecap_ros.training.adapt.losses import Batch, Example
from drivecap_ros.training.adapt.recipe import AdaptRecipe
from drivecap_ros.training.adapt.start import starting_point
from drivecap_ros.training.clips import CACHE_FOLDER, Clips
from drivecap_ros.training.sampling import picks
from drivecap_ros.training.task import Task, drawn

_CLIPS_FOR_MEAN = 200


def _check_data(recipe: AdaptRecipe, train: Clips, held_out: Clips) -> None:
    for split, clips in ("train", train), ("val", held_out):
        if not len(clips):
            raise DrivecapError(f"{recipe.data} has no segments in the {split} split")
    if absent := [
        name
        for column, name in enumerate(SIGNALS)
        if name in (*recipe.model.signals, *recipe.model.input_signals)
        and all(np.isnan(train.signals(index)[:, column]).all() for index in range(len(train)))
    ]:
        raise DrivecapError(
            f"{recipe.data}: no training segment has {' or '.join(absent)}; under model, "
            "list only what the data has in signals and input_signals, or [] for none"
        )


class AdaptTask(Task[Batch]):
    uses_all_weights = True

    def __init__(self, recipe: AdaptRecipe, train: Clips, held_out: Clips) -> None:
        _check_data(recipe, train, held_out)
        self._recipe, self._train, self._held_out = recipe, train, held_out
        said = (sentence for index in range(len(train)) for sentence in self._sentences(train, index))
        self._adapt, self._vocabulary = starting_point(recipe, said)
        self.model, self.size = self._adapt, len(train)
        losses = (
            ("caption", 1.0, self._adapt.caption),
            ("control", recipe.control_weight, self._adapt.control),
            ("sparse", recipe.sparse_weight, self._adapt.video_mask),
        )
        self.weights = {name: weight for name, weight, part in losses if part is not None}

        self._encoded: dict[Clips, EncodedClips] = {}
        if stages := recipe.frozen_stages:
            folder = (recipe.cache or recipe.data / CACHE_FOLDER) / freeze(self._adapt.swin, stages)
            self._encoded = {c: EncodedClips(c, self._adapt.swin, stages, folder) for c in (train, held_out)}
        if stages == len(recipe.model.swin_depths) and not recipe.start_from:
            self._centre()
        self._speed_up()

    def batch(self, rows: range) -> Batch:
        return self._batch(self._train, drawn(rows, self.size, self._recipe.seed))

    def validation(self, process: int, processes: int) -> Iterator[Batch]:
        own = range(process, len(self._held_out), processes)
        at_once = self._recipe.batch_size // (processes * self._recipe.accumulation)
        for first in range(0, len(own), at_once):
            yield self._batch(
                self._held_out, [(i, np.random.default_rng(i)) for i in own[first : first + at_once]]
            )

    def counts(self, batch: Batch) -> dict[str, int]:
        return batch.counts()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        if self._encoded and self._recipe.frozen_dropout:
            channels = torch.ones_like(batch.video[:, :1], dtype=torch.float32)
            kept = F.dropout(channels, self._recipe.frozen_dropout, self._adapt.training)
            batch = batch._replace(video=batch.video * kept)
        return batch.losses(self._adapt, self._recipe.frozen_stages)

    def save(self, path: Path) -> None:
        AdaptCheckpoint(path, self._recipe.model, self._vocabulary).save(self._adapt)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The authors choose by name, so Swin's bias tables never decay, and its norms' gains do."""
        recipe = self._recipe
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.model.named_parameters():
            if weight.requires_grad:
                rate = recipe.learning_rate * (recipe.encoder_rate if name.startswith("swin.") else 1)
                exempt = any(part in their_names(name)[0] for part in ("bias", "LayerNorm.weight"))
                groups.setdefault((rate, 0.0 if exempt else recipe.weight_decay), []).append(weight)
        return [
            {"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
        ]

    def _centre(self) -> None:
        """Most of a frozen token tells sky from road, which would drown what differs between clips."""
        if isinstance(project := self._adapt.project, CentredProjection):
            sample = picks(self.size, min(self.size, _CLIPS_FOR_MEAN))
            tokens = np.stack([self._encoded[self._train].read(index)[0] for index in sample.tolist()])
            project.usual.copy_(
                torch.from_numpy(tokens.reshape(-1, *project.usual.shape).mean(0, np.float32))
            )

    def _speed_up(self) -> None:
        """Methods are replaced in place, so that the weights keep their names."""
        model: Any = self._adapt
        for module in model.modules():
            if self._recipe.checkpoint_activations and isinstance(module, (Block, Layer)):
                vars(module)["forward"] = partial(checkpoint, module.forward, use_reentrant=False)
        if self._recipe.compile:  # all but the text, whose length changes
            for owner, name in (model, "encode"), (model.control, "forward"), (model.caption, "memory"):
                if owner is not None:
                    setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False))

    def _sentences(self, clips: Clips, index: int) -> list[str]:
        return [getattr(clips.segments[index].annotation, name) for name in self._recipe.model.sentences]

    def _batch(self, clips: Clips, chosen: Sequence[tuple[int, np.random.Generator]]) -> Batch:
        with ThreadPoolExecutor(self._recipe.workers) as threads:
            examples = list(threads.map(lambda each: self._example(clips, *each), chosen))
        return Batch.of(examples, self._recipe.model)

    def _example(self, clips: Clips, index: int, rng: np.random.Generator) -> Example:
        recipe, vocabulary = self._recipe, self._vocabulary
        rows = text.plain_rows(self._sentences(clips, index), recipe.model, vocabulary)
        # Masking at random would only add noise to the choice of a checkpoint.
        if recipe.objective == "every_word" or clips is self._held_out:
            rows = text.every_word(rows, vocabulary)
        elif rows:
            rows = text.masked(rows, recipe.masked_share, vocabulary, rng)
        if self._encoded:
            return Example(*self._encoded[clips].read(index), rows)
        clip = clips[index]
        left = rng.integers(clip.frames.shape[2] - recipe.model.side + 1)
        return Example(clip.frames[:, :, left : left + recipe.model.side], clip.signals, rows)
