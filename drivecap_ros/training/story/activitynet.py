"""ActivityNet Captions (Krishna et al.), for dense captioning."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from drivecap_ros.drive.errors import parsing
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.training.story.episodes import Episode, Script, subset
from drivecap_ros.training.story.footage import Features, filmed

VALIDATION = "val_1", "val_2"
"""The same videos, annotated twice."""


def read_scripts(path: Path) -> list[Script]:
    """A reversed span is turned round, and one that leaves the video is cut to it. An empty one is kept."""
    with parsing(path, "ActivityNet Captions annotations"):
        scripts = [_script(name, entry) for name, entry in json.loads(path.read_bytes()).items()]
    return [script for script in scripts if script.sentences]


def _script(name: str, entry: dict[str, Any]) -> Script:
    if not 0 < (duration := float(entry["duration"])) < math.inf:
        raise ValueError(f"{name} lasts {duration} s")
    events = []
    for span, sentence in zip(entry["timestamps"], entry["sentences"], strict=True):
        start, end = sorted(min(duration, max(0.0, float(edge))) for edge in span)
        if text := normalise(sentence):
            events.append(((start, end), text))
    events.sort(key=lambda event: event[0][0])
    return Script(name, duration, tuple(span for span, _ in events), tuple(text for _, text in events))


def read_episodes(folder: Path, split: str, features: Features, size: int | None = None) -> list[Episode]:
    """Videos lie in `folder` or its `videos`, named like their annotations."""
    files = sorted([*folder.glob("*"), *folder.glob("videos/*")])
    videos = {file.stem: file for file in files if file.suffix in (".mp4", ".mkv", ".webm")}
    return filmed(subset(read_scripts(folder / f"{split}.json"), size), folder, videos, features)
