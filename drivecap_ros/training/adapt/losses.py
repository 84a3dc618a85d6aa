"""A batch for the adapt model, and its three losses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivecap_ros.model.adapt import Adapt, with_signals
from drivecap_ros.model.config import SIGNALS, AdaptConfig
from drivecap_ros.training.adapt.text import Row, Text


class Example(NamedTuple):
    video: np.ndarray
    """8-bit frames (T, side, side, 3), or what frozen stages made of them."""
    signals: np.ndarray
    """(T, 2), NaN where missing."""
    rows: Sequence[Row]


class Batch(NamedTuple):
    video: Tensor
    readings: Tensor
    """(B, input signals, T)"""
    control: Tensor
    """(B, T, signals) to be learnt, NaN where missing."""
    text: Text | None

    @classmethod
    def of(cls, examples: Sequence[Example], config: AdaptConfig) -> Batch:
        signals = np.stack([example.signals for example in examples])
        return cls(
            torch.from_numpy(np.stack([example.video for example in examples])),
            torch.from_numpy(config.readings(signals)),
            torch.from_numpy(signals[..., [SIGNALS.index(name) for name in config.signals]]),
            Text.of([example.rows for example in examples], config) if config.sentences else None,
        )

    def counts(self) -> dict[str, int]:
        words = len(self.text.targets) if self.text else 0
        return {"caption": words, "control": int(self.control.isfinite().sum()), "sparse": len(self.video)}

    def losses(self, model: Adapt, first_stage: int = 0) -> dict[str, Tensor]:
        """Sums over the terms that `counts` counts, for the parts that the model has."""
        tokens, losses = model.encode(self.video.float() if first_stage else self.video, first_stage), {}
        if model.caption and self.text:
            read = with_signals(tokens, model.embed_signals, self.readings)
            losses["caption"] = self.text.loss(model.caption, model.caption.memory(read, model.video_bias()))
        if model.control:
            error = model.control(tokens, model.config.frames, None).float() - self.control.nan_to_num()
            losses["control"] = (error * self.control.isfinite()).square().sum()
        if model.video_mask is not None:
            losses["sparse"] = len(self.video) * model.openness().mean()
        return losses
