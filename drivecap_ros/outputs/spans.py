"""When each caption is on screen, for subtitles and the overlay alike, and the events that they form."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from drivecap_ros.drive.types import SAME_TIME, Box, Caption, Evidence, Kind

_HOLD_SECONDS = 2.0
_BOX_SECONDS = 0.2  # a box that cannot be followed soon points at nothing
_SAME_OBJECT = 0.2  # how far a box may move between captions, in fractions of the image


class Span(NamedTuple):
    start: float
    end: float
    caption: Caption


@dataclass
class Event:
    """A stretch of captions with the same action and text. Speeds are None where none was measured."""

    start: float
    end: float
    caption: Caption
    """One of them."""
    evidence: set[Kind] = field(default_factory=set)
    confidence: float = 0.0
    """The mean."""
    min_speed: float | None = None
    mean_speed: float | None = None
    max_speed: float | None = None
    _captions: int = 0
    _speeds: int = 0

    def add(self, span: Span) -> None:
        caption, self.end = span.caption, span.end
        self.evidence.update(seen.kind for seen in caption.evidence)
        self._captions += 1
        self.confidence += (caption.confidence - self.confidence) / self._captions
        if (speed := caption.speed) is not None:
            self._speeds += 1
            known = self.min_speed, self.mean_speed, self.max_speed
            low, mean, high = (speed if value is None else value for value in known)
            self.min_speed, self.max_speed = min(low, speed), max(high, speed)
            self.mean_speed = mean + (speed - mean) / self._speeds


def extend(events: list[Event], span: Span) -> None:
    """Add the next span to the last event, or to a new one."""
    if not events or (events[-1].end, _said(events[-1].caption)) != (span.start, _said(span.caption)):
        events.append(Event(*span))
    events[-1].add(span)


def _said(caption: Caption) -> tuple[str, ...]:
    return caption.action, caption.narration, caption.reasoning


def each_span(
    captions: Iterable[Caption], rate: float, duration: float, whole: bool = False
) -> Iterator[Span]:
    """Each caption lasts until the next, but not through a gap in the camera. The first starts at 0."""
    hold = math.inf if whole else max(_HOLD_SECONDS, 2 / rate)
    start, last = 0.0, None
    for caption in captions:
        if last is not None:
            yield Span(start, min(caption.t, last.t + hold), last)
            start = caption.t
        last = caption
    if last is not None:  # a bag's duration is by the recorder's clock, which the camera's can outrun
        yield Span(start, min(max(duration, last.t + 0.1), last.t + hold), last)


def spans_of(captions: Iterable[Caption], rate: float, duration: float) -> list[Span]:
    return list(each_span(captions, rate, duration))


def shown_at(spans: Sequence[Span], t: float) -> Caption | None:
    """The caption on screen at time `t`, if any."""
    index = bisect_right(spans, t + SAME_TIME, key=lambda span: span.start)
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
