"""A drive as the story model reads it: about a frame a second, in chapters that fit its span."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from drivecap_ros.captioning.support import EVIDENCE_OF
from drivecap_ros.drive.types import Action, Series
from drivecap_ros.model.features import Floats
from drivecap_ros.story.events import Event, Moment

FEATURES = len(Action) + len(EVIDENCE_OF) + 5
_EVENT_FRAMES, _GAP_FRAMES = 20, 4  # longer ones are squeezed, so that a long wait is still told once


class Track:
    """The moments of a whole drive, to be averaged over any frames."""

    def __init__(self, moments: Sequence[Moment]) -> None:
        self._t = np.array([moments[0].start, *(moment.end for moment in moments)])
        seconds = np.diff(self._t)
        speed = np.array([np.nan if moment.speed is None else moment.speed for moment in moments])
        acceleration = np.diff(speed, prepend=speed[0]) / np.maximum(seconds, 0.05)
        measured = [np.tanh(speed / 20), np.tanh(speed), np.tanh(speed / 4), np.tanh(acceleration / 2)]
        named = [
            [*(seen.action is action for action in Action), *(claim in seen.causes for claim in EVIDENCE_OF)]
            for seen in (moment.situation for moment in moments)
        ]
        rows = np.nan_to_num(np.column_stack([named, np.isfinite(speed), *measured]))
        self._sums = np.vstack([np.zeros(FEATURES), np.cumsum(rows * seconds[:, None], 0)]).T.copy()

    def frames(self, edges: Series) -> Floats:
        """(len(edges) - 1, FEATURES)"""
        sums = np.stack([np.interp(edges, self._t, column) for column in self._sums], 1)
        return np.asarray(np.diff(sums, axis=0) / np.maximum(np.diff(edges), 1e-6)[:, None], np.float32)

    def evenly(self, most: int) -> Floats:
        """All of it, at a frame a second if there is room."""
        count = int(np.clip(round(self._t[-1] - self._t[0]), 1, most))
        return self.frames(np.linspace(self._t[0], self._t[-1], count + 1))


class Chapter(NamedTuple):
    events: Sequence[Event]
    frames: Floats
    places: Sequence[range]
    """The frames of each event."""


def _counts(events: Sequence[Event], index: int) -> tuple[int, int]:
    """The frames of the gap before an event, and its own."""
    event = events[index]
    gap = event.start - events[index - 1].end if index else 0
    return min(int(np.ceil(gap)), _GAP_FRAMES), int(np.clip(round(event.end - event.start), 1, _EVENT_FRAMES))


def _calm(before: Event, after: Event) -> int:
    """Best is to open with plain driving, next to close with it or a wait. A stop stays with its cause."""
    if before.action is after.action:
        return 1 if after.action is Action.MOVING else 0
    return (
        3 if after.action is Action.MOVING else 2 if before.action in (Action.MOVING, Action.STOPPED) else 0
    )


def chapters_of(events: Sequence[Event], track: Track, max_frames: int) -> Iterator[Chapter]:
    first = 0
    while first < len(events):
        end, used = first + 1, _counts(events, first)[1]
        while end < len(events) and (used := used + sum(_counts(events, end))) <= max_frames:
            end += 1
        if end < len(events):
            later_half = range(end, (first + end) // 2, -1)
            end = max(later_half, key=lambda cut: _calm(events[cut - 1], events[cut]))
        yield _chapter(events[first:end], track, max_frames)
        first = end


def _chapter(events: Sequence[Event], track: Track, max_frames: int) -> Chapter:
    edges, places = [events[0].start], []
    for index, event in enumerate(events):
        gap, own = _counts(events, index)
        own = min(own, max_frames)
        edges += np.linspace(edges[-1], event.start, gap + 1)[1:].tolist()
        places.append(range(len(edges) - 1, len(edges) - 1 + own))
        edges += np.linspace(event.start, event.end, own + 1)[1:].tolist()
    return Chapter(events, track.frames(np.array(edges)), places)
