"""Captions inputs on a Ray cluster.

Workers only read. Their captions come back to the one process that commits them, so an input that is done
twice, after a worker died, is still stored once.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, redirect_stdout
from itertools import islice
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from drivecap_ros.archive.options import Options
from drivecap_ros.archive.pipeline import InputError, Work, caption_inputs, replayed
from drivecap_ros.archive.ray_connection import connected
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption

if TYPE_CHECKING:
    from drivecap_ros.captioning.captioner import Captioner

_log = logging.getLogger(__name__)

_RETRIES = 3
_loaded: dict[str, Captioner] = {}  # in a worker, which Ray keeps from one input to the next


class _Answer(NamedTuple):
    duration: float
    captions: list[Caption]
    fault: str | None
    warnings: list[str]


def caption_on_ray(
    paths: Iterable[Path], options: Options, address: str, workers: int | None = None
) -> Generator[Work, None, None]:
    """Inputs come as they finish. Every machine must see them, and the model, at the same paths."""
    if not (paths := list(paths)):
        return
    with connected(address, workers) as ray:
        resources = ray.cluster_resources()
        on_cpu = options.model.get("backend") == "openvino" or options.model.get("precision") == "int8"
        gpus = 0 if on_cpu else int(resources.get("GPU", 0))
        # With a GPU, Ray would by default start a new process, and load the model, for each input.
        task = ray.remote(num_cpus=1, num_gpus=min(gpus, 1), max_calls=0, max_retries=_RETRIES)(_caption)
        at_once = workers or gpus or max(1, int(resources.get("CPU", 1)))
        waiting = iter(paths)
        running: dict[Any, Path] = {}
        while True:
            for path in islice(waiting, at_once - len(running)):
                running[task.remote(path.absolute(), options.absolute, options.settings)] = path
            if not running:
                return
            with redirect_stdout(sys.stderr):  # Ray's news of a lost worker must not end up among captions
                (done,), _ = ray.wait(list(running))
            path = running.pop(done)
            answer = _answer(ray, done, path)
            for warning in answer.warnings:
                _log.warning("%s", warning)
            yield Work(path, answer.duration, replayed(answer.captions, answer.fault))


def _answer(ray: Any, done: Any, path: Path) -> _Answer:
    try:
        return ray.get(done)
    except ray.exceptions.RayTaskError as error:  # not the input's fault, so every other would fail too
        raise DrivecapError(f"on a Ray worker: {error.cause}") from error
    except ray.exceptions.RayError as error:
        return _Answer(0, [], f"{path}: its worker was lost every time ({type(error).__name__})", [])


def _caption(path: Path, options: Options, settings: str) -> _Answer:
    """Runs in a worker, on one core."""

    def load() -> Captioner:
        if settings not in _loaded:
            _loaded[settings] = options.captioner(threads=1)
            if options.settings != settings:
                del _loaded[settings]
                raise DrivecapError("its model, or its release of drivecap, is not the same as here")
        return _loaded[settings]

    with ExitStack() as stack:
        logger, log = logging.getLogger("drivecap_ros"), BufferingHandler(capacity=10_000)
        log.setLevel(logging.WARNING)
        logger.addHandler(log)
        stack.callback(logger.removeHandler, log)
        work = next(stack.enter_context(closing(caption_inputs([path], options, load=load))))
        try:
            captions, fault = list(work.captions), None
        except InputError as error:
            captions, fault = [], str(error)
    return _Answer(work.duration, captions, fault, [record.getMessage() for record in log.buffer])
