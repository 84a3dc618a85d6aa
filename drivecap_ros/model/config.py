"""The sizes of a model."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

SENTENCE_SLOTS = 15
"""[CLS], up to 13 tokens and [SEP]. Narration starts at slot 0 and reasoning at this one."""
HIDDEN = -10000.0
"""Added to the attention score of a key that a query may not see."""
CLIP_SIDE = 224
SIGNALS = "course", "speed"
"""In the order of a clip's readings: the clockwise degrees turned since the frame before, and m/s."""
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
    signals: tuple[str, ...] = SIGNALS
    """The control head's outputs. With none, there is no such head."""
    sentences: tuple[str, ...] = ("narration", "reasoning")
    """In the order in which they are written. With none, there is no caption head."""
    sentence_slots: int = SENTENCE_SLOTS
    cross_attention: str = "forward"
    """`forward`: the second sentence sees the first. `swapped`: the first sees the second. Or `none`."""
    video_mask: str = "soft"
    """`soft`, `hard` (cut at one half) or `none`."""
    side: int = CLIP_SIDE
    """Of a frame, in pixels."""
    input_signals: tuple[str, ...] = ()
    """Measured signals that the caption head reads, each as one more token."""
    positions: bool = False
    """Whether tokens are told their time and place, which a frozen image encoder cannot learn to show."""
    sees_padding: bool = True
    """Whether the second sentence sees the first one's padding. The authors' does, but not in training."""

    def __post_init__(self) -> None:
        both = "narration", "reasoning"
        allowed = {
            "frames": range(2, 33, 2),
            "swin_width": range(SWIN_HEAD_WIDTH, 513, SWIN_HEAD_WIDTH),
            "sentences": (both, both[::-1], both[:1], both[1:], ()),
            "side": range(64, 449, 32),  # the control head needs a token for each frame
            "input_signals": ((), SIGNALS, SIGNALS[:1], SIGNALS[1:]),
            "sentence_slots": range(3, 257),
            "cross_attention": ("forward", "swapped", "none"),
            "video_mask": ("soft", "hard", "none"),
        }
        for name, values in allowed.items():
            if getattr(self, name) not in values:
                raise ValueError(f"{name} must be in {values}, not {getattr(self, name)!r}")
        if len(self.swin_depths) != 4 or min(self.swin_depths) < 1:
            raise ValueError(f"swin_depths must be four positive numbers, not {self.swin_depths}")
        if not 0 <= self.drop_path < 1:
            raise ValueError(f"drop_path must be at least 0 and below 1, not {self.drop_path}")
        if not self.sentences and (self.input_signals or not self.signals):
            raise ValueError("without sentences, a model needs signals and can have no input_signals")

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> AdaptConfig:
        tuples: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
        return cls(**{**tuples, "heads": ModelConfig(**values["heads"])})

    @property
    def tokens(self) -> int:
        """How many the encoder gives."""
        return self.frames // 2 * (self.side // 32) ** 2

    def readings(self, signals: np.ndarray) -> np.ndarray:
        """(B, T, 2) `SIGNALS` -> the model's input (B, inputs, T). As for the authors, -1 means missing."""
        chosen = signals[..., [SIGNALS.index(name) for name in self.input_signals]]
        return np.ascontiguousarray(np.nan_to_num(chosen, nan=-1).transpose(0, 2, 1), np.float32)
