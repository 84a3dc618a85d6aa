"""Which claims are true of a situation, and which evidence can explain which action."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from drivecap_ros.captioning.lexicon import Claim, Claims, read_narration, read_reasoning
from drivecap_ros.drive.kinematics import State
from drivecap_ros.drive.types import Action, Evidence, Kind, Trend

_SLOW_SPEED = 4.0
_STOPPING_SECONDS = 3.0
_SEQUENCE = re.compile(r"\b(?:and|then)\b")
_CONNECTIVE = re.compile(r"(?:because|as|since|due to|for|at|to) ")

_HALTING = frozenset(Kind) - {Kind.GREEN_LIGHT, Kind.CLEAR_ROAD}
_FREEING = frozenset({Kind.GREEN_LIGHT, Kind.CLEAR_ROAD, Kind.LEAD_VEHICLE})
EXPLAINS: dict[Action, frozenset[Kind]] = {
    Action.STOPPED: _HALTING,
    Action.SLOWING: _HALTING,
    Action.ACCELERATING: _FREEING,
    Action.CRUISING: _FREEING,
    Action.MOVING: _FREEING,
    Action.TURN_LEFT: _FREEING - {Kind.LEAD_VEHICLE},
    Action.TURN_RIGHT: _FREEING - {Kind.LEAD_VEHICLE},
    Action.REVERSING: frozenset(),  # its causes are behind the camera
    Action.UNKNOWN: frozenset(),
}

NAMES: dict[Action, Claim] = {
    Action.TURN_LEFT: Claim.TURN_LEFT,
    Action.TURN_RIGHT: Claim.TURN_RIGHT,
    Action.REVERSING: Claim.REVERSING,
    Action.SLOWING: Claim.SLOWING,
    Action.STOPPED: Claim.STOPPED,
    Action.ACCELERATING: Claim.ACCELERATING,
    Action.CRUISING: Claim.FORWARD,
    Action.MOVING: Claim.FORWARD,
}
"""The claim that a narration must make to name each action, the most telling first."""

EVIDENCE_OF: dict[Claim, tuple[Kind, Trend]] = {
    **{Claim[kind.name]: (kind, Trend.NONE) for kind in Kind if kind is not Kind.LEAD_VEHICLE},
    Claim.LEAD_STOPPED: (Kind.LEAD_VEHICLE, Trend.NONE),
    Claim.LEAD_SLOW: (Kind.LEAD_VEHICLE, Trend.NONE),
    Claim.LEAD_MOVING: (Kind.LEAD_VEHICLE, Trend.NONE),
    Claim.LEAD_FLOWING: (Kind.LEAD_VEHICLE, Trend.NONE),
    Claim.LEAD_STEADY: (Kind.LEAD_VEHICLE, Trend.NONE),
    Claim.LEAD_SLOWING: (Kind.LEAD_VEHICLE, Trend.CLOSING),
    Claim.LEAD_PULLING_AWAY: (Kind.LEAD_VEHICLE, Trend.RECEDING),
    Claim.PEDESTRIAN_CROSSING: (Kind.PEDESTRIAN, Trend.CROSSING),
    Claim.CYCLIST_CROSSING: (Kind.CYCLIST, Trend.CROSSING),
    Claim.TURNED_RED: (Kind.RED_LIGHT, Trend.CHANGED),
    Claim.TURNED_YELLOW: (Kind.YELLOW_LIGHT, Trend.CHANGED),
    Claim.TURNED_GREEN: (Kind.GREEN_LIGHT, Trend.CHANGED),
}
"""What one would see where each claim is true."""


def kinds_cited(reasoning: str) -> frozenset[Kind]:
    return frozenset(EVIDENCE_OF[claim][0] for claim in read_reasoning(reasoning) if claim in EVIDENCE_OF)


def motion_facts(action: Action, state: State | None = None) -> Claims:
    """What is true of the car. Without a measured `state`, only the action is known."""
    if action is Action.UNKNOWN:
        return frozenset()
    facts = {NAMES[action]}
    if action not in (Action.STOPPED, Action.REVERSING):
        facts.add(Claim.FORWARD)
    if action is Action.CRUISING:
        facts.add(Claim.STEADY)
    if state is not None and Claim.FORWARD in facts and state.speed < _SLOW_SPEED:
        facts.add(Claim.SLOW)
    if (
        state is not None
        and action is Action.SLOWING
        and state.speed < -state.acceleration * _STOPPING_SECONDS
    ):
        facts.add(Claim.STOPPING)
    return frozenset(facts)


def _lead_facts(trend: Trend, action: Action, slow: bool) -> set[Claim]:
    """What the vehicle ahead is doing follows from what we do and how the gap changes."""
    if action is Action.STOPPED:
        return set() if trend is Trend.RECEDING else {Claim.LEAD_STOPPED}
    if action is Action.SLOWING:
        return set() if trend is Trend.RECEDING else {Claim.LEAD_SLOWING}
    if trend is Trend.CLOSING:
        return set()
    facts = {Claim.LEAD_MOVING}
    if action is Action.ACCELERATING:
        facts.add(Claim.LEAD_PULLING_AWAY)
    elif action is Action.CRUISING and slow:
        facts.add(Claim.LEAD_SLOW)
    elif action is Action.CRUISING:
        facts |= {Claim.LEAD_FLOWING, Claim.LEAD_STEADY} if trend is Trend.NONE else {Claim.LEAD_FLOWING}
    return facts


@dataclass(frozen=True)
class Situation:
    """Everything that a caption may rest on."""

    action: Action
    motion: Claims
    evidence: tuple[Evidence, ...] = ()
    doubt: float = 0.0
    """In the action, from 0 to 1."""

    @classmethod
    def of(cls, state: State) -> Situation:
        return cls(state.action, motion_facts(state.action, state))

    @cached_property
    def causes(self) -> Claims:
        """The claims about the road that are true and can explain the action."""
        facts: set[Claim] = set()
        for seen in self.evidence:
            if seen.kind not in EXPLAINS[self.action]:
                continue
            if seen.kind is Kind.LEAD_VEHICLE:
                facts |= _lead_facts(seen.trend, self.action, Claim.SLOW in self.motion)
            else:
                shown = {(seen.kind, Trend.NONE), (seen.kind, seen.trend)}
                facts.update(claim for claim, needed in EVIDENCE_OF.items() if needed in shown)
        return frozenset(facts)

    @cached_property
    def possible_causes(self) -> tuple[Evidence, ...]:
        """The evidence that the model is shown, and chooses from."""
        kinds = {EVIDENCE_OF[claim][0] for claim in self.causes}
        return tuple(seen for seen in self.evidence if seen.kind in kinds)

    def supports_narration(self, sentence: str) -> bool:
        """It names this action and says nothing else. One clause, because it tells of one moment."""
        claims = read_narration(sentence)
        return NAMES.get(self.action) in claims and claims <= self.motion and not _SEQUENCE.search(sentence)

    def supports_reasoning(self, sentence: str) -> bool:
        """It cites a cause, says nothing else, and reads on from the narration."""
        claims = read_reasoning(sentence)
        return bool(claims) and claims <= self.causes and bool(_CONNECTIVE.match(sentence))


def action_named(narration: str, among: Iterable[Action] = NAMES) -> Action:
    """The most telling of the actions `among` that a narration names."""
    claims, allowed = read_narration(narration), set(among)
    named = (action for action, claim in NAMES.items() if claim in claims and action in allowed)
    return next(named, Action.MOVING if Claim.FORWARD in claims else Action.UNKNOWN)
