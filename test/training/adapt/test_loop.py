"""The loop that all models share, with a tiny adapt model: its batches differ in words and known signals."""

import errno
import json
import os
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState
from filelock import FileLock

from drivecap_ros.captioning.captioner import open_checkpoint
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.training.adapt.task import AdaptTask
from drivecap_ros.training.trainer import Trainer, accelerator_for, train

pytestmark = pytest.mark.usefixtures("made_up_clips")
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
RANDOM = {"frames": 2, "drop_path": 0.2}
SETTINGS = {"steps": 3, "validate_every": 1, "precision": "fp32"}


@pytest.fixture(autouse=True)
def any_precision():
    """Accelerate keeps the first precision for the life of a process."""
    AcceleratorState._reset_state(True)
    yield
    AcceleratorState._reset_state(True)


def first_update(chosen):
    torch.manual_seed(0)
    task = chosen.task()
    figures = next(Trainer(chosen, task, accelerator_for(chosen)).updates(0))
    return figures, {name: p.grad for name, p in task.model.named_parameters()}


def interrupt(chosen, step):
    def stopping(task, rows, batch=AdaptTask.batch):
        if rows.start >= step * chosen.batch_size:
            raise KeyboardInterrupt
        return batch(task, rows)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(AdaptTask, "batch", stopping)
        train(chosen)


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_accumulation_equals_a_big_batch(recipe):
    whole, parts = (first_update(recipe(batch_size=5, accumulation=n, precision="fp32")) for n in (1, 3))
    assert parts[0] == pytest.approx(whole[0], rel=1e-5)
    torch.testing.assert_close(parts[1], whole[1], atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"precision": "bf16", "checkpoint_activations": True},
        pytest.param({"precision": "auto"}, marks=cuda),
        pytest.param({"precision": "auto", "compile": True}, marks=[cuda, pytest.mark.slow]),
        pytest.param({"precision": "fp16"}, marks=cuda),
    ],
)
def test_mixed_precision_is_close_to_float32(recipe, changes):
    exact, _ = first_update(recipe(model={"frames": 2}, precision="fp32"))
    AcceleratorState._reset_state(True)
    mixed, _ = first_update(recipe(model={"frames": 2}, **changes))
    assert exact["loss"] != mixed["loss"] == pytest.approx(exact["loss"], rel=0.02)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU adds up in no fixed order")
def test_neither_an_interruption_nor_a_full_disk_changes_the_result(recipe, monkeypatch, capsys):
    expected = train(recipe("steady", model=RANDOM, **SETTINGS)).read_bytes()
    chosen = recipe(model=RANDOM, **SETTINGS)
    interrupt(chosen, 1)
    before = saved(chosen.output)

    def failing(room):
        def write_bytes(path, content, write=Path.write_bytes):
            write(path, content[:room])
            if len(content) > room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        return write_bytes

    for name, room in ("model", 100), ("state", 2 * len(expected)):
        with monkeypatch.context() as patch, pytest.raises(DrivecapError, match=f"{name}.*No space left"):
            patch.setattr(Path, "write_bytes", failing(room))
            train(chosen)
        after = saved(chosen.output)
        assert after.keys() == before.keys() and after[f"{name}.safetensors"] == before[f"{name}.safetensors"]
        open_checkpoint(chosen.output).load()

    (chosen.output / ".drivecap-0123.part").touch()
    assert train(chosen).read_bytes() == expected
    assert "resuming after step 1 of 3" in capsys.readouterr().out
    assert saved(chosen.output).keys() - {".lock"} == {"model.safetensors", "training.json"}


def test_the_best_weights_are_kept_and_not_the_last(recipe, monkeypatch):
    losses, weights = iter([2.0, 1.0, 3.0]), []

    def validate(trainer):
        weights.append(trainer._task.model.project.bias.detach().cpu().clone())
        return {"loss": next(losses)}

    monkeypatch.setattr(Trainer, "validate", validate)
    kept = open_checkpoint(train(recipe(model=RANDOM, **SETTINGS))).load().project.bias
    assert [kept.equal(each) for each in weights] == [False, True, False]


def test_only_the_same_run_is_resumed(recipe):
    chosen = recipe(model=RANDOM, **SETTINGS)
    interrupt(chosen, 1)
    record, state = chosen.output / "training.json", chosen.output / "state.safetensors"
    before = saved(chosen.output)

    def refused(cause, attempt=chosen):
        with pytest.raises(DrivecapError, match=cause):
            train(attempt)

    refused(r"model\.frames was 2 and is now 4", recipe(model=RANDOM | {"frames": 4}, **SETTINGS))
    with FileLock(chosen.output / ".lock"):
        refused("another run")
    assert saved(chosen.output) == before
    state.write_bytes(before[state.name][:-9])
    refused("cannot resume from")
    for change, cause in ({"format_version": 2}, "newer"), ({"finished": True}, "has finished"):
        record.write_text(json.dumps(json.loads(before[record.name]) | change))
        refused(cause)
    record.unlink()
    refused(r"model\.safetensors exists")
    assert saved(chosen.output)["model.safetensors"] == before["model.safetensors"]


def test_divergence_stops_the_run(recipe):
    with pytest.raises(DrivecapError, match="diverged at step 2"):
        train(recipe(model=RANDOM, learning_rate=1e30, precision="fp32"))
