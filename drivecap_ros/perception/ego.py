"""How we move and where that takes us in the image, from signals if there are any and else from the video."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from drivecap_ros.drive import kinematics
from drivecap_ros.drive.types import Action, Box, Window
from drivecap_ros.perception.boxes import centre, size
from drivecap_ros.perception.flow import Flow, Texture

FOCAL = 0.65
"""The assumed focal length over the long side (75 degrees). It scales distances ahead, not sideways."""
_TOWN_SPEED = 9.0  # assumed when the video shows only that we move
_SCENERY = 30.0  # metres to the typical corner that flow follows
_TURN_RATE = 0.13, 0.07  # rad/s, to enter a turn and to stay in it
_CORNER_RATE = 0.2  # a slower pan is no turn until it has gone on for more than a swerve
_STRAIGHT = 0.025  # rad/s
_FORWARD = Action.MOVING, Action.TURN_LEFT, Action.TURN_RIGHT
_SWITCH_SECONDS = 0.35
_BLIND_SECONDS = 2.0
_LASTING_SECONDS = 1.5


@dataclass(frozen=True)
class Ego:
    """Our motion and our camera at one moment."""

    action: Action
    speed: float
    """Measured, or assumed from `action`."""
    measured: bool
    yaw_rate: float
    aspect: float
    """Height over width."""
    ahead: float = 0.5
    horizon: float = 0.5
    """With `ahead`, the vanishing point of a straight road, as fractions of the image."""
    horizon_doubt: float = 0.1
    slower: float = 0.0
    """How far below an assumed `speed` we may be, going by how fast the scenery spreads."""
    doubt: float = 0.0
    """In an `action` from the video: 1 if the newest look gave another one, or none."""

    @property
    def focal(self) -> float:
        """In image widths."""
        return FOCAL * max(1.0, self.aspect)

    def extent(self, box: Box) -> tuple[float, float]:
        """Width and height, both in image widths."""
        width, height = size(box)
        return width, height * self.aspect

    def place(self, box: Box, scale: float) -> tuple[float, float]:
        """Metres ahead, and to the right of straight ahead, of a thing at `scale` image widths a metre."""
        return self.focal / scale, (centre(box)[0] - self.ahead) / scale

    def path(self, distance: float) -> float:
        """Metres to the right of straight ahead that we will be after `distance`."""
        curvature = -self.yaw_rate / max(self.speed, 2.0)
        # A bend is trusted for the next two seconds; after that the road may as well run straight.
        bent = min(distance, max(2 * self.speed, 8.0))
        return curvature * bent * (distance - bent / 2)


class EgoEstimator:
    def __init__(self) -> None:
        self._textures: deque[Texture] = deque()
        self._lasting: np.ndarray | None = None  # a running mean of the textures
        self._foci: deque[tuple[float, float]] = deque(maxlen=150)
        self._action = self._proposed = Action.UNKNOWN
        self._proposed_at = self._confirmed_at = self._looked_at = -np.inf
        self._pan = self._growth = self._swept = 0.0

    def update(self, window: Window, movers: Sequence[Box]) -> Ego:
        """`movers` are boxes whose motion says nothing about ours."""
        height, width = window.frames[-1].image.shape[:2]
        aspect = height / width
        flow, verdict, slower, doubt = None, Action.UNKNOWN, 0.0, 0.0
        if window.motion is not None:
            state = kinematics.states(window.motion)[-1]
            action, speed, yaw_rate = state.action, abs(state.speed), kinematics.steering(window.motion)
            # With signals, flow only finds the vanishing point, which needs few looks once it is known.
            due = len(self._foci) < 10 or window.t - self._looked_at > 2.0
            if due and speed > 1 and abs(yaw_rate) < _STRAIGHT:
                flow, verdict = self._look(window, movers)
        else:
            flow, verdict = self._look(window, movers)
            if flow is not None and verdict is not Action.UNKNOWN:
                self._pan = 0.0 if verdict is Action.STOPPED else flow.pan()
                self._growth = max(0.0, flow.growth())
            yaw_rate = self._pan / (FOCAL * max(1.0, aspect))
            seen = self._with_turn(window.t, verdict, yaw_rate)
            action = self._steady(window.t, seen)
            speed = 0.0 if action is Action.STOPPED else _TOWN_SPEED / (1 + 4 * abs(yaw_rate))
            slower, doubt = max(0.0, speed - _SCENERY * self._growth), float(seen is not action)
        if flow is not None and verdict is Action.MOVING and abs(yaw_rate) < _STRAIGHT:
            focus = flow.focus()
            if focus is not None and abs(focus[0] - 0.5) < 0.2 and abs(focus[1] / aspect - 0.5) < 0.3:
                self._foci.append((float(focus[0]), float(focus[1] / aspect)))
        # The middle of the image counts as one measurement, so that a single bad one cannot decide.
        ahead, horizon = (median(axis) for axis in zip((0.5, 0.5), *self._foci, strict=True))
        measured, slack = window.motion is not None, 0.1 if len(self._foci) < 3 else 0.01
        return Ego(action, speed, measured, yaw_rate, aspect, ahead, horizon, slack, slower, doubt)

    def _look(self, window: Window, movers: Sequence[Box]) -> tuple[Flow | None, Action]:
        first, last = window.frames[0], window.frames[-1]
        now, earlier, self._looked_at = Texture.of(last), self._textures, window.t
        while earlier and (earlier[0].t < now.t - 1.1 or earlier[0].pixels.shape != now.pixels.shape):
            earlier.popleft()
        self._lasting = self._lasting if earlier else None
        flow, verdict = None, Action.UNKNOWN
        if first.t < last.t and first.image.shape == last.image.shape:
            before = next((texture for texture in earlier if texture.t == first.t), None) or Texture.of(first)
            flow = Flow.between(before, now, movers)
            verdict = flow.verdict()
        # Creeping, or a repeated frame, looks like standing still until one looks further back.
        older = [texture for texture in earlier if texture.t < now.t - 0.35]
        if verdict is Action.STOPPED and older and window.motion is None:
            longer = Flow.between(older[-1], now, movers)
            if longer.verdict() is not Action.UNKNOWN or np.array_equal(before.pixels, now.pixels):
                flow, verdict = longer, longer.verdict()
        if verdict is Action.STOPPED and self._lasting is not None and window.motion is None:
            # Drops and dirt on the glass never move, and can hold every corner. What lies behind them shows
            # once everything lasting is taken away.
            behind = Flow.between(before.without(self._lasting), now.without(self._lasting), movers)
            if behind.spreads(on_both_sides=True):
                flow, verdict = behind, Action.MOVING
        fresh = 1 - math.exp((earlier[-1].t - now.t) / _LASTING_SECONDS) if earlier else 1.0
        lasting = now.pixels if self._lasting is None else self._lasting
        self._lasting = cv2.addWeighted(lasting, 1 - fresh, now.pixels, fresh, 0)
        earlier.append(now)
        return flow, verdict

    def _with_turn(self, t: float, verdict: Action, yaw_rate: float) -> Action:
        # In a sharp turn, scenery that swings towards the middle shrinks as it does in reverse.
        if verdict is Action.REVERSING and abs(yaw_rate) > _TURN_RATE[1] and self._action in _FORWARD:
            verdict = Action.MOVING
        if abs(yaw_rate) < _TURN_RATE[1] or yaw_rate * self._swept < 0:
            self._swept = 0.0
        self._swept += yaw_rate * min(t - self._confirmed_at, 0.5)
        turn = Action.TURN_LEFT if yaw_rate > 0 else Action.TURN_RIGHT
        held = self._action is turn
        swerve = not held and abs(yaw_rate) < _CORNER_RATE and abs(self._swept) < kinematics.SWERVE
        return (
            turn if verdict is Action.MOVING and abs(yaw_rate) > _TURN_RATE[held] and not swerve else verdict
        )

    def _steady(self, t: float, seen: Action) -> Action:
        """A new action has to last, and the old one outlives a wiper or a flash but not a long blindness."""
        if t - self._confirmed_at > _BLIND_SECONDS:
            self._action = Action.UNKNOWN
        if seen is Action.UNKNOWN:
            return self._action
        if seen is not self._proposed:
            self._proposed, self._proposed_at = seen, t
        if self._action is Action.UNKNOWN or t - self._proposed_at >= _SWITCH_SECONDS:
            self._action = seen
        self._confirmed_at = t
        return self._action
