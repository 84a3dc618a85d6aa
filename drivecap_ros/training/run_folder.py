"""The output folder of a training run: what was asked for, the state to resume from, and the best weights."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from drivecap_ros.drive.errors import DrivecapError, check_version, one_line
from drivecap_ros.model.checkpoint import FILE_NAME
from drivecap_ros.outputs.atomic import UNFINISHED, staged
from drivecap_ros.training.dataset import bags_in, read_drive
from drivecap_ros.training.recipe import Recipe

FORMAT_VERSION = 1
_MAY_CHANGE = {
    "output",
    "accumulation",
    "save_minutes",
    "checkpoint_activations",
    "compile",
    "cache",
    "workers",
}
"""Settings that say how the work is done, and not what is learnt."""
_LABEL_FILES = "segments.jsonl", "train.json", "train.jsonl.gz"  # BDD-X, ActivityNet Captions and ALFRED
_ELSEWHERE = "move it away or choose another folder with --output"


@dataclass
class Progress:
    examples: int
    step: int = 0
    best: float = math.inf
    scaler: dict[str, Any] = field(default_factory=dict)
    """Of float16's gradients."""


class RunFolder:
    """Refuses a folder whose run has finished, has other settings or is not ours."""

    def __init__(self, recipe: Recipe) -> None:
        self._folder = recipe.output
        self.model, self._state = self._folder / FILE_NAME, self._folder / "state.safetensors"
        self._record = self._folder / "training.json"
        self._settings = recipe.model_dump(mode="json", exclude=_MAY_CHANGE)
        self._check()
        self._labels = _digest_of_labels(recipe.data)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """For the one process that writes. The run has finished if the block ends without an exception."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise DrivecapError(f"{self._folder}: another run is training there") from None
        with lock:
            self._check()
            for unfinished in self._folder.glob(UNFINISHED.format("*")):  # of a save that was killed
                unfinished.unlink()
            self._write_record(finished=False)
            yield
            self._write_record(finished=True)
            self._state.unlink(missing_ok=True)

    def save_model(self, write: Callable[[Path], object]) -> None:
        _save(self.model, write)

    def save_state(self, model: nn.Module, optimiser: torch.optim.Optimizer, progress: Progress) -> None:
        tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
        # Copies, because safetensors refuses tied weights.
        tensors = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
        content = save(tensors, {"progress": json.dumps(asdict(progress)), "labels": self._labels})
        _save(self._state, lambda path: path.write_bytes(content))

    def restore(self, model: nn.Module, optimiser: torch.optim.Optimizer, examples: int) -> Progress:
        if not self._state.exists():
            return Progress(examples)
        try:
            with safe_open(self._state, "numpy") as file:
                header = file.metadata()
            progress = Progress(**json.loads(header["progress"]))
            if progress.examples != examples:
                raise ValueError(f"the data had {progress.examples} examples and now has {examples}")
            if header.get("labels", self._labels) != self._labels:
                raise ValueError(
                    "the labels have changed; restore them, or choose another folder with --output"
                )
            owned: dict[str, dict[str, Tensor]] = {}
            for key, tensor in load_file(self._state).items():
                owner, _, name = key.partition("/")
                owned.setdefault(owner, {})[name] = tensor.clone()  # so that the file is not kept mapped
            model.load_state_dict(owned.pop("model"))
            moments = {int(index): tensors for index, tensors in owned.items()}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        except (SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise DrivecapError(f"cannot resume from {self._state}: {one_line(error)}") from error
        return progress

    def _check(self) -> None:
        saved = next((file for file in (self.model, self._state) if file.exists()), None)
        if not self._record.exists():
            if saved:
                raise DrivecapError(f"{saved} exists; {_ELSEWHERE}")
            return
        try:
            record = json.loads(self._record.read_bytes())
            check_version(self._record, record["format_version"], FORMAT_VERSION)
            finished, before = record["finished"], dict(record["settings"])
        except (KeyError, TypeError, ValueError) as error:
            raise DrivecapError(f"{self._record} exists and is not a run's record; {_ELSEWHERE}") from error
        if saved and finished:
            raise DrivecapError(f"{saved} exists, and its training has finished; {_ELSEWHERE}")
        if saved and (changes := list(_changes(before, self._settings))):
            raise DrivecapError(
                f"{self._folder} was begun with other settings ({'; '.join(changes)}); "
                "restore them to resume, or choose another folder with --output"
            )

    def _write_record(self, finished: bool) -> None:
        record = {"format_version": FORMAT_VERSION, "finished": finished, "settings": self._settings}
        _save(self._record, lambda path: path.write_text(json.dumps(record, indent=2) + "\n"))


def _digest_of_labels(data: Path) -> str:
    learnt = [label for bag in bags_in(data) for label in read_drive(bag).labels if label.split != "test"]
    digest = hashlib.sha256(ascii(learnt).encode())
    for name in _LABEL_FILES:
        if (data / name).is_file():
            digest.update((data / name).read_bytes())
    return digest.hexdigest()


def _changes(before: dict[str, Any], now: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name in before | now:
        old, new = before.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{prefix}{name}.")
        elif old != new:
            yield f"{prefix}{name} was {old} and is now {new}"


def _save(path: Path, write: Callable[[Path], object]) -> None:
    try:
        with staged(path) as temporary:
            write(temporary)
    except OSError as error:
        raise DrivecapError(f"cannot write {path}: {error.strerror}; the last save is unharmed") from error
