"""Runs a model over evaluation data, of whichever kind a path holds."""

from __future__ import annotations

from pathlib import Path

from tqdm import tqdm

from drivecap_ros import api
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.sources.signals import read_signals
from drivecap_ros.story.checkpoint import is_story
from drivecap_ros.training.bddx import read_segments
from drivecap_ros.training.scores.drives import Run, read_labels, score_drives
from drivecap_ros.training.scores.forecast import score_forecasts
from drivecap_ros.training.scores.segments import score_segments
from drivecap_ros.training.scores.table import Table


def _drives(labels_file: Path, captioner: Captioner, rate: float) -> list[Table]:
    with_signals: list[Run] = []
    without: list[Run] = []
    withheld: list[Run] = []
    for path, labels in tqdm(read_labels(labels_file).items(), "captioning", unit="drive", disable=None):
        captions = list(api.caption(path, rate=rate, captioner=captioner))
        if any(caption.speed is not None for caption in captions):
            with_signals.append((labels, captions))
            withheld.append((labels, list(api.caption(path, rate=rate, captioner=captioner, motion=False))))
        else:
            without.append((labels, captions))
    return score_drives(with_signals, without, withheld)


def evaluate(
    path: Path, model: str, detector: str | None, backend: str, precision: str, rate: float
) -> list[Table]:
    if not path.exists():
        raise DrivecapError(f"{path}: no such file or folder")
    if is_story(model):
        from drivecap_ros.training.story.evaluation import evaluate_story

        return evaluate_story(path, model)
    labels = path / "labels.json" if path.is_dir() else path
    if labels.suffix == ".json" and labels.is_file():
        return _drives(
            labels, Captioner(model, backend=backend, precision=precision, detector=detector), rate
        )

    def narrator() -> Narrator:
        return Narrator(Checkpoint.open(model), Runtime(backend, precision))

    if (path / "segments.jsonl").is_file():
        return score_segments(narrator(), read_segments(path, "test"), read_segments(path, "train"))
    if logs := {
        log.stem: read_signals(log) for log in (sorted(path.glob("*.csv")) if path.is_dir() else [path])
    }:
        return score_forecasts(narrator(), logs)
    raise DrivecapError(f"{path}: holds no labels.json, segments.jsonl or .csv signal logs")
