"""When each caption is on screen, for subtitles and the overlay alike."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from drivecap_ros.drive.types import Box, Caption, Evidence

_HOLD_SECONDS = 2.0
_BOX_SECONDS = 0.2  # a box that cannot be followed soon points at nothing
_SAME_OBJECT = 0.2  # how far a box may move between captions, in fractions of the image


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


def shown_at(spans: Sequence[Span], t: float) -> Caption | None:
    """The caption on screen at time `t`, if any."""
    index = bisect_right(spans, t + 1e-4, key=lambda span: span.start)
    if index == 0 or t > spans[index - 1].end:
        return None
    return caption_at(t, spans[index - 1], spans[index].caption if index < len(spans) else None)


def caption_at(t: float, span: Span, following: Caption | None) -> Caption:
    """The span's caption with its boxes where their objects are at time `t`, as far as that is known."""
    caption = span.caption
    return replace(
        caption,
        evidence=tuple(
            replace(seen, box=_box_at(t, seen, caption.t, following)) for seen in caption.evidence
        ),
    )


def _box_at(t: float, seen: Evidence, seen_at: float, following: Caption | None) -> Box | None:
    if (box := seen.box) is None:
        return None
    if following is not None and seen_at <= t < following.t:
        nearby = [
            (distance, later.box)
            for later in following.evidence
            if later.kind is seen.kind
            and later.box
            and (distance := math.dist(box, later.box)) < _SAME_OBJECT
        ]
        if nearby:
            share = (t - seen_at) / (following.t - seen_at)
            return Box(*(a + (b - a) * share for a, b in zip(box, min(nearby)[1], strict=True)))
    return box if abs(t - seen_at) <= _BOX_SECONDS else None
