"""ALFRED (Shridhar et al.), for instruction generation. Time is counted in pictures."""

from __future__ import annotations

import gzip
import json
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.story.features import PICTURES_A_FRAME
from drivecap_ros.training.story.episodes import Episode, Script
from drivecap_ros.training.story.footage import Features, filmed

VALIDATION = "valid_seen", "valid_unseen"
ACTIONS = (
    *("MoveAhead_25", "RotateLeft_90", "RotateRight_90", "LookUp_15", "LookDown_15", "PickupObject"),
    *("PutObject", "OpenObject", "CloseObject", "ToggleObjectOn", "ToggleObjectOff", "SliceObject"),
)


class Step(NamedTuple):
    action: str
    subgoal: int
    object: str
    """Empty for a move."""
    pictures: int


class Trajectory(NamedTuple):
    name: str
    """`task/trial`"""
    steps: tuple[Step, ...]
    sentences: tuple[str, ...]
    """The first annotator's, since the paper takes one set for each trial."""

    def script(self) -> Script:
        pictures = np.bincount([step.subgoal for step in self.steps], [step.pictures for step in self.steps])
        edges = [0.0, *pictures.cumsum().tolist()]
        spans = tuple(pairwise(edges))
        return Script(self.name.partition("/")[2], edges[-1], spans, self.sentences)

    def labels(self, names: Sequence[str]) -> NDArray[np.bool_]:
        present = {(step.subgoal, name) for step in self.steps for name in (step.action, step.object)}
        return np.array([[(row, name) in present for name in names] for row in range(len(self.sentences))])


def read_trajectories(folder: Path, split: str) -> list[Trajectory]:
    """From `SPLIT.jsonl.gz`, or else the original `SPLIT/task/trial/traj_data.json`.

    The few whose sentences do not match their subgoals one for one are left out.
    """
    path, found = folder / f"{split}.jsonl.gz", []
    try:
        if path.is_file():
            with gzip.open(path) as lines:
                found = [_trajectory(row["task"], row["low"], row["anns"]) for row in map(json.loads, lines)]
        else:
            for path in sorted(folder.glob(f"{split}/*/*/traj_data.json")):
                found.append(_original(path))
    except (OSError, EOFError, zlib.error, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DrivecapError(f"{path}: not ALFRED trajectories, or damaged ({error!r})") from error
    usable = [
        each
        for each in found
        if all(each.sentences)
        and {step.subgoal for step in each.steps} == set(range(len(each.sentences)))
        and any(step.pictures for step in each.steps)
    ]
    if not usable:
        raise DrivecapError(f"{folder}: no trajectories in {split}.jsonl.gz or {split}/*/*/traj_data.json")
    return usable


def _trajectory(name: str, steps: Sequence[Any], annotations: Sequence[Any]) -> Trajectory:
    sentences = tuple(map(normalise, annotations[0]["high_descs"]))
    return Trajectory(name, tuple(Step(*step) for step in steps), sentences)


def _original(path: Path) -> Trajectory:
    raw = json.loads(path.read_bytes())
    pictures = Counter(image["low_idx"] for image in raw["images"])
    steps = [
        (
            low["discrete_action"]["action"],
            low["high_idx"],
            low["api_action"].get("objectId", "").partition("|")[0],
            pictures[index],
        )
        for index, low in enumerate(raw["plan"]["low_actions"])
    ]
    return _trajectory("/".join(path.parts[-3:-1]), steps, raw["turk_annotations"]["anns"])


def label_names(trajectories: Sequence[Trajectory]) -> tuple[str, ...]:
    """The actions, and then the objects."""
    return *ACTIONS, *sorted({step.object for each in trajectories for step in each.steps} - {""})


def trace(trajectory: Trajectory, names: Sequence[str], corruption: float) -> NDArray[np.float32]:
    """(T, names): for how much of each frame each action and object lasts. Subgoals play no part.

    With probability `corruption`, a step's action is replaced by a random one, and so, on its own, is its
    object, even if it has none. The faults are a trajectory's own, and the same in every run.
    """
    rng = np.random.default_rng(zlib.crc32(trajectory.name.encode()))
    rows = np.zeros((len(trajectory.steps), len(names)), np.float32)
    for row, step in zip(rows, trajectory.steps, strict=True):
        for name, kind in (
            (step.action, range(len(ACTIONS))),
            (step.object, range(len(ACTIONS), len(names))),
        ):
            if kind and rng.random() < corruption:
                row[rng.integers(kind.start, kind.stop)] = 1
            elif name in names:
                row[names.index(name)] = 1
    pictures = rows.repeat([step.pictures for step in trajectory.steps], 0)
    edges = np.linspace(0, len(pictures), math.ceil(len(pictures) / PICTURES_A_FRAME) + 1).round().astype(int)
    return (np.add.reduceat(pictures, edges[:-1]) / np.diff(edges)[:, None]).astype(np.float32)


def episodes_of(
    trajectories: Sequence[Trajectory],
    folder: Path,
    names: Sequence[str],
    features: Features,
    corruption: float,
) -> list[Episode]:
    """With neither arrays nor an encoder, the frames are the action trace. Pseudo-labels follow `names`."""
    if not (features.arrays or features.encoder):
        return [
            Episode(each.script(), each.labels(names), partial(trace, each, names, corruption))
            for each in trajectories
        ]
    pictures = {path.parent.name: path for path in folder.glob("*/*/*/raw_images")}
    scripts = [each.script() for each in trajectories]
    labels = {script.name: each.labels(names) for script, each in zip(scripts, trajectories, strict=True)}
    return [
        Episode(each.script, np.hstack([labels[each.script.name], each.labels]), each.frames)
        for each in filmed(scripts, folder, pictures, features)
    ]
