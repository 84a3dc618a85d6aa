"""The sizes of a model."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

SENTENCE_SLOTS = 15
"""[CLS], up to 13 tokens and [SEP]. Narration starts at slot 0 and reasoning at this one."""
HIDDEN = -10000.0
"""Added to the attention score of a key that a query may not see."""
CLIP_SIDE = 224
SWIN_HEAD_WIDTH = 32
SWIN_SIZES = {"tiny": (96, (2, 2, 6, 2)), "small": (96, (2, 2, 18, 2)), "base": (128, (2, 2, 18, 2))}
"""The first stage's width, and the depth of each stage."""


@dataclass(frozen=True)
class ModelConfig:
    token_width: int = 128
    """Of the encoder's tokens, which both heads read."""
    width: int = 128
    heads: int = 4
    inner: int = 384
    caption_layers: int = 2
    control_layers: int = 2
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name != "dropout" and not (isinstance(value, int) and value > 0):
                raise ValueError(f"{field.name} must be a positive whole number, not {value!r}")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}")
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")


@dataclass(frozen=True)
class AdaptConfig:
    """The defaults are the paper's."""

    frames: int = 32
    swin_width: int = SWIN_SIZES["base"][0]
    swin_depths: tuple[int, ...] = SWIN_SIZES["base"][1]
    drop_path: float = 0.2
    heads: ModelConfig = ModelConfig(512, 768, 12, 3072, 12, 12, 0.1)
    signals: tuple[str, ...] = ("course", "speed")
    """The control head's outputs. With none, there is no such head."""
    sentences: tuple[str, ...] = ("narration", "reasoning")
    """One or both, in the order in which they are written."""
    sentence_slots: int = SENTENCE_SLOTS
    cross_attention: str = "forward"
    """`forward`: the second sentence sees the first. `swapped`: the first sees the second. Or `none`."""
    video_mask: str = "soft"
    """`soft`, `hard` (cut at one half) or `none`."""

    def __post_init__(self) -> None:
        both = "narration", "reasoning"
        allowed = {
            "frames": range(2, 33, 2),
            "swin_width": range(SWIN_HEAD_WIDTH, 513, SWIN_HEAD_WIDTH),
            "sentences": (both, both[::-1], both[:1], both[1:]),
            "sentence_slots": range(3, 257),
            "cross_attention": ("forward", "swapped", "none"),
            "video_mask": ("soft", "hard", "none"),
        }
        for name, values in allowed.items():
            if getattr(self, name) not in values:
                raise ValueError(f"{name} must be in {values}, not {getattr(self, name)!r}")
        if len(self.swin_depths) != 4 or min(self.swin_depths) < 1:
            raise ValueError(f"swin_depths must be four positive numbers, not {self.swin_depths}")

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> AdaptConfig:
        tuples: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
        return cls(**{**tuples, "heads": ModelConfig(**values["heads"])})

    @property
    def tokens(self) -> int:
        """How many the encoder gives."""
        return self.frames // 2 * (CLIP_SIDE // 32) ** 2
