"""The recent captions of a live drive."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace

from drivecap_ros.drive.types import Caption

_CLOSEST_SECONDS = 0.09  # more captions than this would only cost memory


class History:
    """Keeps `seconds`, and starts again when time runs backwards or the captions are of another source."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._captions: deque[Caption] = deque()
        self._source = ""

    def add(self, caption: Caption, source: str) -> None:
        captions = self._captions
        if not math.isfinite(caption.t):
            return
        if captions and (source != self._source or caption.t < captions[-1].t):
            captions.clear()
        self._source = source
        if not captions or caption.t - captions[-1].t > _CLOSEST_SECONDS:
            captions.append(replace(caption, control=None))
        while caption.t - captions[0].t > self.seconds:
            captions.popleft()

    def last(self, seconds: float) -> list[Caption]:
        """Those that tell of the `seconds` up to the newest. Each looks back to the one before."""
        recent = [caption for caption in self._captions if self._captions[-1].t - caption.t <= seconds]
        return recent[1:] if 1 < len(recent) < len(self._captions) else recent
