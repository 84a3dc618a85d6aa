"""Captions of whole drives against labelled spans."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from drivecap_ros.captioning.steadiness import HOLD_SECONDS
from drivecap_ros.captioning.support import kinds_cited
from drivecap_ros.drive.errors import parsing
from drivecap_ros.drive.types import LIGHTS, Action, Caption, Kind
from drivecap_ros.training.scores.table import Table, share, shares

GRACE_SECONDS = 1.0
"""Captions this close to the edge of a span are not held against its label."""
_HALTS = Action.STOPPED, Action.SLOWING


@dataclass(frozen=True)
class Span:
    start: float
    end: float
    action: Action | None
    visible: frozenset[Kind]
    cause: Kind | None

    def during(self, captions: Iterable[Caption], grace: float = GRACE_SECONDS) -> list[Caption]:
        return [caption for caption in captions if self.start + grace <= caption.t <= self.end - grace]


@dataclass(frozen=True)
class Labels:
    never: frozenset[Kind]
    spans: tuple[Span, ...]
    absent: tuple[tuple[Kind, float, float], ...]
    """Kinds that would be a false reason from a start to an end."""

    def refute(self, caption: Caption, grace: float = GRACE_SECONDS) -> bool:
        """Whether it names something that is not there, nor is within `grace` seconds."""
        gone = {kind for kind, start, end in self.absent if start + grace <= caption.t <= end - grace}
        return bool(kinds_cited(caption.reasoning) & (self.never | gone))


def _span(row: dict) -> Span:
    action = Action(row["action"]) if row.get("action") else None
    visible = frozenset(map(Kind, row.get("visible", ())))
    # Labels that give no causes still imply one: a halt at a red light.
    cause = row.get("cause", Kind.RED_LIGHT if action in _HALTS and Kind.RED_LIGHT in visible else None)
    return Span(float(row["start"]), float(row["end"]), action, visible, Kind(cause) if cause else None)


def _ruled_out(span: Span) -> frozenset[Kind]:
    """`visible` need not be complete, so only what contradicts it is known to be absent."""
    colours = LIGHTS - span.visible if LIGHTS & span.visible else frozenset()
    blocked = span.visible & {Kind.LEAD_VEHICLE, Kind.RED_LIGHT} and Kind.CLEAR_ROAD not in span.visible
    if blocked:
        return colours | {Kind.CLEAR_ROAD}
    only_clear = span.visible - LIGHTS == {Kind.CLEAR_ROAD}
    return colours | {Kind.LEAD_VEHICLE, Kind.HEAVY_TRAFFIC} if only_clear else colours


def _labels(clip: dict) -> Labels:
    spans = tuple(map(_span, clip["spans"]))
    if "absent" in clip:
        absent = [(Kind(kind), float(a), float(b)) for kind, runs in clip["absent"].items() for a, b in runs]
    else:
        absent = [(kind, span.start, span.end) for span in spans for kind in _ruled_out(span)]
    return Labels(frozenset(map(Kind, clip["never"])), spans, tuple(absent))


def read_labels(path: Path) -> dict[Path, Labels]:
    """The drives that a `labels.json` names, which lie beside it."""
    with parsing(path, "a file of labelled spans"):
        return {path.parent / name: _labels(clip) for name, clip in json.loads(path.read_bytes()).items()}


Run = tuple[Labels, Sequence[Caption]]


def _recall(
    title: str, pairs: Sequence[tuple[Action, Action]], ungraced: Sequence[tuple[Action, Action]]
) -> Table:
    rows = shares((str(label), label is said) for label, said in pairs)
    rows["all"] = share([label is said for label, said in pairs])
    rows["all, with no grace"] = share([label is said for label, said in ungraced])
    for commonest, _ in Counter(label for label, _ in pairs).most_common(1):
        rows[f"baseline: always {commonest}"] = share([label is commonest for label, _ in pairs])
    return Table(title, rows)


def _actions(runs: Sequence[Run], grace: float) -> list[tuple[Action, Action]]:
    return [
        (span.action, caption.action)
        for labels, captions in runs
        for span in labels.spans
        if span.action
        for caption in span.during(captions, grace)
    ]


def _coarse(pairs: Iterable[tuple[Action, Action]]) -> list[tuple[Action, Action]]:
    def coarse(action: Action) -> Action:
        return action if action in (Action.STOPPED, Action.UNKNOWN) else Action.MOVING

    return [(coarse(label), coarse(said)) for label, said in pairs]


def _is_steady(captions: Sequence[Caption]) -> bool:
    changes = [b.t for a, b in pairwise(captions) if (a.narration, a.reasoning) != (b.narration, b.reasoning)]
    return all(later - earlier >= HOLD_SECONDS - 1e-3 for earlier, later in pairwise(changes))


def _names(captions: Sequence[Caption], cause: Kind) -> bool:
    return 2 * sum(cause in kinds_cited(caption.reasoning) for caption in captions) > len(captions)


def reason_outcomes(runs: Sequence[Run]) -> dict[str, list[bool]]:
    said = [(labels, caption) for labels, captions in runs for caption in captions]
    spans = [
        (span, during)
        for labels, captions in runs
        for span in labels.spans
        if (during := span.during(captions))
    ]
    # A span too short for any grace must still name its cause.
    caused = [
        (span, during)
        for labels, captions in runs
        for span in labels.spans
        if span.cause and (during := span.during(captions) or span.during(captions, 0))
    ]
    at_green = [c for span, during in spans if span.visible & LIGHTS == {Kind.GREEN_LIGHT} for c in during]
    uncaused = [
        c for span, during in spans if span.action is Action.STOPPED and not span.cause for c in during
    ]
    return {
        "captions with a reason": [bool(caption.reasoning) for _, caption in said],
        "reasons on the never list": [
            bool(kinds_cited(c.reasoning) & labels.never) for labels, c in said if c.reasoning
        ],
        "captions that name something absent": [labels.refute(c) for labels, c in said],
        "the same, with no grace": [labels.refute(c, 0) for labels, c in said],
        "reasons for a stop with no visible cause": [bool(caption.reasoning) for caption in uncaused],
        "red at a green light": [Kind.RED_LIGHT in kinds_cited(caption.reasoning) for caption in at_green],
        **{
            f"{name} that name their cause": [
                _names(d, s.cause) for s, d in caused if s.cause and s.action is action
            ]
            for name, action in zip(("stops", "slow-downs"), _HALTS, strict=True)
        },
        "spans with at most one change in 3 s": [_is_steady(during) for span, during in spans if span.action],
        'baseline: always "red light", on the never list': [
            Kind.RED_LIGHT in labels.never for labels, _ in said
        ],
    }


def score_drives(
    with_signals: Sequence[Run], without: Sequence[Run], signals_withheld: Sequence[Run]
) -> list[Table]:
    """`signals_withheld` are the drives of `with_signals` again, from video alone."""
    video = [*without, *signals_withheld]
    tables = [
        _recall(
            f"Action with signals, {len(with_signals)} drives",
            _actions(with_signals, GRACE_SECONDS),
            _actions(with_signals, 0),
        ),
        _recall(
            f"Stopped or moving from video alone, {len(video)} drives",
            _coarse(_actions(video, GRACE_SECONDS)),
            _coarse(_actions(video, 0)),
        ),
        Table(
            f"Reasons, {len(video)} drives, with signals where they exist",
            {name: share(outcomes) for name, outcomes in reason_outcomes([*with_signals, *without]).items()},
        ),
    ]
    return tables if with_signals else tables[1:]
