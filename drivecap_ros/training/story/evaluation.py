"""Runs a story model over the validation splits of the task that it was trained for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.story import pretrained
from drivecap_ros.story.checkpoint import StoryCheckpoint
from drivecap_ros.story.commonsense import Commonsense
from drivecap_ros.story.model import StoryModel
from drivecap_ros.story.paragraph import Context, narrate
from drivecap_ros.story.snippets import snippets_of, span_of
from drivecap_ros.training.scores.table import Table
from drivecap_ros.training.scores.text import TextScorer
from drivecap_ros.training.story import activitynet, alfred
from drivecap_ros.training.story.episodes import Episode, subset, thinned
from drivecap_ros.training.story.footage import Features
from drivecap_ros.training.story.scores import (
    Said,
    baselines,
    score_dense,
    score_given,
    score_instructions,
    typical,
)

_IN_STEP = 128


def tell(
    model: StoryModel, context_of: Context, episodes: Sequence[Episode], given: bool = False
) -> list[list[Said]]:
    """Of the annotations, only the duration is read, and the spans if they are `given`."""
    paragraphs = []
    for first in tqdm(range(0, len(episodes), _IN_STEP), "writing", leave=False, disable=None, delay=5):
        part = episodes[first : first + _IN_STEP]
        videos = [thinned(each.frames(), model.config.max_frames) for each in part]
        if wrong := {frames.shape[1] for frames in videos} - {model.config.features}:
            raise DrivecapError(f"the model reads {model.config.features} values a frame, not {min(wrong)}")
        scripts = [each.script for each in part]
        snippets = [snippets_of(s.spans, s.duration, len(v)) for s, v in zip(scripts, videos, strict=True)]
        for script, told in zip(
            scripts, narrate(model, videos, context_of, snippets if given else None), strict=True
        ):
            timed = model.config.sentence_level
            paragraphs.append(
                [
                    Said(text, span_of(snippet, script.duration) if timed else None, labels)
                    for text, snippet, labels in told
                ]
            )
    return paragraphs


def read_split(
    checkpoint: StoryCheckpoint, folder: Path, split: str, size: int | None = None
) -> list[Episode]:
    """With frames made as they were in training."""
    task = checkpoint.task
    features = Features(**task["features"])
    if task["name"] == "activitynet":  # its scores need no pseudo-labels
        return activitynet.read_episodes(folder, split, Features(features.arrays, features.encoder), size)
    trajectories = subset(alfred.read_trajectories(folder, split), size)
    return alfred.episodes_of(trajectories, folder, task["names"], features, task["corruption"])


def evaluate_story(folder: Path, model: str) -> list[Table]:
    checkpoint = StoryCheckpoint.open(model)
    if (name := checkpoint.task.get("name")) not in ("alfred", "activitynet"):
        raise DrivecapError(f"{checkpoint.path}: trained on neither ALFRED nor ActivityNet Captions")
    splits = {
        split: read_split(checkpoint, folder, split)
        for split in (alfred.VALIDATION if name == "alfred" else activitynet.VALIDATION)
    }
    training = read_split(checkpoint, folder, "train", checkpoint.task["subset"])
    scorer, commonsense = TextScorer(), Commonsense(checkpoint.sources)
    network = checkpoint.load().to(pretrained.device())
    tables = []
    for split, episodes in splits.items():
        title = f"{split}, {len(episodes)} videos"
        answers = {"model": tell(network, commonsense, episodes), **baselines(training, episodes)}
        score = score_instructions if name == "alfred" else score_dense
        rows = {row: score(scorer, paragraphs, episodes) for row, paragraphs in answers.items()}
        tables.append(Table(f"{title}, predicted spans", rows))
        if name == "activitynet" and checkpoint.config.sentence_level:
            sentences = [text for each in training for text in each.script.sentences]
            constant = Said(sentences[typical(sentences)], None, ())
            answers = {
                "model": tell(network, commonsense, episodes, given=True),
                "one constant sentence": [[constant] * len(each.script.spans) for each in episodes],
            }
            rows = {row: score_given(scorer, paragraphs, episodes) for row, paragraphs in answers.items()}
            tables.append(Table(f"{title}, given spans", rows))
    return tables
