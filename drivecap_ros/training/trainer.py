"""The training loop of every model, in one process or in several under torchrun."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import recursively_apply, send_to_device
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from drivecap_ros.drive.ahead import read_ahead
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.training.recipe import Recipe
from drivecap_ros.training.run_folder import Progress, RunFolder
from drivecap_ros.training.task import Task


class Pass(NamedTuple):
    """What goes through the model at once."""

    batch: Any
    counts: Mapping[str, float]
    seed: int


class _Losses(nn.Module):
    """Gradients are shared, and precision lowered, only around a module's `forward`."""

    def __init__(self, task: Task[Any]) -> None:
        super().__init__()
        self.model, self._losses = task.model, task.losses

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return dict(self._losses(batch))


def accelerator_for(recipe: Recipe) -> Accelerator:
    gpu, precision = torch.cuda.is_available(), recipe.precision
    if precision == "auto":
        precision = "fp32" if not gpu else "bf16" if torch.cuda.is_bf16_supported(False) else "fp16"
    if precision == "fp16" and not gpu:
        raise DrivecapError("precision: fp16 needs a GPU")
    return Accelerator(cpu=not gpu, mixed_precision=precision.replace("fp32", "no"))


class Trainer:
    """Updates and validates a task's model. It writes nothing."""

    def __init__(self, recipe: Recipe, task: Task[Any], accelerator: Accelerator) -> None:
        self._recipe, self._task, self._accelerator = recipe, task, accelerator
        self._parts = accelerator.num_processes * recipe.accumulation
        if recipe.batch_size < self._parts:
            raise DrivecapError(
                f"batch_size ({recipe.batch_size}) is less than processes times accumulation ({self._parts})"
            )
        self.steps = recipe.total_steps(task.size)
        task.model.to(accelerator.device)
        optimiser = torch.optim.AdamW(
            task.parameter_groups(),
            recipe.learning_rate,
            recipe.betas,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self._full_rates = [group["lr"] for group in optimiser.param_groups]
        accelerator.ddp_handler = DistributedDataParallelKwargs(
            find_unused_parameters=not task.uses_all_weights, gradient_as_bucket_view=True
        )
        self._shared, self.optimiser = accelerator.prepare(_Losses(task), optimiser)

    def updates(self, first: int) -> Iterator[dict[str, float]]:
        """Each step's mean losses, from step `first`. The next step's data is read meanwhile."""
        steps = range(first, self.steps)
        for step, passes in zip(steps, read_ahead(map(self._passes, steps), 1), strict=True):
            try:
                figures = self._update(step, passes)
            except torch.OutOfMemoryError as error:
                raise DrivecapError("the GPU is out of memory; raise accumulation") from error
            yield figures

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """The mean of each loss on held-out data, and as `loss` their weighted sum."""
        task, accelerator = self._task, self._accelerator
        task.model.eval()
        sums, counts = [], []
        batches = task.validation(accelerator.process_index, accelerator.num_processes)
        for batch in read_ahead(iter(batches), 1):
            counts.append(task.counts(batch))
            with accelerator.autocast():
                sums.append(task.losses(send_to_device(batch, accelerator.device)))
        if not any((terms := self._totals(counts)).values()):
            raise DrivecapError("there is nothing to validate on")
        return self._means(sums, terms)

    def _passes(self, step: int) -> list[Pass]:
        recipe, passes = self._recipe, []
        first = self._accelerator.process_index * recipe.accumulation
        for part in range(step * self._parts + first, step * self._parts + first + recipe.accumulation):
            rows = range(*(edge * recipe.batch_size // self._parts for edge in (part, part + 1)))
            batch = self._task.batch(rows)
            if self._accelerator.device.type == "cuda":
                with torch.cuda.device(self._accelerator.device):  # a new thread starts on the first GPU
                    batch = recursively_apply(Tensor.pin_memory, batch)
            seed = int(np.random.SeedSequence([recipe.seed, rows.start]).generate_state(1)[0])
            passes.append(Pass(batch, self._task.counts(batch), seed))
        return passes

    def _update(self, step: int, passes: Sequence[Pass]) -> dict[str, float]:
        task, accelerator, rate = self._task, self._accelerator, self._recipe.rate(step, self.steps)
        for group, full in zip(self.optimiser.param_groups, self._full_rates, strict=True):
            group["lr"] = full * rate
        task.model.train()
        self.optimiser.zero_grad()
        counts, sums = self._totals(each.counts for each in passes), []
        for each in passes:
            torch.manual_seed(each.seed)  # so that dropout has no state to save
            with nullcontext() if each is passes[-1] else accelerator.no_sync(self._shared):
                losses = self._shared(send_to_device(each.batch, accelerator.device, non_blocking=True))
                loss = sum(task.weights[name] * (losses[name] / (counts[name] or 1)) for name in losses)
                accelerator.backward(loss * accelerator.num_processes)  # their gradients are averaged
            sums.append({name: value.detach() for name, value in losses.items()})
        norm = float(accelerator.clip_grad_norm_(task.model.parameters(), self._recipe.max_gradient_norm))
        # With float16, an overflow is routine: the scaler skips the update.
        if not math.isfinite(norm) and accelerator.scaler is None:
            raise DrivecapError(f"training diverged at step {step + 1}; lower learning_rate")
        self.optimiser.step()
        learning_rate = self._recipe.learning_rate * rate
        return self._means(sums, counts) | {"gradient_norm": norm, "learning_rate": learning_rate}

    def _totals(self, parts: Iterable[Mapping[str, Any]]) -> dict[str, float]:
        """For each loss, the sum over these parts and those of all other processes."""
        names = list(self._task.weights)
        own = np.reshape([[float(part.get(name, 0)) for name in names] for part in parts], (-1, len(names)))
        total = self._accelerator.reduce(torch.tensor(own.sum(0), device=self._accelerator.device), "sum")
        return dict(zip(names, total.tolist(), strict=True))

    def _means(self, sums: Iterable[Mapping[str, Tensor]], counts: Mapping[str, float]) -> dict[str, float]:
        means = {name: total / counts[name] for name, total in self._totals(sums).items() if counts[name]}
        return means | {"loss": sum(self._task.weights[name] * mean for name, mean in means.items())}


def train(recipe: Recipe) -> Path:
    """Train or resume, and give the path of the weights that did best on held-out data."""
    folder = RunFolder(recipe)
    accelerator = accelerator_for(recipe)
    torch.manual_seed(recipe.seed)
    task = recipe.task()
    trainer = Trainer(recipe, task, accelerator)
    with ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(folder.claimed())
        progress = folder.restore(task.model, trainer.optimiser, task.size)
        if len(accelerator.gather(torch.tensor([progress.step], device=accelerator.device)).unique()) > 1:
            raise DrivecapError(f"{recipe.output}: to resume, every machine must see the same folder")
        if accelerator.scaler and progress.scaler:
            accelerator.scaler.load_state_dict(progress.scaler)
        board = None
        if accelerator.is_main_process:
            board = SummaryWriter(recipe.output / "tensorboard", purge_step=progress.step + 1)
            stack.enter_context(board)
            if progress.step:
                print(f"resuming after step {progress.step} of {trainer.steps}", flush=True)

        every = recipe.validate_every or math.ceil(task.size / recipe.batch_size)
        updates, saved_at = trainer.updates(progress.step), time.monotonic()
        hidden = None if board else True
        for figures in tqdm(updates, "training", trainer.steps, initial=progress.step, disable=hidden):
            progress.step += 1
            held_out = (
                trainer.validate() if progress.step % every == 0 or progress.step == trainer.steps else {}
            )
            if not board:
                continue
            for split, values in (("training", figures), ("validation", held_out)):
                for name, value in values.items():
                    board.add_scalar(f"{split}/{name}", value, progress.step)
            if held_out:
                _keep_if_best(held_out, progress, folder, task)
            due = held_out or time.monotonic() - saved_at >= 60 * recipe.save_minutes
            if due and progress.step < trainer.steps:
                progress.scaler = accelerator.scaler.state_dict() if accelerator.scaler else {}
                board.flush()
                folder.save_state(task.model, trainer.optimiser, progress)
                saved_at = time.monotonic()
        if board and progress.best == math.inf:
            raise DrivecapError("training diverged and nothing was saved; lower learning_rate")
    if board:
        print(f"wrote {folder.model}")
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return folder.model


def _keep_if_best(
    losses: Mapping[str, float], progress: Progress, folder: RunFolder, task: Task[Any]
) -> None:
    """The weights are saved before the state, so a run that is killed between the two saves them again."""
    if improved := losses["loss"] < progress.best:
        folder.save_model(task.save)
        progress.best = losses["loss"]
    report = "  ".join(f"{name} {losses[name]:.4f}" for name in task.weights if name in losses)
    with tqdm.external_write_mode():
        print(f"step {progress.step}: validation loss  {report}{'  saved' * improved}", flush=True)
