"""Stories of BDD-X videos from their signals alone, beside single captions joined.

With no video there is no evidence, so no reason is given, and the references are the narrations.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from drivecap_ros.captioning.decoding import Sentence
from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.steadiness import SteadyText
from drivecap_ros.captioning.support import Situation
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Motion
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.features import MOTION_SECONDS, features
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.phrases import four_grams
from drivecap_ros.story.prose import prose
from drivecap_ros.story.teller import Storyteller
from drivecap_ros.training.bddx import read_segments
from drivecap_ros.training.scores.segments import narrate
from drivecap_ros.training.scores.table import Cells, Table
from drivecap_ros.training.scores.text import TextScorer
from drivecap_ros.training.story.bddx_drives import (
    Donors,
    Video,
    measured_motion,
    split,
    states_of,
    videos_of,
)
from drivecap_ros.training.story.scores import typical


def live_captions(narrator: Narrator, motion: Motion) -> list[Caption]:
    """What `drivecap caption` says where it sees nothing."""

    def said(t: float, situation: Situation) -> Sentence:
        assert motion.heading is not None
        seen = (t - MOTION_SECONDS <= motion.t) & (motion.t <= t)
        window = Motion(motion.t[seen], motion.speed[seen], motion.heading[seen])
        return narrator.narrate(narrator.encode(features(t, window, situation.action)), situation)

    text, captions = SteadyText(), []
    for t, state in states_of(motion):
        situation = Situation.of(state)
        text.update(t, situation, partial(said, t, situation), lambda _: Sentence())
        captions.append(Caption(t, state.action, text.narration.text, "", 1.0, (), None, state.speed))
    return captions


def joined(sentences: Iterable[str]) -> str:
    return " ".join(sentence for sentence, _ in groupby(sentences))


def repeats(paragraphs: Sequence[str]) -> Cells:
    """A 4-gram is repeated each time that it comes again in the same paragraph."""
    grams = [four_grams(normalise(paragraph)) for paragraph in paragraphs]
    repeated = sum(len(each) - len(set(each)) for each in grams)
    return {"repeated 4-grams": repeated, "% of 4-grams": 100 * repeated / max(sum(map(len, grams)), 1)}


def _answers(teller: Storyteller, narrator: Narrator, video: Video) -> dict[str, str]:
    captions = live_captions(narrator, measured_motion(video))
    chapters = teller.outline(captions)
    spans = [(segment.start, segment.end) for segment in video]
    return {
        "story": " ".join(text for lines in chapters for *_, text in prose(lines)),
        'story, with "the car" in every sentence': " ".join(
            line.saying.text for lines in chapters for line in lines
        ),
        "live captions joined": joined(caption.narration for caption in captions),
        "given segments: story model": joined(saying.text for saying in teller.describe(captions, spans)),
        "given segments: whole captions joined": joined(
            narrate(narrator, s.readings) for s in video if s.readings
        ),
    }


def score_stories(folder: Path, model: str, part: str, runtime: Runtime) -> Table:
    """`part` is `test`, or `val` for the training videos that were held out."""
    held_out = StoryCheckpoint.open(model).task["held_out"]
    training, validation = split(read_segments(folder, "train"), held_out)
    if part == "val":
        donors, rng = Donors(training), np.random.default_rng(0)
        videos, title = (
            [donors.completed(video, rng) for video in validation],
            "held-out videos, from made-up motion",
        )
    else:
        videos = [video for video in videos_of(read_segments(folder, part)) if all(s.readings for s in video)]
        title = f"{part} videos, from signals alone"
    if not (videos and training):
        raise DrivecapError(f"{folder}: no {part} video has signals for all of its segments")
    scorer, teller = TextScorer(), Storyteller(model, runtime)
    narrator = Narrator(Checkpoint.open("grounded"), runtime)
    answers = [
        _answers(teller, narrator, video) for video in tqdm(videos, "telling", disable=None, leave=False)
    ]
    references, known = (
        [" ".join(s.narration for s in video) for video in each] for each in (videos, training)
    )
    systems = {name: [each[name] for each in answers] for name in answers[0]}
    systems["one constant paragraph"] = [known[typical(known)]] * len(videos)
    rows = {name: {**scorer(said, references), **repeats(said)} for name, said in systems.items()}
    return Table(
        f"Paragraphs of {len(videos)} {title} (x100)", rows | {"the annotators": repeats(references)}
    )
