"""Runs a story model of drives, which chooses among true sentences and never writes its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drivecap_ros.captioning.narrator import agreement
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import fingerprint
from drivecap_ros.model.features import Floats
from drivecap_ros.runtime.graph import Graph
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.config import CONTEXT_SHAPE
from drivecap_ros.story.drive_frames import FEATURES
from drivecap_ros.story.phrases import Phrasebook, Saying, four_grams

TASK = "bddx"
COMMONSENSE = "commonsense"
"""The checkpoint's array with a row for each of the phrasebook's gists."""
_AT_ONCE = 8
_REPEAT = 0.5  # what is left of a sentence's worth for each four words in a row that were used before


class Wording:
    """`frames` are those of a chapter, and `before` is what has been said in it."""

    def __init__(self, checkpoint: StoryCheckpoint, runtime: Runtime) -> None:
        task = checkpoint.task
        if task.get("name") != TASK or checkpoint.config.features != FEATURES:
            raise DrivecapError(f"{checkpoint.path}: this story model was not trained on drives")
        self.phrases = Phrasebook(tuple(task["narrations"]), tuple(task["reasonings"]))
        self.max_frames = checkpoint.config.max_frames
        self._vocabulary = checkpoint.vocabulary
        self._contexts = dict(zip(task["gists"], checkpoint.array(COMMONSENSE), strict=True))
        self._words = 1 + sum(
            max((len(text.split()) for text in task[part]), default=0)
            for part in ("narrations", "reasonings")
        )

        def build() -> Any:
            from drivecap_ros.story.drive_graph import Judge

            return Judge(checkpoint.load())

        key = checkpoint.fingerprint() + fingerprint(Path(__file__).with_name("drive_graph.py"))
        example = self._inputs(np.zeros((1, FEATURES), np.float32), range(1), [], [])
        self._judge = runtime.load(Graph("story", key, build, example))

    def select(self, frames: Floats, previous: range, before: Sequence[Saying]) -> Floats:
        """For each frame, the logit that the sentence after that on `previous` tells of it."""
        return np.asarray(self._judge(*self._inputs(frames, previous, before, []))[0][0])

    def choose(
        self, frames: Floats, snippet: range, before: Sequence[Saying], true: Sequence[Saying]
    ) -> Saying:
        """The narration first, and then its reason."""
        used = {words for saying in before for words in four_grams(saying.text)}

        def fresh(texts: Iterable[str]) -> np.ndarray:
            return _REPEAT ** np.array([len(own) - len(set(own) - used) for own in map(four_grams, texts)])

        options = list({saying.narration: saying for saying in reversed(true)}.values())
        narrations = [option.narration for option in options]
        scores = self._scores(frames, snippet, before, options)
        # The phrasebook lacks people's longer sentences, so the fuller of its own stand for them.
        words = np.array([len(narration.split()) for narration in narrations])
        worth = agreement(narrations, scores - scores.max()) * words * fresh(narrations)
        options = [saying for saying in true if saying.narration == narrations[int(worth.argmax())]]
        scores = self._scores(frames, snippet, before, options)
        return options[int(np.argmax(scores + np.log(fresh(option.text for option in options))))]

    def _scores(
        self, frames: Floats, snippet: range, before: Sequence[Saying], options: Sequence[Saying]
    ) -> Any:
        """The log-probability of each."""
        if len(options) == 1:
            return np.zeros(1)
        vocabulary = self._vocabulary
        texts = [[*vocabulary.encode(option.text), vocabulary.end] for option in options]
        scores = []
        for first in range(0, len(texts), _AT_ONCE):
            batch = texts[first : first + _AT_ONCE]
            _, words = self._judge(*self._inputs(frames, snippet, before, batch))
            scores += [row[: len(text)].sum() for row, text in zip(words, batch, strict=False)]
        return np.array(scores, float)

    def _inputs(
        self, frames: Floats, snippet: range, before: Sequence[Saying], texts: Sequence[Sequence[int]]
    ) -> tuple[np.ndarray, ...]:
        padded = np.zeros((1, self.max_frames, FEATURES), np.float32)
        mask, chosen = np.zeros((2, 1, self.max_frames), np.float32)
        padded[0, : len(frames)], mask[0, : len(frames)], chosen[0, snippet] = frames, 1, 1
        context = np.zeros((1, *CONTEXT_SHAPE), np.float32)
        if before:
            context[0] = self._contexts[self.phrases.gist(before[-1])]
        tokens = np.zeros((_AT_ONCE, self._words), np.int64)
        for row, text in zip(tokens, texts, strict=False):
            row[: len(text)] = text
        return padded, mask, chosen, context, tokens
