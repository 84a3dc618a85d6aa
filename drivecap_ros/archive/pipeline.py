"""Captions many inputs in one process. Their windows form one stream, which is decoded ahead of the model."""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from drivecap_ros.api import captions_of, windows_of
from drivecap_ros.archive.options import Options
from drivecap_ros.drive.ahead import read_ahead
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Window

if TYPE_CHECKING:
    from drivecap_ros.captioning.captioner import Captioner

_log = logging.getLogger(__name__)

Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]
"""Given an input's name and length, gives a function to call with the seconds done."""


class InputError(DrivecapError):
    """A fault of one input, which leaves the others to be done."""


class Work(NamedTuple):
    path: Path
    duration: float
    captions: Iterator[Caption]
    """Raises InputError if the input is bad. It must be read to its end before the next input is taken."""


class _Opened(NamedTuple):
    path: Path
    duration: float


class _Closed(NamedTuple):
    path: Path
    fault: str | None


_Item = _Opened | Window | _Closed


def no_progress(name: str, seconds: float) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda t: None)


def replayed(captions: Iterable[Caption], fault: str | None) -> Iterator[Caption]:
    if fault is not None:
        raise InputError(fault)
    yield from captions


def caption_inputs(
    paths: Iterable[Path],
    options: Options,
    progress: Progress = no_progress,
    load: Callable[[], Captioner] | None = None,
) -> Generator[Work, None, None]:
    """The model is loaded when the first input has opened, so a wrong name is reported at once."""
    load = cache(load or options.captioner)
    with ExitStack() as stack:
        source = stack.enter_context(closing(_read(paths, options, load)))
        while isinstance(first := next(source, None), _Closed):
            yield Work(first.path, 0.0, replayed([], first.fault))
        if first is None:
            return
        captioner = load()
        items = captioner.prepared(stack.enter_context(closing(read_ahead(source, captioner.batch + 2))))
        for item in chain([first], items):
            if isinstance(item, _Closed):
                yield Work(item.path, 0.0, replayed([], item.fault))
                continue
            assert isinstance(item, _Opened)
            with progress(item.path.name, item.duration) as advance:
                yield Work(*item, captions_of(_until_closed(items), captioner, options.whole, advance))


def _read(
    paths: Iterable[Path], options: Options, load: Callable[[], Captioner]
) -> Generator[_Item, None, None]:
    for path in paths:
        fault = None
        try:
            with options.open(path) as recording:
                yield _Opened(path, recording.duration)
                yield from windows_of(recording, load().spec, options.rate, options.whole)
        except Exception as error:  # decoders fail on damaged files in ways that no one has listed
            _log.debug("%s failed", path, exc_info=True)
            fault = str(error) if isinstance(error, DrivecapError | OSError) else repr(error)
            fault = fault if str(path) in fault else f"{path}: {fault}"
        yield _Closed(path, fault)


def _until_closed(items: Iterator[_Item]) -> Iterator[Window]:
    while isinstance(item := next(items), Window):
        yield item
    assert isinstance(item, _Closed)
    if item.fault is not None:
        raise InputError(item.fault)
