"""Runs a model over evaluation data, of whichever kind a path holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from drivecap_ros import api
from drivecap_ros.captioning.captioner import Captioner, open_checkpoint
from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.sources.signals import read_signals
from drivecap_ros.story.checkpoint import StoryCheckpoint, is_story
from drivecap_ros.story.wording import TASK
from drivecap_ros.training.bddx import read_segments
from drivecap_ros.training.clips import CACHE_FOLDER
from drivecap_ros.training.convert.own import is_caption_table
from drivecap_ros.training.converted_evaluation import evaluate_converted
from drivecap_ros.training.dataset import bags_in
from drivecap_ros.training.grounded.sightings import Observer
from drivecap_ros.training.scores.drives import Run, read_labels, score_drives
from drivecap_ros.training.scores.forecast import score_forecasts
from drivecap_ros.training.scores.segments import score_segments
from drivecap_ros.training.scores.table import Table


@dataclass(frozen=True)
class Settings:
    """The options of `drivecap evaluate`."""

    model: str
    detector: str | None
    backend: str
    precision: str
    rate: float
    split: str | None
    detect: bool
    answers: Path | None


def _drives(labels_file: Path, settings: Settings) -> list[Table]:
    captioner = Captioner(
        settings.model, backend=settings.backend, precision=settings.precision, detector=settings.detector
    )
    caption = partial(api.caption, rate=settings.rate, captioner=captioner)
    with_signals: list[Run] = []
    without: list[Run] = []
    withheld: list[Run] = []
    for path, labels in tqdm(read_labels(labels_file).items(), "captioning", unit="drive", disable=None):
        captions = list(caption(path))
        if any(each.speed is not None for each in captions):
            with_signals.append((labels, captions))
            withheld.append((labels, list(caption(path, motion=False))))
        else:
            without.append((labels, captions))
    return score_drives(with_signals, without, withheld)


def _converted(folder: Path, settings: Settings) -> list[Table]:
    checkpoint, runtime = open_checkpoint(settings.model), Runtime(settings.backend, settings.precision)
    observer = None
    if settings.detect or isinstance(checkpoint, Checkpoint):
        observer = Observer(folder / CACHE_FOLDER, runtime, settings.detector, settings.rate)
    return evaluate_converted(
        folder, settings.split or "test", checkpoint, runtime, observer, settings.answers
    )


def _stories(folder: Path, settings: Settings) -> list[Table]:
    from drivecap_ros.training.story.bddx_scores import score_stories
    from drivecap_ros.training.story.evaluation import evaluate_story

    of_drives = StoryCheckpoint.open(settings.model).task.get("name") == TASK
    if (
        settings.detect
        or settings.answers
        or settings.split not in ((None, "val", "test") if of_drives else (None,))
    ):
        raise DrivecapError(
            "a story model takes no --detect or --answers, and --split val or test only on BDD-X"
        )
    if of_drives:
        runtime = Runtime(settings.backend, settings.precision)
        return [score_stories(folder, settings.model, settings.split or "test", runtime)]
    return evaluate_story(folder, settings.model)


def evaluate(path: Path, settings: Settings) -> list[Table]:
    if not path.exists():
        raise DrivecapError(f"{path}: no such file or folder")
    if is_story(settings.model):
        return _stories(path, settings)
    if bags_in(path):
        return _converted(path, settings)
    if settings.detect or settings.answers:
        raise DrivecapError(f"{path}: --detect and --answers are for a folder that `drivecap convert` wrote")

    def narrator() -> Narrator:
        return Narrator(Checkpoint.open(settings.model), Runtime(settings.backend, settings.precision))

    labels = path / "labels.json" if path.is_dir() else path
    labelled = labels.suffix == ".json" and labels.is_file()
    if not labelled and (path / "segments.jsonl").is_file():
        segments = read_segments(path, settings.split or "test")
        return score_segments(narrator(), segments, read_segments(path, "train"))
    if not labelled and ((path / "train.txt").is_file() or any(map(is_caption_table, path.glob("*")))):
        raise DrivecapError(f"{path}: run `drivecap convert` on it first, and evaluate the result")
    if settings.split:
        raise DrivecapError(f"{path}: it has no splits to choose from")
    if labelled:
        return _drives(labels, settings)
    if logs := sorted(path.glob("*.[cC][sS][vV]")) if path.is_dir() else [path]:
        signals = {log.stem: read_signals(log) for log in logs}
        return score_forecasts(narrator(), signals)
    raise DrivecapError(f"{path}: holds no converted bags, labels.json, segments.jsonl or .csv signal logs")
