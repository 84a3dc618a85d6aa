"""Training the story model for drivers, on BDD-X's sequences of segments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from drivecap_ros.captioning.lexicon import Claim, read_narration, read_reasoning
from drivecap_ros.captioning.support import EXPLAINS, action_named, kinds_cited
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Evidence
from drivecap_ros.story.commonsense import Commonsense
from drivecap_ros.story.drive_frames import Track
from drivecap_ros.story.events import moments_of
from drivecap_ros.story.phrases import Phrasebook, Saying
from drivecap_ros.story.wording import COMMONSENSE, TASK
from drivecap_ros.training.bddx import Segment, read_segments
from drivecap_ros.training.grounded.examples import APPARENT, pick
from drivecap_ros.training.grounded.made_up_evidence import evidence_for, reasons_by_kind
from drivecap_ros.training.story.bddx_drives import LONGEST, Donors, Video, measured_motion, split, states_of
from drivecap_ros.training.story.bddx_phrases import phrasebook_of
from drivecap_ros.training.story.episodes import Episode, Script
from drivecap_ros.training.story.task import StoryRecipe, StoryTask

_VIDEO_ONLY = 0.12
_NO_EVIDENCE = 0.4
_OTHER_REASON = 0.5  # how often a reason that cannot be checked is replaced by one that can


class BddxRecipe(StoryRecipe):
    """`data` is the folder with BDD-X's `segments.jsonl`."""

    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.1

    def task(self) -> StoryTask:
        if self.model.uses_llm or not self.model.sentence_level:
            raise DrivecapError("stories of drives need the transformer decoder, at sentence level")
        training, held_out = split(read_segments(self.data, "train"), self.validation_share)
        if not (training and held_out):
            raise DrivecapError(f"{self.data}: too few training videos to hold some out")
        phrases = phrasebook_of([segment for video in training for segment in video])
        drives = _Drives(training, phrases)
        episodes, unseen = drives.episodes(training, self.seed), drives.episodes(held_out, 0)
        gists = phrases.gists()
        table = Commonsense(self.commonsense)(gists).astype(np.float16)
        rows = {gist: row for row, gist in enumerate(gists)}
        return StoryTask(
            self,
            episodes,
            unseen,
            labels=[claim.name.lower() for claim in Claim],
            task={"name": TASK, **asdict(phrases), "gists": gists, "held_out": self.validation_share},
            context_of=lambda texts: table[[rows[drives.gists[text]] for text in texts]].astype(np.float32),
            arrays={COMMONSENSE: table},
        )


class _Drives:
    """Makes up what the captions of a video would have been."""

    def __init__(self, videos: Sequence[Video], phrases: Phrasebook) -> None:
        self._donors, self._phrases = Donors(videos), phrases
        self._reasons = reasons_by_kind(segment.reasoning for video in videos for segment in video)
        self.gists: dict[str, str] = {}
        """Of each sentence made so far."""

    def episodes(self, videos: Sequence[Video], seed: int) -> list[Episode]:
        rng = np.random.default_rng(seed)
        return [self._episode(video, rng) for video in videos]

    def _episode(self, video: Video, rng: np.random.Generator) -> Episode:
        states = states_of(measured_motion(self._donors.completed(video, rng)))
        captions = [Caption(t, state.action, "", "", 1.0, (), None, state.speed) for t, state in states]
        blind, video_only = rng.random() < _NO_EVIDENCE, rng.random() < _VIDEO_ONLY
        if video_only:
            captions = [replace(c, action=APPARENT.get(c.action, c.action), speed=None) for c in captions]
        sayings = []
        for segment in video:
            reasoning, evidence = ("", ()) if blind else self._reason(segment, rng)
            inside = [index for index, c in enumerate(captions) if segment.start < c.t <= segment.end + 1]
            for index in inside:
                captions[index] = replace(captions[index], evidence=evidence)
            moments = moments_of([captions[index] for index in inside])
            supported = any(moment.situation.supports_reasoning(reasoning) for moment in moments)
            sayings.append(Saying(segment.narration, reasoning if supported else ""))
        self.gists.update({saying.text: self._phrases.gist(saying) for saying in sayings})

        moments = moments_of(captions)
        start, duration = moments[0].start, moments[-1].end - moments[0].start
        frames = Track(moments).evenly(LONGEST)
        spans = tuple((segment.start - start, segment.end - start) for segment in video)
        claims = [read_narration(saying.narration) | read_reasoning(saying.reasoning) for saying in sayings]
        script = Script(video[0].video, duration, spans, tuple(saying.text for saying in sayings))
        return Episode(
            script, np.array([[claim in said for claim in Claim] for said in claims]), lambda: frames
        )

    def _reason(self, segment: Segment, rng: np.random.Generator) -> tuple[str, tuple[Evidence, ...]]:
        """A caption carries only the evidence that it cites."""
        reasoning = segment.reasoning
        if Claim.UNCHECKABLE in read_reasoning(reasoning):
            kinds = [kind for kind in self._reasons if kind in EXPLAINS[action_named(segment.narration)]]
            other = kinds and rng.random() < _OTHER_REASON
            reasoning = pick(rng, self._reasons[pick(rng, kinds)]) if other else ""
        return reasoning, tuple(
            seen for seen in evidence_for(reasoning, rng) if seen.kind in kinds_cited(reasoning)
        )
