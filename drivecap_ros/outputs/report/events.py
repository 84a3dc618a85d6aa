"""What the report lists, and which frames it shows as evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from drivecap_ros.drive.types import Caption, Kind
from drivecap_ros.outputs.spans import Event, Span, extend

_EDGE = 0.01  # of the image


def events_of(spans: Iterable[Span]) -> list[Event]:
    """Each has the caption that shows its evidence best."""
    events: list[Event] = []
    for span in spans:
        extend(events, span)
        events[-1].caption = max(events[-1].caption, span.caption, key=_clarity)
    return events


def illustrated(events: Sequence[Event], most: int) -> list[Event]:
    """Events with evidence, spread over the drive. Rare kinds are served first, so that none is lost."""
    by_kind: dict[Kind, list[Event]] = defaultdict(list)
    for event in events:
        if event.caption.evidence:
            by_kind[event.caption.evidence[0].kind].append(event)
    chosen: list[Event] = []
    for served, group in enumerate(sorted(by_kind.values(), key=len)):
        count = min(len(group), (most - len(chosen)) // (len(by_kind) - served))
        chosen += [group[index * len(group) // count] for index in range(count)]
    return sorted(chosen, key=lambda event: event.start)


def _clarity(caption: Caption) -> float:
    """Highest for a sure detection of something that is large, and not cut off by the frame's edge."""
    total = 0.0
    for seen in caption.evidence:
        inside = seen.box is not None and all(_EDGE < side < 1 - _EDGE for side in seen.box)
        total += seen.score * (seen.box.bottom - seen.box.top if seen.box and inside else _EDGE / 10)
    return total
