"""The settings for training an adapt model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator

from drivecap_ros.model.config import SIGNALS, AdaptConfig
from drivecap_ros.training.recipe import Recipe, Share

if TYPE_CHECKING:
    from drivecap_ros.training.adapt.task import AdaptTask


class AdaptRecipe(Recipe):
    """`data` is a folder that `drivecap convert` wrote. The defaults are the authors'."""

    model: AdaptConfig = AdaptConfig(sees_padding=False)
    vocabulary: Literal["bert", "data"] = "bert"
    encoder: str | None = None
    """Where the encoder's first weights are. Without, they are random."""
    start_from: Path | None = None
    """An adapt checkpoint to fine-tune, which takes the place of `encoder` and `vocabulary`."""
    frozen_stages: Annotated[int, Field(ge=0, le=4)] = 0
    frozen_dropout: Share = 0.0
    """The share of the frozen stages' channels that each clip loses, since it can no longer be cropped."""
    crop_margin: Annotated[int, Field(ge=0, le=448)] = 0
    """How many pixels a clip's square may lie left or right of the centre. Frozen stages see the centre."""
    objective: Literal["masked", "every_word"] = "masked"
    masked_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    control_weight: NonNegativeFloat = 0.05
    sparse_weight: NonNegativeFloat = 0.1
    weight_decay: NonNegativeFloat = 0.2
    encoder_rate: NonNegativeFloat = 0.05
    """The encoder's share of the learning rate."""
    checkpoint_activations: bool = False
    compile: bool = False
    cache: Path | None = None
    workers: PositiveInt = 4
    """Threads that read clips, in each process."""

    @field_validator("model")
    @classmethod
    def _can_be_trained(cls, model: AdaptConfig) -> AdaptConfig:
        if not set(model.signals) <= set(SIGNALS) or len(set(model.signals)) < len(model.signals):
            raise ValueError(f"signals must be course, speed, both or none, not {list(model.signals)}")
        if model.cross_attention == "swapped":
            raise ValueError(
                "cross_attention: swapped would learn from a sentence that is not yet written; "
                "the paper's swap is sentences: [reasoning, narration]"
            )
        return model

    def task(self) -> AdaptTask:
        from drivecap_ros.training.adapt.task import AdaptTask
        from drivecap_ros.training.clips import Clips

        sizes = self.model.frames, self.model.side
        train = Clips(self.data, "train", *sizes, self.cache, 0 if self.frozen_stages else self.crop_margin)
        return AdaptTask(self, train, Clips(self.data, "val", *sizes, self.cache))
