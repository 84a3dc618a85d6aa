"""Window in, caption out, with the adapt model. It says what its weights say: nothing is barred."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.captioning.support import action_named
from drivecap_ros.drive.buffer import STALE_SECONDS, centre_square
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Control, Window, WindowSpec
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import CLIP_SIDE
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.runtime.runtime import Runtime

WINDOW_SECONDS = 5.0
_SHORTEST, _LONGEST = 0.5, 60.0


def clip_spec(frames: int, seconds: float | None) -> WindowSpec:
    seconds = WINDOW_SECONDS if seconds is None else seconds
    if not _SHORTEST <= seconds <= _LONGEST:
        raise DrivecapError(f"the window must last from {_SHORTEST:g} to {_LONGEST:g} s, not {seconds:g}")
    # The model reads no motion, but a caption carries the latest measured speed.
    return WindowSpec(tuple(np.linspace(-seconds, 0, frames).tolist()), CLIP_SIDE, STALE_SECONDS, clip=True)


class AdaptCaptioner:
    def __init__(self, checkpoint: AdaptCheckpoint, runtime: Runtime) -> None:
        self._narrator = ClipNarrator(checkpoint, runtime)

    def reset(self) -> None:
        """Every window stands alone."""

    def caption(self, window: Window) -> Caption:
        clip = np.stack([centre_square(frame.image, CLIP_SIDE) for frame in window.frames])
        tokens = self._narrator.encode(clip[None])
        (told,) = self._narrator.tell(tokens)
        signals = {name: values[0] for name, values in self._narrator.signals(tokens).items()}
        return Caption(
            window.t,
            action_named(normalise(told.narration)),
            told.narration,
            told.reasoning,
            told.confidence,
            evidence=(),
            control=control_from(signals, [frame.t - window.t for frame in window.frames]),
            speed=None if window.motion is None else float(window.motion.speed[-1]),
        )

    def summarise(self, windows: Iterable[Window]) -> Caption:
        (whole,) = windows
        return self.caption(whole)


def control_from(signals: Mapping[str, np.ndarray], offsets: Sequence[float]) -> Control | None:
    """The authors' `course` is the turn since the frame before, in compass degrees: clockwise."""
    speed = signals["speed"].tolist() if "speed" in signals else []
    heading_change = []
    if "course" in signals:
        clockwise = np.radians(np.cumsum(signals["course"], dtype=np.float64))
        heading_change = (clockwise[-1] - clockwise).tolist()
    return Control(tuple(offsets), tuple(speed), tuple(heading_change)) if speed or heading_change else None
