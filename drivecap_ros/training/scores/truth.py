"""Whether whole captions are true, and whether their confidence says so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from drivecap_ros.drive.types import Action, Caption
from drivecap_ros.training.scores.drives import GRACE_SECONDS, Run
from drivecap_ros.training.scores.table import Cells, Table

_BINS = 0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0
_NOT_FORWARD = Action.STOPPED, Action.REVERSING


def is_right(said: Action, label: Action) -> bool:
    """`moving` is all that video alone claims of any way of driving forward."""
    return said is label or (said is Action.MOVING and label not in _NOT_FORWARD)


def labelled(runs: Sequence[Run], grace: float = GRACE_SECONDS) -> Iterator[tuple[Caption, Action, bool]]:
    """Each caption whose action is labelled, that label, and whether it names something absent."""
    for labels, captions in runs:
        for caption in captions:
            actions = (span.action for span in labels.spans if span.action and span.during([caption], grace))
            if action := next(actions, None):
                yield caption, action, labels.refute(caption, grace)


def verdicts(runs: Sequence[Run]) -> list[tuple[Caption, bool]]:
    """Whether each labelled caption that says anything is wholly true, with no grace."""
    return [
        (caption, is_right(caption.action, action) and not refuted)
        for caption, action, refuted in labelled(runs, 0)
        if caption.narration
    ]


def calibration(title: str, runs: Sequence[Run]) -> list[Table]:
    """Reliability bins, then errors beside those of a constant."""
    said, true = np.array([(caption.confidence, true) for caption, true in verdicts(runs)], float).T
    bins = np.digitize(said, _BINS[1:-1])
    rows: dict[str, Cells] = {}
    gap = 0.0
    for index, (low, high) in enumerate(pairwise(_BINS)):
        if (inside := bins == index).any():
            mean, rate = float(said[inside].mean()), float(true[inside].mean())
            rows[f"{low} to {high}"] = {"captions": int(inside.sum()), "confidence": mean, "true": rate}
            gap += float(inside.mean()) * abs(mean - rate)
    errors: dict[str, Cells] = {
        "confidence": {"ECE": gap, "Brier": float(np.mean((said - true) ** 2))},
        f"baseline: always {true.mean():.2f}, the share true": {"ECE": 0.0, "Brier": float(true.var())},
    }
    return [Table(f"Confidence, {title}", rows), Table(f"Its error, {title}", errors)]
