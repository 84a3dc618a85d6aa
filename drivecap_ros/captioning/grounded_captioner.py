"""Window in, caption out, with the grounded model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from drivecap_ros.captioning.confidence import confidence
from drivecap_ros.captioning.decoding import Sentence
from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.captioning.steadiness import SteadyText
from drivecap_ros.captioning.support import Situation, kinds_cited, motion_facts
from drivecap_ros.captioning.whole import tell_whole
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, Control, Motion, Window, WindowSpec
from drivecap_ros.model.checkpoint import Checkpoint
from drivecap_ros.model.features import MOTION_SECONDS, features
from drivecap_ros.perception.scene import DEFAULT_DETECTOR, FRAME_OFFSETS, LONG_SIDE, Perception, Scene
from drivecap_ros.runtime.runtime import Runtime

JUMP_SECONDS = 3.0
SPEC = WindowSpec(tuple(FRAME_OFFSETS), LONG_SIDE, MOTION_SECONDS)


class GroundedCaptioner:
    """It remembers tracks and text, and forgets when time jumps."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, detector: str | None, batch: int) -> None:
        self._perception = Perception(runtime, detector or DEFAULT_DETECTOR, batch)
        self._narrator, self._batch = Narrator(checkpoint, runtime), batch
        self.reset()

    def reset(self) -> None:
        self._perception.reset()
        self._text = SteadyText()
        self._last_t: float | None = None

    def prepare(self, windows: Sequence[Window]) -> Sequence[Window]:
        """Without batches nothing is gained by detecting ahead, and many windows turn out not to need it."""
        return self._perception.detect(windows) if self._batch > 1 else windows

    def caption(self, window: Window) -> Caption:
        situation = self._observe(window)
        encoded = self._narrator.encode(
            features(window.t, window.motion, situation.action, situation.possible_causes)
        )
        self._text.update(
            window.t,
            situation,
            lambda: self._narrator.narrate(encoded, situation),
            lambda narration: self._narrator.explain(encoded, situation, narration),
        )
        sentences = self._text.narration, self._text.reasoning
        return _caption(window.t, window.motion, situation, sentences, encoded.control)

    def summarise(self, windows: Iterable[Window]) -> Caption:
        """One caption for all of `windows`, with the forecast at their end."""
        self.reset()
        situations: list[Situation] = []
        motion: Motion | None = None
        window = None
        for window in windows:
            situations.append(self._observe(window))
            if window.motion is not None:
                motion = kinematics.join(motion, window.motion)
        if window is None:
            raise DrivecapError("there are no frames to caption")
        situation, *sentences = tell_whole(self._narrator, motion, situations)
        control = self._narrator.encode(features(window.t, window.motion, situations[-1].action)).control
        return _caption(window.t, window.motion, situation, sentences, control)

    def _observe(self, window: Window) -> Situation:
        if self._last_t is not None and not 0 <= window.t - self._last_t <= JUMP_SECONDS:
            self.reset()
        self._last_t = window.t
        return situation_in(self._perception.observe(window), window.motion)


def situation_in(scene: Scene, motion: Motion | None) -> Situation:
    if motion is None:
        return Situation(scene.apparent, motion_facts(scene.apparent), scene.evidence, scene.doubt)
    state = kinematics.states(motion)[-1]
    return replace(Situation.of(state), evidence=scene.evidence, doubt=kinematics.doubt(motion, state.action))


def _caption(
    t: float,
    motion: Motion | None,
    situation: Situation,
    sentences: Sequence[Sentence],
    control: Control | None,
) -> Caption:
    narration, reasoning = sentences
    kinds = kinds_cited(reasoning.text)
    cited = tuple(seen for seen in situation.evidence if seen.kind in kinds)
    chance = confidence(situation, motion, cited) if narration.text else 0.0
    speed = None if motion is None else float(motion.speed[-1])
    return Caption(t, situation.action, narration.text, reasoning.text, chance, cited, control, speed)
