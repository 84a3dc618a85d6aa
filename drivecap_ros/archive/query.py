"""Reads a question as the actions and evidence that it asks for.

Sentence embeddings put "turning left" beside "turning right", and a red light beside a green one. So what can
be read exactly decides first, and embeddings order the rest. The lexicon reads the wording of captions; the
phrases here add that of questions.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from drivecap_ros.captioning.lexicon import Claim, read_narration, read_reasoning
from drivecap_ros.captioning.support import action_named, kinds_cited
from drivecap_ros.drive.types import LIGHTS, Action, Kind
from drivecap_ros.model.vocabulary import normalise

Tag = Action | Kind | Claim | str
Tags = frozenset[Tag]
_Phrases = Sequence[tuple[str, Set[Tag]]]

_NO_REASON = "no reason"
_SIDES = frozenset({"left", "right"})
_LIGHT = r"(?:traffic |stop ?)?(?:light|signal)s?"
_VEHICLE = r"(?:car|vehicle|truck|lorry|bus|van|traffic)s?"
_STATE = r"(?:stop\w*|stationary|standing|brak\w+|slow\w*|moving|waiting)"

# Earlier phrases take their words first. Any one tag of a row will do.
_SEEN: _Phrases = (
    (r"(?:no|without(?: an?y?)?) (?:\w+ )?(?:reason|cause)|unexplained", {_NO_REASON}),
    (rf"for (?:the |a )?{_LIGHT} to (?:(?:turn|go) green|change)", {Kind.RED_LIGHT}),
    (r"stop ?signs?", {Kind.STOP_SIGN}),
    (r"(?:(?:turn|chang|go|went)\w* )?(?:from red |red )?(?:to )?greens?", {Kind.GREEN_LIGHT}),
    (r"(?:(?:turn|chang|go|went)\w* )?(?:to )?(?:yellow|amber|orange)", {Kind.YELLOW_LIGHT}),
    (rf"(?:(?:turn|chang|go|went)\w* )?(?:to )?red(?! {_VEHICLE})", {Kind.RED_LIGHT}),
    (rf"(?:clear|empty|open|free)(?! of| to)|no (?:other )?{_VEHICLE}|nothing ahead", {Kind.CLEAR_ROAD}),
    (
        r"(?:heavy|dense) traffic|(?:traffic )?jams?|congest\w+|queu\w+|stop and go|(?<=is )backed up",
        {Kind.HEAVY_TRAFFIC},
    ),
    (r"(?:(?:some|person |man |woman )\w* ?on an? )?(?:bi|motor)?(?:cycl\w+|bik\w+)", {Kind.CYCLIST}),
    (
        r"pedestrians?|persons?|people|some(?:one|body)|(?:wo)?m[ae]n|child(?:ren)?|kids?|\w*walkers?",
        {Kind.PEDESTRIAN},
    ),
    (
        rf"(?:{_STATE} )?{_VEHICLE} (?:ahead|in front)(?: of \w+)?(?: (?:is |was |has )?{_STATE})?"
        rf"|(?:^|(?<=a )|(?<=the )|(?<=for )){_STATE} {_VEHICLE}|(?:lead\w*|another|preceding) {_VEHICLE}"
        rf"|(?:(?<=behind )|(?<=for )|(?<=follow )|(?<=follows )|(?<=followed )|(?<=following ))"
        rf"(?:an? |the )?(?:\w+ )?{_VEHICLE}(?! (?:light|signal))",
        {Kind.LEAD_VEHICLE},
    ),
)
_TURN = r"(?:turn\w*|go(?:es|ing)?|went|steer\w*|corner\w*)"
_ROLLING: set[Tag] = {Action.CRUISING, Action.MOVING}
_DONE: _Phrases = (
    *(
        (rf"{_TURN} (?:to (?:the )?)?{side}|{side} (?:hand )?{_TURN}|an? {side}$|^{side}$", {action})
        for side, action in (("left", Action.TURN_LEFT), ("right", Action.TURN_RIGHT))
    ),
    (r"turn(?:s|ed|ing)?|corner\w*", {Action.TURN_LEFT, Action.TURN_RIGHT}),
    (r"revers\w+|back(?:s|ed|ing)? (?:up|out|into)|backwards?", {Action.REVERSING}),
    (
        r"(?:accelerat\w+|(?:speed\w*|sped) up|(?:pull\w*|mov\w+|dr[io]v\w+|set\w*|tak\w+) (?:off|away)"
        r"|(?:start\w*|beg[aiu]n\w*)(?! (?:to )?(?:brak|slow|stop)))(?: from an? \w+| after \w+ ?stop\w*)?",
        {Action.ACCELERATING},
    ),
    (r"(?:brak\w+|slow(?:s|ed|ing)?|decelerat\w+)(?: down)?(?: to an? (?:stop|halt))?", {Action.SLOWING}),
    (r"stopped|stationary|stand\w*|stood|wait\w*|idl\w+|(?:not|\w+n't) moving", {Action.STOPPED}),
    (r"stop(?:s|ping)?|halt\w*", {Action.STOPPED, Claim.STOPPING}),
    (r"cruis\w+|follow\w*|stead\w+|constant|straight", _ROLLING),
)
_PASSING = re.compile(r"\b(?:dr[io]v\w+|through|past)\b")
_NEAR = ({Action.SLOWING, Action.STOPPED}, {Action.ACCELERATING, *_ROLLING})
_CAUSE = re.compile(r"(?<=\w) (?:because|since|due to|as|when|while|after) ")


@dataclass(frozen=True)
class Wish:
    needs: tuple[Tags, ...]
    """An event should have a tag of each."""
    barred: Tags
    likes: Tags
    """Finer claims, such as that a light turned green."""

    @property
    def best_fit(self) -> int:
        return 2 * (len(self.needs) + bool(self.barred))

    def fit(self, tags: Tags) -> int:
        """Two for each need that is met, and one where the action is a neighbour of that asked for."""
        near = {action for group in _NEAR if group & tags for action in group}
        met = sum(2 if need & tags else 1 if need & near else 0 for need in self.needs)
        return met + 2 * bool(self.barred and not self.barred & tags)


def tags_of(action: Action, narration: str, reasoning: str, evidence: Iterable[Kind]) -> Tags:
    """All that is known of an event. An adapt model lists no evidence, so its reason is read too."""
    narration, reasoning = normalise(narration), normalise(reasoning)
    claims = read_narration(narration) | read_reasoning(reasoning)
    words = _SIDES.intersection(narration.split()) | (set() if reasoning else {_NO_REASON})
    return frozenset({action, *evidence, *kinds_cited(reasoning), *claims, *words})


def read_query(query: str) -> Wish:
    text = normalise(query.replace("\u2019", "'"))
    denial = _denial(text)
    wanted = text.replace(denial, "", 1).strip() if denial else text
    barred = frozenset(tag for need in _needs(denial.partition(" ")[2]) for tag in need)
    claims = (read_narration(wanted) | read_reasoning(wanted)) - {Claim.UNCHECKABLE, Claim.FORWARD}
    return Wish(_needs(wanted), barred, frozenset({*claims, *_SIDES.intersection(wanted.split())}))


def _denial(text: str) -> str:
    """From a word such as "without" to the end of its clause, unless it is part of a phrase."""
    for pattern, _ in (*_SEEN, *_DONE):
        text = re.sub(rf"\b(?=no|without|\w+n't)(?:{pattern})\b", lambda match: "_" * len(match[0]), text)
    match = re.search(
        r"\b(?:no|not|never|without|except|\w+n't) .*?(?= (?:and|but|when|while|at|for) |$)", text
    )
    return match[0] if match else ""


def _needs(text: str) -> tuple[Tags, ...]:
    seen, rest = _taken(text, _SEEN)
    seen += [
        frozenset({kind}) for kind in sorted(kinds_cited(text)) if not any(kind in tags for tags in seen)
    ]
    rest, lights = re.subn(rf"\b{_LIGHT}\b", "|", rest)
    if lights and not any(tags & LIGHTS for tags in seen):
        seen.append(LIGHTS)
    if " or " in text and seen:
        seen = [frozenset().union(*seen)]
    # A verb in the cause, as in "because traffic had stopped", is not what our car does.
    actions = next(filter(None, map(_actions, _CAUSE.split(rest))), None)
    if seen and not actions and _PASSING.search(rest):  # alone, "driving" is true of most actions
        actions = frozenset(_ROLLING)
    return (*seen, actions) if actions else tuple(seen)


def _actions(text: str) -> Tags:
    if done := _taken(text, _DONE)[0]:
        return frozenset().union(*done)
    return frozenset({action_named(text)} - {Action.UNKNOWN, *_ROLLING})


def _taken(text: str, phrases: _Phrases) -> tuple[list[Tags], str]:
    """The tags of each phrase that is there, and the text without them."""
    found = []
    for pattern, tags in phrases:
        text, count = re.subn(rf"\b(?:{pattern})\b", "|", text)
        found += [frozenset(tags)] if count else []
    return found, text
