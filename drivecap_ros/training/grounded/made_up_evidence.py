"""What a camera might have shown, derived from a training sentence. BDD-X comes here without video."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from drivecap_ros.captioning.lexicon import Claim, read_reasoning
from drivecap_ros.captioning.support import EVIDENCE_OF, kinds_cited
from drivecap_ros.drive.types import LIGHTS, Evidence, Kind, Trend

_IN_PATH = frozenset({Kind.LEAD_VEHICLE, Kind.PEDESTRIAN, Kind.CYCLIST, Kind.HEAVY_TRAFFIC})

# How often a thing is in view without being the cause. The model learns from these that a red light
# outranks the car that waits at it.
_DISTRACTORS = {
    Kind.LEAD_VEHICLE: 0.4,
    Kind.HEAVY_TRAFFIC: 0.15,
    Kind.GREEN_LIGHT: 0.04,
    Kind.PEDESTRIAN: 0.03,
    Kind.CYCLIST: 0.05,
    Kind.RED_LIGHT: 0.01,
    Kind.YELLOW_LIGHT: 0.01,
    Kind.STOP_SIGN: 0.02,
    Kind.CLEAR_ROAD: 0.8,
}
_DROPOUT = 0.05

# BDD-X has few plain sentences on pedestrians and almost none on cyclists or yellow lights.
_REWRITES = (
    (r"the .*\blight .*\band ", ""),
    (r"there are (?:pedestrians|people)", "there is a pedestrian"),
    (r"(?:pedestrians|people) are", "a pedestrian is"),
    (r"pedestrians", "a pedestrian"),
)
_SWAPS = ("pedestrian", "cyclist"), ("red", "yellow")


def _rewritten(sentence: str) -> Iterator[str]:
    if kinds_cited(sentence) & {Kind.PEDESTRIAN}:
        for pattern, replacement in _REWRITES:
            sentence = re.sub(pattern, replacement, sentence)
    yield sentence
    for word, other in _SWAPS:
        if word in sentence.split():
            yield sentence.replace(word, other)


def reasons_by_kind(sentences: Iterable[str]) -> dict[Kind, list[str]]:
    """The sentences that cite one kind of evidence and nothing that we cannot check, repeats included."""
    reasons = defaultdict(list)
    for sentence in (variant for original in sentences for variant in _rewritten(original)):
        if len(kinds := kinds_cited(sentence)) == 1 and Claim.UNCHECKABLE not in read_reasoning(sentence):
            reasons[next(iter(kinds))].append(sentence)
    return reasons


def evidence_for(reasoning: str, rng: np.random.Generator) -> tuple[Evidence, ...]:
    """The evidence that `reasoning` cites, now and then missed, among other things that fit the scene."""
    cited = read_reasoning(reasoning)
    seen: dict[Kind, Trend] = {}
    for claim, (kind, trend) in EVIDENCE_OF.items():
        if claim in cited and (kind not in seen or trend is not Trend.NONE):
            seen[kind] = trend
    for kind, chance in _DISTRACTORS.items():
        rivals = LIGHTS if kind in LIGHTS else _IN_PATH if kind is Kind.CLEAR_ROAD else set()
        rivals = rivals | ({Kind.CLEAR_ROAD} if kind in _IN_PATH else set())
        if rng.random() < chance and rivals.isdisjoint(seen):
            seen.setdefault(kind, Trend.NONE)

    evidence = []
    for kind, trend in seen.items():
        if kind is Kind.LEAD_VEHICLE and rng.random() < 0.4:
            trend = (Trend.NONE, Trend.CLOSING, Trend.RECEDING)[rng.integers(3)]
        elif kind in LIGHTS and rng.random() < 0.05:
            trend = Trend.CHANGED
        if rng.random() >= _DROPOUT:
            evidence.append(Evidence(kind, 1.0, trend=trend))
    return tuple(evidence)
