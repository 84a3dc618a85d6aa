"""Chooses a story's phrasebook: the commonest wordings of each meaning that the lexicon can check."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from drivecap_ros.captioning.lexicon import Claim, read_narration, read_reasoning
from drivecap_ros.story.phrases import SUBJECT, Phrasebook, steps_of
from drivecap_ros.training.bddx import Segment
from drivecap_ros.training.grounded.made_up_evidence import reasons_by_kind

_NARRATIONS, _REASONINGS = 5, 3  # wordings of one meaning
_RARE = 20  # of some 20,000 segments; a rarer wording is kept only if a plain meaning has no other
_CONNECTIVES = "because", "as", "since", "for", "to"


def _commonest(sentences: Iterable[str], meaning: Callable[[str], Hashable], most: int) -> dict[str, int]:
    wordings: dict[Hashable, dict[str, int]] = defaultdict(dict)
    for sentence, count in Counter(sentences).most_common():
        known = wordings[meaning(sentence)]
        if not known or (len(known) < most and count >= _RARE):
            known[sentence] = count
    return {sentence: count for known in wordings.values() for sentence, count in known.items()}


def phrasebook_of(segments: Sequence[Segment]) -> Phrasebook:
    """The sentences of `segments` are in lower case, without punctuation."""
    checkable = (
        segment.narration
        for segment in segments
        if segment.narration.startswith(SUBJECT)
        and all(steps_of(segment.narration))
        and Claim.UNCHECKABLE not in read_narration(segment.narration)
    )
    narrations = _commonest(checkable, steps_of, _NARRATIONS)
    reasons = reasons_by_kind(segment.reasoning for segment in segments).values()
    joined = (reason for kind in reasons for reason in kind if reason.split()[0] in _CONNECTIVES)
    return Phrasebook(
        tuple(n for n, count in narrations.items() if count >= _RARE or len(read_narration(n)) == 1),
        tuple(_commonest(joined, read_reasoning, _REASONINGS)),
    )
