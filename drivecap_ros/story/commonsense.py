"""The context that a sentence gives the next one, worked out once and kept on disk."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.story.cache import remembered
from drivecap_ros.story.config import CONTEXT_SHAPE, Sources
from drivecap_ros.story.inference import RELATIONS, Completer, Relater
from drivecap_ros.story.pretrained import identity

_CACHE = "commonsense-1"  # a new number whenever the prompts or the decoding change


class Commonsense:
    """A model is loaded only when the cache lacks something that it makes."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources

    def __call__(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """(n, 3, 384): h, m and g of each sentence. Zero for an empty one, and for a source left out."""
        sentences = [normalise(sentence) for sentence in sentences]
        context = np.zeros((len(sentences), *CONTEXT_SHAPE), np.float32)
        maker = f"embedding {identity(self.sources.embedder)}"
        for part, texts in enumerate((sentences, self.explicit(sentences), self.implicit(sentences))):
            for row, vector in enumerate(remembered(_CACHE, maker, texts, self._embed)):
                if vector:
                    context[row, part] = np.frombuffer(vector, "<f4")
        return context

    def explicit(self, sentences: Sequence[str]) -> list[str]:
        sources = self.sources
        if not sources.explicit:
            return [""] * len(sentences)
        maker = (
            f"{'comet' if sources.comet else 'instructed'} {identity(sources.explicit)} {sources.relations}"
        )
        return remembered(_CACHE, maker, list(map(normalise, sentences)), lambda new: self._relater(new))

    def implicit(self, sentences: Sequence[str]) -> list[str]:
        if not self.sources.implicit:
            return [""] * len(sentences)
        maker = f"completion {identity(self.sources.implicit)}"
        return remembered(_CACHE, maker, list(map(normalise, sentences)), lambda new: self._completer(new))

    @cached_property
    def _relater(self) -> Relater:
        return Relater(self.sources.explicit, bool(self.sources.comet), RELATIONS[: self.sources.relations])

    @cached_property
    def _completer(self) -> Completer:
        return Completer(self.sources.implicit)

    @cached_property
    def _encoder(self) -> Any:
        from drivecap_ros.captioning.embedding import SentenceEncoder

        return SentenceEncoder(self.sources.embedder)

    def _embed(self, texts: Sequence[str]) -> list[bytes]:
        vectors = self._encoder.encode(texts)
        if (width := vectors.shape[1]) != CONTEXT_SHAPE[1]:
            raise DrivecapError(f"{self.sources.embedder} gives {width} values, not {CONTEXT_SHAPE[1]}")
        return [vector.astype("<f4").tobytes() for vector in vectors]
