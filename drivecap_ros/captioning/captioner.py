"""Window in, caption out, with either model."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from drivecap_ros.captioning import adapt_captioner, grounded_captioner
from drivecap_ros.captioning.adapt_captioner import AdaptCaptioner
from drivecap_ros.captioning.grounded_captioner import GroundedCaptioner
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Window, WindowSpec
from drivecap_ros.model import published, word_pieces
from drivecap_ros.model.checkpoint import (
    AdaptCheckpoint,
    Checkpoint,
    fingerprint,
    from_header,
    is_ours,
    locate,
    read_header,
)
from drivecap_ros.runtime.cache import cached
from drivecap_ros.runtime.runtime import Runtime

_log = logging.getLogger(__name__)

_Other = TypeVar("_Other")
_BATCHES = {"cpu": 1, "cuda": 4}  # one window fills a processor, so a batch there only costs memory
_MOST_BATCH = 64


def open_checkpoint(model: str | Path) -> Checkpoint | AdaptCheckpoint:
    """Any checkpoint, without its weights. Only torch can read the authors', so what it finds is cached."""
    path = locate(model)
    if is_ours(path):
        return read_header(path)

    def header() -> bytes:
        config = published.read_config(path)
        return AdaptCheckpoint(path, config, word_pieces.WordPieces.beside(path)).header().encode()

    near = (*published.option_files(path), path.with_name(word_pieces.FILE_NAME))
    identity = fingerprint(path, *(file for file in near if file.is_file()))
    return from_header(path, str(cached("adapt-header", identity, header), "utf-8"))


def window_spec(model: str | Path = "grounded", window_seconds: float | None = None) -> WindowSpec:
    """What `model` needs in a window, found without loading its weights."""
    return _spec(open_checkpoint(model), window_seconds)


def _spec(checkpoint: Checkpoint | AdaptCheckpoint, seconds: float | None) -> WindowSpec:
    if isinstance(checkpoint, AdaptCheckpoint):
        return adapt_captioner.clip_spec(checkpoint.config, seconds)
    if seconds is not None:
        raise DrivecapError("only an adapt model has a window length to choose")
    return grounded_captioner.SPEC


def load_model(
    checkpoint: Checkpoint | AdaptCheckpoint, runtime: Runtime, detector: str | None = None, batch: int = 1
) -> GroundedCaptioner | AdaptCaptioner:
    if isinstance(checkpoint, AdaptCheckpoint):
        return AdaptCaptioner(checkpoint, runtime, batch)
    return GroundedCaptioner(checkpoint, runtime, detector, batch)


class Captioner:
    """Captions one drive's windows in order. `detector` is for grounded, and `window_seconds` for adapt.

    `batch` is how many windows `prepared` runs at once; None chooses by device. `threads` limits OpenVINO.
    """

    def __init__(
        self,
        model: str | Path = "grounded",
        *,
        backend: str = "auto",
        precision: str = "auto",
        detector: str | None = None,
        window_seconds: float | None = None,
        batch: int | None = 1,
        threads: int | None = None,
    ) -> None:
        if batch is not None and not 1 <= batch <= _MOST_BATCH:
            raise DrivecapError(f"a batch must have 1 to {_MOST_BATCH} windows, not {batch}")
        checkpoint = open_checkpoint(model)
        self.spec = _spec(checkpoint, window_seconds)
        self.runtime = Runtime(backend, precision, threads)
        self.batch = batch or _BATCHES[self.runtime.device]
        self._model = load_model(checkpoint, self.runtime, detector, self.batch)
        _log.info("running on %s", self.runtime)

    def reset(self) -> None:
        """Forget earlier windows. That also happens when time jumps."""
        self._model.reset()

    def prepared(self, items: Iterable[Window | _Other]) -> Iterator[Window | _Other]:
        """The same items, with the work that needs no history done on the windows, a batch at a time.

        The windows may be of several drives. A short batch is padded, so no result depends on the grouping.
        """
        held: list[Window | _Other] = []
        windows: list[Window] = []

        def released() -> Iterator[Window | _Other]:
            ready = iter(self._model.prepare(windows) if windows else ())
            yield from (next(ready) if isinstance(item, Window) else item for item in held)
            del held[:], windows[:]

        for item in items:
            held.append(item)
            if isinstance(item, Window):
                windows.append(item)
            if len(windows) in (0, self.batch):
                yield from released()
        yield from released()

    def caption(self, window: Window) -> Caption:
        return self._model.caption(window)

    def summarise(self, windows: Iterable[Window]) -> Caption:
        """One caption for all of `windows`. If `spec.clip`, that is one window, which spans the input."""
        return self._model.summarise(windows)
