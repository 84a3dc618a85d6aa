"""What happened in a drive: its captions less their flicker, and what is true of each stretch."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median
from typing import Any, NamedTuple

from drivecap_ros.captioning.lexicon import Claim, Claims
from drivecap_ros.captioning.support import EVIDENCE_OF, EXPLAINS, NAMES, Situation, motion_facts
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.kinematics import State
from drivecap_ros.drive.types import Action, Caption, Kind
from drivecap_ros.model.features import MOTION_SECONDS

# Each is a little under a whole number of captions at the usual rates.
_BLIP_SECONDS = 0.9  # anything shorter is flicker
_TURN_SECONDS = 1.4
_PAUSE_SECONDS = 2.4  # an action that is taken up again sooner is the same event
_PLAIN_SECONDS = 3.9  # plain driving that is shorter is only the way from one event to the next
_UNSEEN_SECONDS = 2.9  # a sentence may outlast the sight of its reason by this much
_NEWS_SECONDS = 15.0  # less of the same action, once without its reason, is not worth a sentence
_GAP_SECONDS = 3.0
_SPEED_CHANGE = 3.0  # m/s; half of it will do for a start or a stop
_STEADY_RANGE = 0.2  # of the top speed
_MOSTLY = 0.8
_LASTING = 0.3  # of an event, for a clear road to be its reason
_SPLIT_BY_REASON = Action.MOVING, Action.SLOWING, Action.STOPPED  # a turn told twice would be two turns


class Moment(NamedTuple):
    """A caption looks back, so it stands for the time since the one before."""

    start: float
    end: float
    situation: Situation
    speed: float | None


@dataclass(frozen=True)
class Event:
    """`action` is `moving` for all plain driving. `causes` are true claims about `reason`."""

    start: float
    end: float
    action: Action
    motion: Claims
    reason: Kind | None = None
    causes: Claims = frozenset()


class _Run(NamedTuple):
    label: Any
    moments: list[Moment]

    @property
    def seconds(self) -> float:
        return self.moments[-1].end - self.moments[0].start


def moments_of(captions: Sequence[Caption]) -> list[Moment]:
    """End to end in time. Where captions are missing, the action is unknown."""
    times = [caption.t for caption in captions]
    steps = [round(later - earlier, 9) for earlier, later in pairwise(times)]
    if not all(map(math.isfinite, times)) or min(steps, default=0) < 0:
        raise DrivecapError("a story needs the captions of one drive, in the order of their times")
    step = min(median([step for step in steps if step] or [0.5]), MOTION_SECONDS)
    moments: list[Moment] = []
    for caption in captions:
        start = moments[-1].end if moments else max(caption.t - step, min(caption.t, 0.0))
        if caption.t - start > max(_GAP_SECONDS, 2.5 * step):
            moments.append(Moment(start, caption.t - step, Situation(Action.UNKNOWN, frozenset()), None))
            start = caption.t - step
        state = None if caption.speed is None else State(caption.action, caption.speed, 0.0)
        situation = Situation(caption.action, motion_facts(caption.action, state), caption.evidence)
        if caption.t > start:
            moments.append(Moment(start, caption.t, situation, caption.speed))
    return moments


def events_of(moments: Sequence[Moment]) -> list[Event]:
    """In order, with gaps where there is nothing to tell."""
    raw = _runs(moments, _action)
    runs = _bridged(raw, _BLIP_SECONDS, set(Action))
    runs = _merged(_Run(_told_as(*three), three[1].moments) for three in _with_neighbours(runs))
    runs = _bridged(runs, _PAUSE_SECONDS, {Action.MOVING, Action.UNKNOWN})
    events = [event for three in _with_neighbours(runs) for event in _events(*three)]
    if not events and (known := [run for run in raw if run.label is not Action.UNKNOWN]):
        longest = max(known, key=lambda run: run.seconds)
        return [_event(longest.label, _Run(None, longest.moments))]
    return events


def _events(before: _Run, run: _Run, after: _Run) -> list[Event]:
    action, parts = run.label, _by_reason(run)
    # Brief plain driving is told if it has a reason, opens the drive, or comes before or after a stop.
    telling = parts[0].label or not before.moments or Action.STOPPED in (before.label, after.label)
    least = _BLIP_SECONDS if telling else _PLAIN_SECONDS
    if action is Action.UNKNOWN or (action is Action.MOVING and run.seconds < least):
        return []
    if action is Action.SLOWING:
        return [_event(action, part, part is parts[-1] and after.label is Action.STOPPED) for part in parts]
    return [
        _event(action, part)
        for part in parts
        if part.label
        or len(parts) == 1
        or part.seconds > _NEWS_SECONDS
        or (part is parts[0] and action is Action.STOPPED)
    ]


def _action(moment: Moment) -> Action:
    return Action.MOVING if moment.situation.action is Action.CRUISING else moment.situation.action


def _runs(moments: Iterable[Moment], label: Callable[[Moment], Any]) -> list[_Run]:
    return [_Run(key, list(group)) for key, group in groupby(moments, label)]


def _merged(runs: Iterable[_Run]) -> list[_Run]:
    groups = groupby(runs, lambda run: run.label)
    return [_Run(label, [moment for run in group for moment in run.moments]) for label, group in groups]


def _with_neighbours(runs: Sequence[_Run]) -> Iterable[tuple[_Run, _Run, _Run]]:
    edge = _Run(object(), [])
    return zip([edge, *runs], runs, [*runs[1:], edge], strict=False)


def _bridged(runs: Sequence[_Run], seconds: float, labels: set[Any]) -> list[_Run]:
    """A short run of one of `labels`, between two longer ones that are alike, becomes part of them."""

    def label(before: _Run, run: _Run, after: _Run) -> Any:
        between = run.label in labels and before.moments and before.label is after.label
        short = between and run.seconds < min(seconds, before.seconds, after.seconds)
        return before.label if short else run.label

    return _merged(_Run(label(*three), three[1].moments) for three in _with_neighbours(runs))


def _told_as(before: _Run, run: _Run, after: _Run) -> Action:
    """A slight turn or change of speed is plain driving, and a blip of anything else is not told."""
    action: Action = run.label
    if action in (Action.STOPPED, Action.REVERSING):
        braked = action is Action.STOPPED and before.label is Action.SLOWING and before.seconds > run.seconds
        return action if run.seconds > _BLIP_SECONDS or braked else Action.UNKNOWN
    if action in (Action.TURN_LEFT, Action.TURN_RIGHT):
        return action if run.seconds > _TURN_SECONDS else Action.MOVING
    if action in (Action.ACCELERATING, Action.SLOWING):
        speeds = [m.speed for m in (*before.moments[-1:], *run.moments) if m.speed is not None]
        at_a_stop = (after if action is Action.SLOWING else before).label is Action.STOPPED
        marked = not speeds or max(speeds) - min(speeds) > _SPEED_CHANGE / (2 if at_a_stop else 1)
        explained = (action is Action.SLOWING or at_a_stop) and any(part.label for part in _sightings(run))
        return action if run.seconds > _BLIP_SECONDS and (marked or explained) else Action.MOVING
    return action


def _causes(moment: Moment, action: Action) -> Claims:
    """What made the car brake for a moment is no reason for driving on."""
    return moment.situation.causes if EXPLAINS[moment.situation.action] <= EXPLAINS[action] else frozenset()


def _sightings(run: _Run) -> list[_Run]:
    """The run in parts, each labelled with a reason that lasts, or None. A clear road counts as none."""

    def reason(moment: Moment) -> Kind | None:
        kinds = {EVIDENCE_OF[claim][0] for claim in _causes(moment, run.label)}
        return next((kind for kind in Kind if kind in kinds and kind is not Kind.CLEAR_ROAD), None)

    parts = _bridged(_runs(run.moments, reason), _BLIP_SECONDS, {None, *Kind})
    least = _TURN_SECONDS if run.label is Action.MOVING else _BLIP_SECONDS
    return _merged(_Run(part.label if part.seconds > least else None, part.moments) for part in parts)


def _by_reason(run: _Run) -> list[_Run]:
    parts = _sightings(run)
    if not any(part.label for part in parts):
        return parts
    if run.label not in _SPLIT_BY_REASON:
        longest = max((part for part in parts if part.label), key=lambda part: part.seconds)
        return [_Run(longest.label, run.moments)]

    def label(before: _Run, part: _Run, after: _Run) -> Kind | None:
        unseen = part.label is None and part.seconds < _UNSEEN_SECONDS
        return (before if before.moments else after).label if unseen else part.label  # type: ignore[no-any-return]

    parts = _bridged(parts, math.inf, {None})
    return _merged(_Run(label(*three), three[1].moments) for three in _with_neighbours(parts))


def _seconds_of(claims: Iterable[tuple[Moment, Claims]]) -> Counter[Claim]:
    seconds: Counter[Any] = Counter()
    for moment, true in claims:
        seconds.update(dict.fromkeys(true, moment.end - moment.start))
    return seconds


def _event(action: Action, part: _Run, stops: bool = False) -> Event:
    reason, moments = part
    held = _seconds_of((moment, moment.situation.motion) for moment in moments)
    motion = {NAMES[action], *(claim for claim in held if held[claim] >= _MOSTLY * part.seconds)}
    speeds = [moment.speed for moment in moments if moment.speed is not None]
    if not speeds or max(speeds) - min(speeds) > _STEADY_RANGE * max(speeds):
        motion.discard(Claim.STEADY)
    if stops:
        motion.add(Claim.STOPPING)

    seen = _seconds_of((moment, _causes(moment, action)) for moment in moments)
    if reason is None and seen[Claim.CLEAR_ROAD] > max(_BLIP_SECONDS, _LASTING * part.seconds):
        reason = Kind.CLEAR_ROAD
    about = {claim: seconds for claim, seconds in seen.items() if EVIDENCE_OF[claim][0] is reason}
    causes = frozenset(claim for claim, seconds in about.items() if 2 * seconds >= max(about.values()))
    return Event(moments[0].start, moments[-1].end, action, frozenset(motion), reason, causes)
