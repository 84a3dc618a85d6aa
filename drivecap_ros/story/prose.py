"""Turns sentences that each stand alone into a paragraph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drivecap_ros.captioning.lexicon import Claim, read_narration
from drivecap_ros.story.phrases import SUBJECT, Saying, steps_of

_RECENT_SECONDS = 8.0  # a car that was last spoken of longer ago is named again
_PRONOUNS = 2  # in a row


class Line(NamedTuple):
    start: float
    end: float
    saying: Saying


def prose(lines: Sequence[Line]) -> Iterator[tuple[float, float, str]]:
    """The sentences of one chapter, with their spans. A pronoun keeps two from opening alike."""
    pronouns, openings = 0, set()
    for before, (start, end, (narration, reasoning)) in zip([None, *lines], lines, strict=False):
        verb = narration.removeprefix(SUBJECT)
        standing = Claim.STOPPED in read_narration(narration)
        if before and standing and steps_of(before.saying.narration)[-1] & {Claim.STOPPING, Claim.STOPPED}:
            verb = "remains stopped" if start == before.end else verb
        # After "because the car in front is slowing down", nobody would know which car "it" is.
        clear = before and start - before.start < _RECENT_SECONDS and SUBJECT not in before.saying.reasoning
        opening = verb.split()[0]
        pronouns = pronouns + 1 if clear and opening in openings and pronouns < _PRONOUNS else 0
        openings.add(opening)
        then = pronouns > 1 and not standing and " then " not in verb
        subject = "Then it" if then else "It" if pronouns else "The car"
        yield start, end, f"{subject} {Saying(verb, reasoning).text}."
