"""Videos with a sentence for each of their spans, from whichever data set."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.story.snippets import Span


class Script(NamedTuple):
    """What the annotations say of a video. Spans are in the unit of `duration`, sorted by start."""

    name: str
    duration: float
    spans: tuple[Span, ...]
    sentences: tuple[str, ...]
    """Normalised, and not empty."""


@dataclass(frozen=True)
class Episode:
    script: Script
    labels: NDArray[np.bool_]
    """(sentences, labels): the actions and objects in each span."""
    frames: Callable[[], NDArray[np.float32]]
    """(T, features), evenly over the duration. On demand, because a whole data set's would fill memory."""


def thinned(frames: NDArray[np.float32], most: int) -> NDArray[np.float32]:
    """No more than `most` frames, still over the whole video, so that no span is cut off."""
    count = min(len(frames), most)
    return frames[((np.arange(count) + 0.5) * len(frames) / count).astype(int)]


class _Named(Protocol):
    @property
    def name(self) -> str: ...


NamedT = TypeVar("NamedT", bound=_Named)


def subset(items: Sequence[NamedT], size: int | None) -> list[NamedT]:
    """In an order that is random, but the same for every seed. A smaller subset is the start of a larger."""
    return sorted(items, key=lambda item: zlib.crc32(item.name.encode()))[:size]
