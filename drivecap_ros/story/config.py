"""The sizes of a story model, and where its commonsense comes from."""

from __future__ import annotations

from dataclasses import dataclass

from drivecap_ros.story.inference import RELATIONS


@dataclass(frozen=True)
class Sources:
    """Models by hub name or folder. An empty name leaves that source out."""

    implicit: str = ""
    """A causal language model that completes the previous sentence; GPT-Neo in the paper."""
    comet: str = ""
    """A COMET-BART checkpoint: the paper's explicit source."""
    instructed: str = ""
    """In place of COMET, an instruction-tuned encoder-decoder that is asked about the same relations."""
    relations: int = len(RELATIONS)
    """How many of them, from the first."""
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"

    def __post_init__(self) -> None:
        if self.comet and self.instructed:
            raise ValueError("give either comet or instructed as the explicit source, not both")
        if not 1 <= self.relations <= len(RELATIONS):
            raise ValueError(f"relations must be from 1 to {len(RELATIONS)}, not {self.relations}")

    @property
    def explicit(self) -> str:
        return self.comet or self.instructed


CONTEXT_SHAPE = 3, 384
"""What the previous sentence gives the next: the embeddings h (of itself), m (explicit) and g (implicit)."""


@dataclass(frozen=True)
class StoryConfig:
    """The defaults are the paper's."""

    features: int = 4096
    """Values in a frame. Training takes it from the data."""
    labels: int = 0
    """Actions and objects to predict; with 0 there is no predictor. Training takes it from the data."""
    sentence_level: bool = True
    """False is the paper's baseline: no snippets and no context, and the paragraph written in one go."""
    width: int = 512
    heads: int = 8
    layers: int = 3
    """In the encoder, and again in the transformer decoder."""
    dropout: float = 0.1
    max_frames: int = 150
    max_sentences: int = 20
    max_words: int = 150
    """Tokens written in one go, with the one that ends them."""
    blip2: str = ""
    """For the LLM decoder: BLIP-2 weights, which give the Q-Former and the frozen language model."""
    language_model: str = ""
    """For the LLM decoder without BLIP-2: a language model to freeze behind a new Q-Former."""
    queries: int = 32
    """Of a new Q-Former."""

    def __post_init__(self) -> None:
        for name in ("features", "width", "heads", "layers", "max_frames", "max_sentences", "queries"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.max_words < 2:
            raise ValueError(f"max_words must be at least 2, not {self.max_words}")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}")
        if self.width % (2 * self.heads):
            raise ValueError(f"width ({self.width}) must be a multiple of twice the heads ({self.heads})")
        if self.blip2 and self.language_model:
            raise ValueError("give either blip2 or language_model, not both")

    @property
    def uses_llm(self) -> bool:
        return bool(self.blip2 or self.language_model)
