"""Captions in, a short timed paragraph out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Action, Caption, Kind
from drivecap_ros.model.checkpoint import shipped_models
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.drive_frames import Chapter, Track, chapters_of
from drivecap_ros.story.events import Event, events_of, moments_of
from drivecap_ros.story.phrases import MOST_EVENTS, Saying
from drivecap_ros.story.prose import Line, prose
from drivecap_ros.story.snippets import snippets_of
from drivecap_ros.story.wording import Wording

_WAIT_SECONDS = 8.0


class Sentence(NamedTuple):
    """Times are those of the captions. Chapters count from 1."""

    start: float
    end: float
    text: str
    chapter: int


class Storyteller:
    """Has no memory of earlier calls. `model` is a checkpoint's path, or None for the shipped one."""

    def __init__(self, model: str | Path | None = None, runtime: Runtime | None = None) -> None:
        if not (path := Path(model or shipped_models() / "story")).exists():
            raise DrivecapError(f"{path}: no such story model")
        checkpoint = StoryCheckpoint.open(path)
        self.wording = Wording(checkpoint, runtime or Runtime("openvino"))  # too small to gain from a GPU

    def tell(self, captions: Sequence[Caption]) -> list[Sentence]:
        """The story of one drive, from its captions in order. Empty if they name no action."""
        return [
            Sentence(start, end, text, number)
            for number, lines in enumerate(self.outline(captions), 1)
            for start, end, text in prose(lines)
        ]

    def outline(self, captions: Sequence[Caption]) -> list[list[Line]]:
        """What each chapter says, in sentences that each stand alone."""
        moments = moments_of(captions)
        if not (events := events_of(moments)):
            return []
        return [
            list(self._lines(each)) for each in chapters_of(events, Track(moments), self.wording.max_frames)
        ]

    def describe(self, captions: Sequence[Caption], spans: Sequence[tuple[float, float]]) -> list[Saying]:
        """With the spans given, as in dense captioning: for each, a sentence that is true of some of it."""
        if not (moments := moments_of(captions)):
            return []
        start, duration = moments[0].start, moments[-1].end - moments[0].start
        frames = Track(moments).evenly(self.wording.max_frames)
        snippets = snippets_of([(a - start, b - start) for a, b in spans], duration, len(frames))
        said: list[Saying] = []
        for (first, last), snippet in zip(spans, snippets, strict=True):
            events = events_of([moment for moment in moments if first < moment.end <= last + 1])
            groups = (events[i : i + n + 1] for i in range(len(events)) for n in range(MOST_EVENTS))
            if true := [saying for group in groups for saying in self.wording.phrases.sayings(group)]:
                inside = snippet.nonzero()[0]
                said.append(self.wording.choose(frames, range(inside[0], inside[-1] + 1), said, true))
        return said

    def _lines(self, chapter: Chapter) -> Iterator[Line]:
        """The selector chooses how many events the next sentence takes, of those that one can tell truly."""
        events, frames, places = chapter
        said: list[Saying] = []
        first, snippet = 0, range(0)
        while first < len(events):
            told = _reasons_told(events[:first], events[first])
            options = {
                last: true
                for last in range(first, min(first + MOST_EVENTS, len(events)))
                if (true := self.wording.phrases.sayings(events[first : last + 1], told))
            }
            if not options:  # only a phrasebook from little data can lack the words
                first += 1
                continue
            last = min(options)
            if last + 1 in options and _is_short_wait(*events[last : last + 2]):
                del options[last]
                last += 1
            if len(options) > 1:
                logits = self.wording.select(frames, snippet, said)
                last = max(options, key=lambda last: logits[places[first].start : places[last].stop].sum())
            snippet = range(places[first].start, places[last].stop)
            onward = [saying for saying in options[last] if not (said and saying.is_progressive)]
            said.append(self.wording.choose(frames, snippet, said, onward or options[last]))
            yield Line(events[first].start, events[last].end, said[-1])
            first = last + 1


def _is_short_wait(event: Event, following: Event) -> bool:
    """One that "comes to a stop" tells well enough."""
    stops = event.action is Action.SLOWING and following.action is Action.STOPPED
    return stops and following.end - following.start < _WAIT_SECONDS


def _reasons_told(earlier: Sequence[Event], event: Event) -> frozenset[Kind]:
    """That of an event that leads straight to this one, and a clear road, which is said once a chapter."""
    return frozenset(
        each.reason
        for each in earlier
        if each.reason and (each.reason is Kind.CLEAR_ROAD or each.end == event.start)
    )
