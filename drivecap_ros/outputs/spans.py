"""When each caption is on screen, for subtitles and the overlay alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from drivecap_ros.drive.types import Box, Caption, Evidence

_HOLD_SECONDS = 2.0


class Span(NamedTuple):
    start: float
    end: float
    caption: Caption


def spans_of(captions: Sequence[Caption], rate: float, duration: float) -> list[Span]:
    """Each caption lasts until the next, but not through a gap in the camera. The first starts at 0."""
    hold = max(_HOLD_SECONDS, 2 / rate)
    starts = [0.0, *(caption.t for caption in captions[1:])]
    # A bag's duration is by the recorder's clock, which the camera's can outrun.
    ends = [*starts[1:], *(max(duration, last.t + 0.1) for last in captions[-1:])]
    return [
        Span(start, min(end, caption.t + hold), caption)
        for start, end, caption in zip(starts, ends, captions, strict=False)
    ]


def caption_at(t: float, span: Span, following: Caption | None) -> Caption:
    """The span's caption with its boxes where their objects are at time `t`, as far as that is known."""
    caption = span.caption
    if t < caption.t - 0.1:
        return replace(caption, evidence=())
    if following is None or following.t <= caption.t:
        return caption
    share = (t - caption.t) / (following.t - caption.t)
    return replace(caption, evidence=tuple(_moved(seen, following, share) for seen in caption.evidence))


def _moved(seen: Evidence, following: Caption, share: float) -> Evidence:
    if (box := seen.box) is None:
        return seen
    nearby = [
        (distance, later.box)
        for later in following.evidence
        if later.kind is seen.kind and later.box and (distance := math.dist(box, later.box)) < 0.2
    ]
    if not nearby:
        return seen
    return replace(seen, box=Box(*(a + (b - a) * share for a, b in zip(box, min(nearby)[1], strict=True))))
