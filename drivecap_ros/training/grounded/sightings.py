"""What perception sees in a converted drive, and how the car moves. It is found once and kept on disk."""

from __future__ import annotations

import hashlib
import logging
import math
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from drivecap_ros.captioning.grounded_captioner import JUMP_SECONDS, SPEC, situation_in
from drivecap_ros.captioning.support import Situation
from drivecap_ros.drive.buffer import STALE_SECONDS, MotionBuffer
from drivecap_ros.drive.types import Action, Evidence, Kind, Motion, MotionSample, Series, Trend
from drivecap_ros.model.features import FORECAST_OFFSETS, MOTION_SECONDS
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.perception.scene import DEFAULT_DETECTOR, Perception, Scene
from drivecap_ros.runtime.runtime import Runtime
from drivecap_ros.sources.windows import windows
from drivecap_ros.training.dataset import Drive
from drivecap_ros.training.grounded.made_up_motion import Moment
from drivecap_ros.training.sampling import MotionLog

_log = logging.getLogger(__name__)

_VERSION = 3  # part of every file's name: raise it when the layout or perception changes
_ACTIONS, _KINDS, _TRENDS = list(Action), list(Kind), list(Trend)
_SCENE = np.dtype([("t", "f8"), ("apparent", "u1"), ("score", "f4", len(Kind)), ("trend", "u1", len(Kind))])


@dataclass(frozen=True)
class Sightings:
    """A few kilobytes a minute, so a whole data set stays in memory. Boxes are not kept."""

    scenes: np.ndarray
    """One for each window, in rising time. A kind that was not seen has the score 0."""
    samples: Series
    """(n, 4): time, speed, yaw rate and heading, with NaN for what was not measured."""

    def within(self, span: tuple[float, float]) -> NDArray[np.intp]:
        """The windows that end in a span."""
        return np.arange(*self.scenes["t"].searchsorted(span, "right"))

    def observed(self, index: int) -> tuple[float, Motion | None, Situation]:
        """A window's time, motion and situation, as the captioner has them."""
        t, apparent, scores, trends = self.scenes[index].tolist()
        evidence = tuple(
            Evidence(kind, float(score), trend=_TRENDS[trend])
            for kind, score, trend in zip(_KINDS, scores, trends, strict=True)
            if score
        )
        motion = self.motion(t - MOTION_SECONDS, t)
        return t, motion, situation_in(Scene(evidence, _ACTIONS[apparent]), motion)

    def motion(self, start: float, end: float) -> Motion | None:
        buffer = MotionBuffer(end - start)
        for sample in self._around(start, end):
            buffer.add(sample)
        return buffer.until(end)

    def moment(self, t: float, motion: Motion) -> Moment:
        """With what really came next."""
        samples = self._around(t, t + FORECAST_OFFSETS[-1])
        log, ahead = MotionLog(samples), t + np.array(FORECAST_OFFSETS)
        ahead[ahead > self.samples[-1, 0]] = np.inf  # holding the last reading would teach a steady future
        turned = log.heading(ahead) - log.heading(np.array([t]))
        return Moment(t, motion, FORECAST_OFFSETS, log.speed(ahead), turned)

    def _around(self, start: float, end: float) -> list[MotionSample]:
        first, last = self.samples[:, 0].searchsorted([start - STALE_SECONDS, end + STALE_SECONDS])
        return [MotionSample(*row) for row in self.samples[first:last].tolist()]


class Observer:
    """Runs perception over drives, `rate` times a second. The detector loads only if it is needed."""

    def __init__(
        self, cache: Path, runtime: Runtime | None = None, detector: str | None = None, rate: float = 2.0
    ) -> None:
        self._cache, self._runtime, self._rate = cache, runtime, rate
        self._detector = detector or DEFAULT_DETECTOR
        local = [(file.name, file.stat().st_mtime_ns) for file in sorted(Path(self._detector).glob("*"))]
        self._identity = _VERSION, _ACTIONS, _KINDS, _TRENDS, str(runtime), self._detector, local, rate

    def __call__(self, drive: Drive) -> Sightings:
        digest = hashlib.sha256(ascii((self._identity, drive.origin)).encode()).hexdigest()[:16]
        path = self._cache / f"{drive.bag.name[:40]}-{digest}.npz"
        if sightings := _read(path):
            return sightings
        with ExitStack() as stack:
            try:
                self._cache.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(path.with_suffix(".lock")))
            except OSError as error:
                _log.warning("cannot cache sightings in %s: %s", self._cache, error.strerror)
                return self._observed(drive)
            if not (sightings := _read(path)):  # another process may have written it while we waited
                sightings = self._observed(drive)
                with staged(path) as temporary, temporary.open("wb") as file:
                    np.savez(file, scenes=sightings.scenes, samples=sightings.samples)
        return sightings

    @cached_property
    def _perception(self) -> Perception:
        return Perception(self._runtime or Runtime(), self._detector)

    def _observed(self, drive: Drive) -> Sightings:
        rows, last = [], -math.inf
        with drive.opened() as recording:
            samples = [
                (s.t, s.speed, s.yaw_rate, s.heading) for s in recording if isinstance(s, MotionSample)
            ]
            for window in windows(recording, SPEC, self._rate):
                if window.t - last > JUMP_SECONDS:
                    self._perception.reset()
                scene, last = self._perception.observe(window), window.t
                scores, trends = np.zeros((2, len(Kind)))
                for seen in scene.evidence:
                    place = _KINDS.index(seen.kind)
                    scores[place], trends[place] = seen.score, _TRENDS.index(seen.trend)
                rows.append((window.t, _ACTIONS.index(scene.apparent), scores, trends))
        return Sightings(np.array(rows, _SCENE), np.array(samples, np.float64).reshape(-1, 4))


def _read(path: Path) -> Sightings | None:
    """None if the file is missing or damaged."""
    with suppress(OSError, EOFError, KeyError, ValueError, BadZipFile), np.load(path) as arrays:
        return Sightings(arrays["scenes"], arrays["samples"])
    return None
