"""Window in, caption out, with the adapt model. It says what its weights say: nothing is barred."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from drivecap_ros.captioning.clip_narrator import ClipNarrator
from drivecap_ros.captioning.support import action_named
from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.pictures import centre_square
from drivecap_ros.drive.types import Caption, Control, Motion, Window, WindowSpec
from drivecap_ros.model.checkpoint import AdaptCheckpoint
from drivecap_ros.model.config import AdaptConfig
from drivecap_ros.model.vocabulary import normalise
from drivecap_ros.runtime.runtime import Runtime

_log = logging.getLogger(__name__)

WINDOW_SECONDS = 5.0
_SHORTEST, _LONGEST = 0.5, 60.0


def clip_spec(config: AdaptConfig, seconds: float | None) -> WindowSpec:
    seconds = WINDOW_SECONDS if seconds is None else seconds
    if not _SHORTEST <= seconds <= _LONGEST:
        raise DrivecapError(f"the window must last from {_SHORTEST:g} to {_LONGEST:g} s, not {seconds:g}")
    # Even if the model reads no motion, a caption carries the latest measured speed.
    motion = STALE_SECONDS + (seconds if config.input_signals else 0)
    return WindowSpec(tuple(np.linspace(-seconds, 0, config.frames).tolist()), config.side, motion, clip=True)


@dataclass(frozen=True)
class CaptionedWindow(Window):
    caption: Caption


class AdaptCaptioner:
    def __init__(self, checkpoint: AdaptCheckpoint, runtime: Runtime, batch: int = 1) -> None:
        self._narrator, self._batch = ClipNarrator(checkpoint, runtime, batch), batch
        self._warned = False

    def reset(self) -> None:
        """Every window stands alone."""

    def prepare(self, windows: Sequence[Window]) -> list[CaptionedWindow]:
        """Up to a batch of windows. Nothing needs history, so this is all of the work."""
        config = self._narrator.config
        if config.input_signals and not self._warned and any(window.motion is None for window in windows):
            self._warned = True
            _log.warning("this model reads measured %s, which is missing", " and ".join(config.input_signals))
        padded = [*windows, *[windows[-1]] * (self._batch - len(windows))]
        measured = [signals_at(np.array([frame.t for frame in w.frames]), w.motion) for w in padded]
        clips = [[centre_square(frame.image, config.side) for frame in w.frames] for w in padded]
        tokens = self._narrator.encode(np.array(clips))
        texts, signals = self._narrator.tell(tokens, np.stack(measured)), self._narrator.signals(tokens)
        ready = []
        for row, (window, told) in enumerate(zip(windows, texts, strict=False)):
            offsets = [frame.t - window.t for frame in window.frames]
            caption = Caption(
                window.t,
                action_named(normalise(told.narration)),
                told.narration,
                told.reasoning,
                told.confidence,
                evidence=(),
                control=control_from({name: values[row] for name, values in signals.items()}, offsets),
                speed=None if window.motion is None else float(window.motion.speed[-1]),
            )
            ready.append(CaptionedWindow(window.t, window.frames, window.motion, caption))
        return ready

    def caption(self, window: Window) -> Caption:
        return (window if isinstance(window, CaptionedWindow) else self.prepare([window])[0]).caption

    def summarise(self, windows: Iterable[Window]) -> Caption:
        (whole,) = windows
        return self.caption(whole)


def signals_at(times: np.ndarray, motion: Motion | None) -> np.ndarray:
    """(T, 2): course and speed as the authors give them, and NaN where there is no recent reading."""
    signals = np.full((len(times), 2), np.nan, np.float32)
    if motion is not None:
        if motion.heading is not None:
            clockwise = -np.degrees(np.interp(times, motion.t, motion.heading))
            signals[:, 0] = np.diff(clockwise, prepend=clockwise[0])
        signals[:, 1] = np.interp(times, motion.t, motion.speed)
        signals[(times < motion.t[0] - STALE_SECONDS) | (times > motion.t[-1] + STALE_SECONDS)] = np.nan
    return signals


def control_from(signals: Mapping[str, np.ndarray], offsets: Sequence[float]) -> Control | None:
    """The authors' `course` is the turn since the frame before, in compass degrees: clockwise."""
    speed = signals["speed"].tolist() if "speed" in signals else []
    heading_change = []
    if "course" in signals:
        clockwise = np.radians(np.cumsum(signals["course"], dtype=np.float64))
        heading_change = (clockwise[-1] - clockwise).tolist()
    return Control(tuple(offsets), tuple(speed), tuple(heading_change)) if speed or heading_change else None
