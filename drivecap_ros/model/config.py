"""The sizes of a model."""

from __future__ import annotations

from dataclasses import dataclass, fields

SENTENCE_SLOTS = 15
"""[CLS], up to 13 tokens and [SEP]. Narration starts at slot 0 and reasoning at this one."""
HIDDEN = -10000.0
"""Added to the attention score of a key that a query may not see."""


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
