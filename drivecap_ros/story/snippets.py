"""Spans in seconds, and snippets: the same as masks over frames that cover a video evenly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]


def snippets_of(spans: Sequence[Span], duration: float, frames: int) -> NDArray[np.float32]:
    """(spans, frames): 1 for each frame whose middle is in the span, and always for the span's own middle."""
    start, end = (np.reshape(spans, (-1, 2)) * (frames / duration)).T[..., None]
    index = np.arange(frames)
    middle = np.clip((start + end) // 2, 0, frames - 1)
    return (((start <= index + 0.5) & (index + 0.5 < end)) | (index == middle)).astype(np.float32)


def span_of(snippet: NDArray[np.float32], duration: float) -> Span:
    inside = np.flatnonzero(snippet)
    return float(inside[0] * duration / len(snippet)), float((inside[-1] + 1) * duration / len(snippet))


def likeliest(logits: NDArray[np.float32], earliest: int = 0) -> NDArray[np.float32]:
    """The unbroken, non-empty snippet from frame `earliest` on that the logits (T,) favour most."""
    sums = np.concatenate([[0], np.cumsum(logits[earliest:], dtype=np.float64)])
    last = int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1])))
    snippet = np.zeros(len(logits), np.float32)
    snippet[earliest + int(np.argmin(sums[: last + 1])) : earliest + last + 1] = 1
    return snippet


def overlap(first: Span, second: Span) -> float:
    """Temporal intersection over union."""
    shared = min(first[1], second[1]) - max(first[0], second[0])
    return shared / (max(first[1], second[1]) - min(first[0], second[0])) if shared > 0 else 0.0
