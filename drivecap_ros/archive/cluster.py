"""Captions inputs on a Ray cluster.

Workers only read. Their captions come back to the one process that commits them, so an input that is done
twice, after a worker died, is still stored once.
"""

from __future__ import annotations

import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from itertools import islice
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from unittest import mock
from urllib.parse import urlsplit

from drivecap_ros.archive.options import Options
from drivecap_ros.archive.pipeline import InputError, Work, caption_inputs, replayed
from drivecap_ros.drive.errors import DrivecapError, first_line
from drivecap_ros.drive.types import Caption

if TYPE_CHECKING:
    from drivecap_ros.captioning.captioner import Captioner

_log = logging.getLogger(__name__)

_RETRIES = 3
_CONNECT_SECONDS = 10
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


@contextmanager
def connected(address: str, workers: int | None = None) -> Iterator[Any]:
    """The `ray` module, connected to a cluster. `local` starts one that nothing else can reach."""
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == "local":
        environment |= {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, keeps Ray on loopback on Linux too
            "RAY_AUTH_MODE": "token",  # or any user of this machine could run code as us
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, environment))
        import ray

        settings: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address == "local":
            if not ray.util.get_node_ip_address().startswith(("127.", "::1")):
                raise DrivecapError("Ray was imported before, and would listen on the network")
            # Even with the dashboard and the statistics off, this process asks clouds' metadata services
            # where it runs. Ray has no setting to leave it out.
            stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
            settings |= {"num_cpus": workers, "include_dashboard": False, "object_store_memory": 256 << 20}
        stack.callback(ray.shutdown)
        on_termination = signal.getsignal(signal.SIGTERM)
        try:
            if address not in ("auto", "local"):  # Ray would go on trying for minutes
                place = urlsplit(f"//{address.removeprefix('ray://')}")
                if not (place.hostname and place.port):
                    raise ValueError("give auto, local or HOST:PORT")
                socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
            ray.init(address, **settings)
        except Exception as error:  # it raises all kinds, down to a bare Exception
            raise DrivecapError(f"cannot use the Ray cluster '{address}': {first_line(error)}") from error
        signal.signal(signal.SIGTERM, on_termination)  # Ray's handler would exit with another status
        yield ray
