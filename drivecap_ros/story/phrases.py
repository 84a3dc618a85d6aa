"""The sentences that a story of a drive can use, and which of them are true of which events."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from drivecap_ros.captioning.lexicon import Claim, Claims, read_narration, read_reasoning
from drivecap_ros.captioning.support import EXPLAINS, NAMES, action_named, kinds_cited
from drivecap_ros.drive.types import Action, Kind
from drivecap_ros.story.events import Event

SUBJECT = "the car "
MOST_EVENTS = 3
"""That one sentence can tell, as in "moves forward then comes to a stop"."""
_GAP_SECONDS = 2.0  # untold time that one sentence may span
_PLAIN = (frozenset({Claim.FORWARD}),)


class Saying(NamedTuple):
    narration: str
    reasoning: str = ""

    @property
    def text(self) -> str:
        return f"{self.narration} {self.reasoning}".strip()

    @property
    def is_progressive(self) -> bool:
        """As in "is turning", which sets a scene but does not move a story on."""
        return bool(re.match(rf"{SUBJECT}is \w+ing\b", self.narration))


def four_grams(text: str) -> list[tuple[str, ...]]:
    words = text.split()
    return [tuple(words[first : first + 4]) for first in range(len(words) - 3)]


@cache
def steps_of(narration: str) -> tuple[Claims, ...]:
    """What a narration claims of each action that it names, in order."""
    steps: list[tuple[Action, Claims]] = []
    for clause in re.split(r" (?:and then|and|then) ", narration):
        action, claims = action_named(clause), read_narration(clause)
        steps.append((action, claims | steps.pop()[1] if steps and steps[-1][0] is action else claims))
    return tuple(claims for _, claims in steps)


def _narrates(narration: str, events: Sequence[Event]) -> bool:
    """It names every event in order, and says nothing else. Coming to a stop also tells of the stop."""
    steps = steps_of(narration)
    if len(events) > 1 and events[-1].action is Action.STOPPED and Claim.STOPPING in steps[-1]:
        events = events[:-1]
    return len(steps) == len(events) and all(
        NAMES[event.action] in claims and claims <= event.motion
        for claims, event in zip(steps, events, strict=True)
    )


def _last_step(narration: str, events: Sequence[Event]) -> Sequence[Event]:
    return events[len(steps_of(narration)) - 1 :]


@dataclass(frozen=True)
class Phrasebook:
    """Lower case, without punctuation. Among those of one meaning, the commonest comes first."""

    narrations: tuple[str, ...]
    reasonings: tuple[str, ...]

    def sayings(self, events: Sequence[Event], told: frozenset[Kind] = frozenset()) -> list[Saying]:
        """Every sentence that tells all of `events`, with their reason unless that has just been `told`."""
        if any(later.start - earlier.end > _GAP_SECONDS for earlier, later in pairwise(events)):
            return []
        reasons = {event.reason for event in events if event.reason} - told
        needed = reasons - {Kind.CLEAR_ROAD}
        found = []
        for narration in self.narrations:
            if not _narrates(narration, events):
                continue
            # A reason is read as that of the last action named.
            explained = [event for event in _last_step(narration, events) if event.reason in reasons]
            if not explained and not needed:
                found.append(Saying(narration))
            elif explained and needed <= {explained[0].reason}:
                found += [
                    Saying(narration, reasoning)
                    for reasoning in self.reasonings
                    if any(read_reasoning(reasoning) <= event.causes for event in explained)
                ]
        return found

    @cached_property
    def _commonest(self) -> tuple[dict[tuple[Claims, ...], str], dict[Claims, str]]:
        return (
            {steps_of(narration): narration for narration in reversed(self.narrations)},
            {read_reasoning(reasoning): reasoning for reasoning in reversed(self.reasonings)},
        )

    def gists(self) -> list[str]:
        """The commonest wording of everything that can be said. Commonsense is worked out for these."""
        narrations, reasonings = self._commonest
        return sorted(
            Saying(narration, reasoning).text
            for narration in narrations.values()
            for reasoning in ("", *reasonings.values())
            if _may_explain(reasoning, narration)
        )

    def gist(self, saying: Saying) -> str:
        """The one of `gists` that means what can be checked of any sentence, or else plain driving."""
        narrations, reasonings = self._commonest
        steps = tuple(claims - {Claim.UNCHECKABLE} for claims in steps_of(saying.narration))
        narration = narrations.get(steps) or narrations.get(steps[-1:]) or narrations[_PLAIN]
        reasoning = reasonings.get(read_reasoning(saying.reasoning), "")
        return Saying(narration, reasoning if _may_explain(reasoning, narration) else "").text


def _may_explain(reasoning: str, narration: str) -> bool:
    last = steps_of(narration)[-1]
    action = next((action for action, claim in NAMES.items() if claim in last), Action.UNKNOWN)
    return kinds_cited(reasoning) <= EXPLAINS[action]
