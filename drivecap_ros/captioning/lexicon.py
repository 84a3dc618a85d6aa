"""Reads a whole sentence as the motion and evidence that it asserts.

The lexicon is a list of what may be said, not of what may not: a word that no phrase accounts for
("snow", "highway", "parked") makes the sentence assert something that we cannot check.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any


class Claim(Enum):
    STOPPED = auto()
    FORWARD = auto()
    STEADY = auto()
    ACCELERATING = auto()
    SLOWING = auto()
    STOPPING = auto()
    TURN_LEFT = auto()
    TURN_RIGHT = auto()
    REVERSING = auto()
    SLOW = auto()

    RED_LIGHT = auto()
    YELLOW_LIGHT = auto()
    GREEN_LIGHT = auto()
    TURNED_RED = auto()
    TURNED_YELLOW = auto()
    TURNED_GREEN = auto()
    STOP_SIGN = auto()
    LEAD_STOPPED = auto()
    LEAD_SLOWING = auto()
    LEAD_SLOW = auto()
    LEAD_MOVING = auto()
    LEAD_FLOWING = auto()
    LEAD_STEADY = auto()
    LEAD_PULLING_AWAY = auto()
    PEDESTRIAN = auto()
    PEDESTRIAN_CROSSING = auto()
    CYCLIST = auto()
    CYCLIST_CROSSING = auto()
    HEAVY_TRAFFIC = auto()
    CLEAR_ROAD = auto()

    UNCHECKABLE = auto()


Claims = frozenset[Claim]
_Phrases = list[tuple[re.Pattern[str], tuple[Claim, ...]]]
C = Claim


def _phrases(*rows: tuple[Any, ...]) -> _Phrases:
    return [(re.compile(rf"\b(?:{row[0]})(?![\w'])"), row[1:]) for row in rows]


_ROAD = r"(?:the|a) (?:road|street|roadway)"
_GO = (
    r"(?:driv(?:es?|ing)|mov(?:es?|ing)|travel(?:s|l?ing)?|head(?:s|ing)|proceed(?:s|ing)|go(?:es|ing)"
    r"|continu(?:es|ing)|advances)"
)
_STEADY = r"(?:steady|constant|consistent|even) (?:speed|pace|rate)"

# Earlier phrases take their words first.
_MOTION = _phrases(
    (rf"(?:{_GO} )?(?:in reverse|backwards?)|revers(?:es|ing)|back(?:s|ing) up", C.REVERSING),
    (r"(?:is not|isn't) moving|(?:is|has|remains|stays|sits) (?:completely )?stopped", C.STOPPED),
    (r"stationary|standing still|at a (?:complete |full )?stop(?! sign| light)|wait(?:s|ing)", C.STOPPED),
    (r"(?:com(?:es|ing) )?to (?:a )?(?:complete |full )?(?:stop|halt)|stop(?:s|ping)", C.SLOWING, C.STOPPING),
    (
        r"slow(?:s|ing)(?: down)?|slow down|brak(?:es|ing)|decelerat(?:es|ing)|reduces (?:its )?speed",
        C.SLOWING,
    ),
    (r"accelerat(?:es?|ing)|speed(?:s|ing) up|pick(?:s|ing) up speed", C.ACCELERATING),
    (rf"(?:begins|starts) (?:to )?{_GO}", C.ACCELERATING),
    (r"turn(?:s|ing) (?:to the )?left|mak(?:es|ing) a left (?:hand )?turn", C.TURN_LEFT),
    (r"turn(?:s|ing) (?:to the )?right|mak(?:es|ing) a right (?:hand )?turn", C.TURN_RIGHT),
    (rf"maintains (?:its |a )?(?:{_STEADY}|speed)|at a {_STEADY}|steadily", C.FORWARD, C.STEADY),
    (r"inch(?:es|ing)|creep(?:s|ing)|(?:maintains|at) a slow (?:speed|pace)", C.FORWARD, C.SLOW),
    (rf"{_GO}(?: forward)?(?: (?:down|along) {_ROAD})? slowly|slowly {_GO}", C.FORWARD, C.SLOW),
    (_GO, C.FORWARD),
    (rf"^the car(?: is)?|(?:down|along) {_ROAD}|forward|and|then|(?:begins|starts)(?: to)?",),
)

_AHEAD = r"(?:ahead(?: of (?:it|the car))?|in front(?: of (?:it|the car))?|in its lane)"
_LIGHT = r"(?:the|a) (?:traffic |stop )?(?:light|signal)(?: ahead)?"
_LEAD = rf"(?:(?:the )?traffic(?: {_AHEAD})?|the (?:car|vehicle) {_AHEAD})"
_WAY = r"(?:the|its) (?:road|roadway|street|lane|path|way)(?: ahead)?"
_IN_ROAD = rf"(?: (?:is )?(?:in {_ROAD}|{_AHEAD}))?"
_CROSSING = rf" (?:is )?crossing(?: {_ROAD})?"
_RIDER = r"(?:(?:bi)?cyclist|bike rider|biker)"
_OBSTACLE = r"(?:traffic|cars|vehicles|obstructions|obstacles|pedestrians)"
_COLOURS = {
    "red": (C.RED_LIGHT, C.TURNED_RED),
    "yellow": (C.YELLOW_LIGHT, C.TURNED_YELLOW),
    "green": (C.GREEN_LIGHT, C.TURNED_GREEN),
}

_EVIDENCE = _phrases(
    (
        rf"no (?:other )?{_OBSTACLE}(?: or {_OBSTACLE})? (?:{_AHEAD}|(?:in|is blocking) the way)",
        C.CLEAR_ROAD,
    ),
    (rf"(?:{_WAY}|traffic(?: ahead)?) is (?:now )?(?:clear|open)(?: ahead)?(?! of| to)", C.CLEAR_ROAD),
    # We see only that our own path is free, not that there is nobody at all.
    (
        rf"no (?:\w+ )?{_OBSTACLE}|is (?:empty|clear|free)(?: of \w+(?: (?:and|or) \w+)?)?",
        C.CLEAR_ROAD,
        C.UNCHECKABLE,
    ),
    *(
        row
        for colour, (lit, turned) in _COLOURS.items()
        for row in (
            (rf"{_LIGHT} (?:has )?(?:turn(?:s|ed)|change[sd] to) {colour}", lit, turned),
            (
                rf"{_LIGHT} (?:is|is still|remains) {colour}"
                rf"|(?:the|a) {colour} (?:traffic )?light(?: ahead)?",
                lit,
            ),
            (rf"(?:is|turns|turned|to) {colour}", lit, C.UNCHECKABLE),
        )
    ),
    (r"(?:the|a) stop sign(?: ahead)?", C.STOP_SIGN),
    (rf"(?:the )?traffic(?: {_AHEAD})? is (?:very )?(?:heavy|backed up|congested)", C.HEAVY_TRAFFIC),
    (rf"heavy traffic(?: {_AHEAD})?", C.HEAVY_TRAFFIC),
    (rf"(?:{_LEAD} (?:is stopped|has stopped|is not moving)|stopped traffic)(?: {_AHEAD})?", C.LEAD_STOPPED),
    (rf"{_LEAD} (?:is slowing|has slowed|slows|slowed|is braking|brakes)(?: down)?", C.LEAD_SLOWING),
    (rf"{_LEAD} (?:is moving|moves) slowly|slow(?: moving)? traffic(?: {_AHEAD})?", C.LEAD_SLOW),
    (rf"{_LEAD} is moving (?:at a {_STEADY}|steadily)", C.LEAD_MOVING, C.LEAD_STEADY),
    (
        rf"{_LEAD} (?:is speeding up|is accelerating|accelerates"
        r"|(?:has begun|begins|starts) (?:moving|to move))",
        C.LEAD_PULLING_AWAY,
    ),
    (rf"{_LEAD} (?:is moving|moves|is flowing) smoothly", C.LEAD_MOVING, C.LEAD_FLOWING),
    (rf"{_LEAD} (?:is moving|moves)", C.LEAD_MOVING),
    (r"keep up with traffic", C.LEAD_MOVING, C.LEAD_PULLING_AWAY),
    (rf"(?:a|the) {_RIDER}{_CROSSING}", C.CYCLIST, C.CYCLIST_CROSSING),
    (rf"(?:a|the) {_RIDER}{_IN_ROAD}", C.CYCLIST),
    (rf"(?:a|the) (?:pedestrian|person){_CROSSING}", C.PEDESTRIAN, C.PEDESTRIAN_CROSSING),
    (rf"(?:a|the) (?:pedestrian|person){_IN_ROAD}", C.PEDESTRIAN),
    # Evidence is not counted, so a plural says more than we know.
    (rf"{_RIDER}s", C.CYCLIST, C.UNCHECKABLE),
    (r"pedestrians|people", C.PEDESTRIAN, C.UNCHECKABLE),
    (r"^(?:because of|because|as|since|due to|for|at|to)|there (?:is|are)|there's|forward|and",),
    (r"it (?:approaches|is approaching)",),
)

_DENIAL = re.compile(r"\b(?:no|not|\w+n't|nothing|without|gone|passed|finished|cleared|was|were)\b")
_CLAUSES = re.compile(r"(?=\b(?:and|but|while)\b)")


def _read(sentence: str, phrases: _Phrases) -> Claims:
    claims: set[Claim] = set()
    for clause in _CLAUSES.split(sentence):
        asserted: set[Claim] = set()
        for pattern, meaning in phrases:
            clause, count = pattern.subn("|", clause)
            asserted.update(meaning if count else ())
        if clause.strip("| "):
            claims.add(Claim.UNCHECKABLE)
        # A denial that no phrase explains may undo anything in its clause.
        if not _DENIAL.search(clause):
            claims |= asserted
    return frozenset(claims)


@lru_cache(maxsize=1 << 15)
def read_narration(sentence: str) -> Claims:
    """What a lower-case sentence without punctuation says that the car does."""
    return _read(sentence, _MOTION)


@lru_cache(maxsize=1 << 15)
def read_reasoning(sentence: str) -> Claims:
    """What a lower-case sentence without punctuation says is on the road."""
    return _read(sentence, _EVIDENCE)
