"""Batches of episodes, and the paper's three losses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivecap_ros.model.features import Floats
from drivecap_ros.story.config import CONTEXT_SHAPE, StoryConfig
from drivecap_ros.story.model import StoryModel, cropped
from drivecap_ros.story.paragraph import frames_and_mask, padded
from drivecap_ros.story.snippets import snippets_of
from drivecap_ros.training.story.episodes import Episode, thinned

FULL_STOP = "."
"""The word between the sentences of a paragraph that is written in one go."""


class Batch(NamedTuple):
    """B videos with S texts in all. Each text is learnt after the true snippet and sentence before it."""

    frames: Tensor
    """(B, T, features)"""
    mask: Tensor
    owner: Tensor
    """(S,): the video of each text."""
    previous: Tensor
    snippet: Tensor
    """(S, T), like `previous`."""
    last: Tensor
    context: Tensor
    labels: Tensor
    tokens: Tensor
    """(S, n)"""
    written: Tensor
    """False where `tokens` is padding."""

    @classmethod
    def of(
        cls,
        episodes: Sequence[Episode],
        config: StoryConfig,
        tokenise: Callable[[Sequence[str]], list[list[int]]],
        context: Mapping[str, Floats],
    ) -> Batch:
        videos = [thinned(episode.frames(), config.max_frames) for episode in episodes]
        rows = []
        for owner, (episode, frames) in enumerate(zip(episodes, videos, strict=True)):
            _, duration, spans, texts = episode.script
            labels = episode.labels[:, : config.labels]
            if not config.sentence_level:
                spans, texts = ((0, duration),), (f" {FULL_STOP} ".join(texts),)
                labels = labels.max(0, keepdims=True)
            snippets = snippets_of(spans, duration, len(frames))
            for index, text in enumerate(texts[: config.max_sentences]):
                previous = snippets[index - 1] if index else np.zeros_like(snippets[0])
                known = context[texts[index - 1]] if index else np.zeros(CONTEXT_SHAPE, np.float32)
                rows.append(
                    (owner, previous, snippets[index], index == len(texts) - 1, known, labels[index], text)
                )
        owners, previouses, chosen, lasts, contexts, present, written = zip(*rows, strict=True)
        tokens = [np.array(ids) for ids in tokenise(written)]
        return cls(
            *frames_and_mask(videos),
            torch.tensor(owners),
            padded(previouses),
            padded(chosen),
            torch.tensor(lasts).float(),
            padded(contexts),
            padded(present).float(),
            padded(tokens),
            padded([np.ones(len(ids), bool) for ids in tokens]),
        )

    def counts(self) -> dict[str, float]:
        return {
            "snippet": float(self.mask[self.owner].sum()),
            "end": len(self.owner),
            "labels": self.labels.numel(),
            "sentence": float(self.written.sum()),
        }

    def losses(self, model: StoryModel, label_smoothing: float) -> dict[str, Tensor]:
        """Sums over the terms that `counts` counts."""
        video, mask = model.embed(self.frames, self.mask)[self.owner], self.mask[self.owner]
        clip, inside = cropped(video, self.snippet)
        labels = model.predict(clip, inside, self.context)
        logits = model.decoder(model.encode(clip, inside, labels, self.context), inside, self.tokens)
        losses = {"sentence": sentence_loss(logits, self.tokens, self.written, label_smoothing)}
        binary = F.binary_cross_entropy_with_logits
        if model.config.labels:
            losses["labels"] = binary(labels, self.labels, reduction="sum")
        if model.config.sentence_level:
            selected = model.select(video, mask, self.previous, self.context)
            losses["snippet"] = binary(selected, self.snippet, mask, reduction="sum")
            losses["end"] = binary(
                model.ends(video, mask, self.snippet, self.context), self.last, reduction="sum"
            )
        return losses


def sentence_loss(logits: Tensor, tokens: Tensor, written: Tensor, label_smoothing: float) -> Tensor:
    """Likelihood of each token, plus unlikelihood of each other word that the text has already used.

    `logits` is (S, n, vocabulary), and the others are (S, n).
    """
    log_p = logits[written].float().log_softmax(-1)
    likelihood = F.nll_loss(log_p, tokens[written], reduction="sum")
    smoothed = (1 - label_smoothing) * likelihood - label_smoothing * log_p.mean(-1).sum()

    same = tokens[:, :, None] == tokens[:, None, :]
    earlier = torch.ones_like(same).tril(-1)
    first_use = ~(same & earlier).any(-1)
    penalised = (earlier & ~same & first_use[:, None])[written]
    used = log_p.gather(1, tokens[:, None].expand_as(same)[written]).exp()
    return smoothed - ((1 - used).clamp(min=1e-5).log() * penalised).sum()
