"""Window in, caption out, with either model."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from pathlib import Path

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
        return adapt_captioner.clip_spec(checkpoint.config.frames, seconds)
    if seconds is not None:
        raise DrivecapError("only an adapt model has a window length to choose")
    return grounded_captioner.SPEC


def load_model(
    checkpoint: Checkpoint | AdaptCheckpoint, runtime: Runtime, detector: str | None = None
) -> GroundedCaptioner | AdaptCaptioner:
    if isinstance(checkpoint, AdaptCheckpoint):
        return AdaptCaptioner(checkpoint, runtime)
    return GroundedCaptioner(checkpoint, runtime, detector)


class Captioner:
    """Captions one drive's windows in order. `detector` is for grounded, and `window_seconds` for adapt."""

    def __init__(
        self,
        model: str | Path = "grounded",
        *,
        backend: str = "auto",
        precision: str = "auto",
        detector: str | None = None,
        window_seconds: float | None = None,
    ) -> None:
        checkpoint = open_checkpoint(model)
        self.spec = _spec(checkpoint, window_seconds)
        self.runtime = Runtime(backend, precision)
        self._model = load_model(checkpoint, self.runtime, detector)
        _log.info("running on %s", self.runtime)

    def reset(self) -> None:
        """Forget earlier windows. That also happens when time jumps."""
        self._model.reset()

    def caption(self, window: Window) -> Caption:
        return self._model.caption(window)

    def summarise(self, windows: Iterable[Window]) -> Caption:
        """One caption for all of `windows`. If `spec.clip`, that is one window, which spans the input."""
        return self._model.summarise(windows)
