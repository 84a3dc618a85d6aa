"""What a window shows: evidence that bears on our driving, and how we seem to move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from drivecap_ros.drive.kinematics import TURN_RATE
from drivecap_ros.drive.types import Action, Evidence, Image, Kind, Window
from drivecap_ros.perception.controls import Lights, StopSigns
from drivecap_ros.perception.detector import DEFAULT_DETECTOR, Detection, Detector, Thing
from drivecap_ros.perception.ego import Ego, EgoEstimator
from drivecap_ros.perception.following import View
from drivecap_ros.perception.latch import Latch
from drivecap_ros.perception.lights import LightReader
from drivecap_ros.perception.lookout import Lookout, Outlook
from drivecap_ros.perception.road_users import RoadUsers, is_own_car
from drivecap_ros.runtime.runtime import Runtime

FRAME_OFFSETS = (-0.2, 0.0)
"""The earlier frame is for optical flow."""
LONG_SIDE = 1280
"""The detector needs less, but colour is read from lamps a few pixels wide."""
_CLEAR_SCORE = 0.8  # an absence has no detector score


@dataclass(frozen=True)
class Scene:
    evidence: tuple[Evidence, ...]
    """At most one of each kind."""
    apparent: Action
    """From the video; UNKNOWN when the window has motion or the video does not tell."""
    doubt: float = 0.0
    """In `apparent`, from 0 to 1."""


@dataclass(frozen=True)
class DetectedWindow(Window):
    found: list[Detection]
    """In its newest frame."""


class Perception:
    """Observes one drive's windows in order of time."""

    def __init__(self, runtime: Runtime, detector: str = DEFAULT_DETECTOR, batch: int = 1) -> None:
        self._detector = Detector(runtime, detector, batch)
        self._reader = LightReader(runtime)
        self.reset()

    def reset(self) -> None:
        self._ego, self._road_users = EgoEstimator(), RoadUsers()
        self._lights, self._stop_signs = Lights(self._reader), StopSigns(self._reader)
        self._clear, self._lookout = Latch(), Lookout()
        self._action, self._outlook = Action.UNKNOWN, Outlook()

    def detect(self, windows: Sequence[Window]) -> list[DetectedWindow]:
        """Runs the detector ahead on up to a batch of windows, in case `observe` wants a look at them."""
        newest = [window.frames[-1].image for window in windows]
        found = self._detector.detect_all(list(map(_exposed, newest)))
        return [DetectedWindow(w.t, w.frames, w.motion, each) for w, each in zip(windows, found, strict=True)]

    def observe(self, window: Window) -> Scene:
        t, image = window.t, _exposed(window.frames[-1].image)
        usable, coloured = _is_usable(window.frames[-1].image), _has_colour(image)
        view = View(t, image)
        found = self._lookout.carry(view, self._outlook) if usable else []
        if found is None:
            found = self._look(window, view)
        movers = [d.box for d in found if d.score > 0.7 and d.thing not in (Thing.LIGHT, Thing.STOP_SIGN)]
        ego = self._ego.update(window, movers)
        # News should rest on fresh boxes.
        if (usable and self._lookout.may_look(t)) and (
            ego.action is not self._action or (coloured and self._lights.look_different(image, found, ego))
        ):
            found = self._look(window, view)
        users = self._road_users.update(t, found, ego)
        light = self._lights.update(t, image, found if coloured else [], ego)
        sign = self._stop_signs.update(t, image if coloured else None, found, ego)
        blocked = self._road_users.blocked or (light is not None and light.kind is not Kind.GREEN_LIGHT)
        # In a turn our path leaves the view, so it cannot be seen to be clear.
        turning = ego.action in (Action.TURN_LEFT, Action.TURN_RIGHT) or abs(ego.yaw_rate) > TURN_RATE[0]
        blocked = blocked or turning
        if blocked:
            self._clear.drop()
        clear = self._clear.update(
            t, Evidence(Kind.CLEAR_ROAD, _CLEAR_SCORE) if usable and not blocked else None
        )
        evidence = tuple(seen for seen in (light, sign, *users, clear) if seen)
        settled, boxes = self._is_settled(found, evidence, ego), [seen.box for seen in evidence if seen.box]
        self._action, self._outlook = ego.action, Outlook(settled, ego.action is Action.STOPPED, boxes)
        return Scene(evidence, Action.UNKNOWN if ego.measured else ego.action, ego.doubt)

    def _look(self, window: Window, view: View) -> list[Detection]:
        found = window.found if isinstance(window, DetectedWindow) else self._detector.detect(view.image)
        found = [each for each in found if not is_own_car(each)]
        self._lookout.saw(view, found)
        return found

    def _is_settled(self, found: Sequence[Detection], evidence: Sequence[Evidence], ego: Ego) -> bool:
        """Whether the next window can be expected to say the same."""
        kinds, things = {seen.kind for seen in evidence}, {each.thing for each in found}
        halting = ego.action in (Action.SLOWING, Action.STOPPED)
        unexplained = halting and kinds <= {Kind.GREEN_LIGHT, Kind.CLEAR_ROAD}
        # A distant light or sign is found only now and then, so it needs every chance. Yellow soon changes.
        light = Thing.LIGHT in things and kinds.isdisjoint({Kind.RED_LIGHT, Kind.GREEN_LIGHT})
        sign = Thing.STOP_SIGN in things and Kind.STOP_SIGN not in kinds
        parts = self._road_users, self._lights, self._stop_signs, self._clear
        return all(part.settled for part in parts) and not (unexplained or light or sign or ego.doubt)


def _exposed(image: Image) -> Image:
    """An underexposed image, brightened. A night with any lamp in it is left as it is."""
    gain = min(255 / max(int(image.max()), 1), 4.0)
    return np.asarray(cv2.convertScaleAbs(image, alpha=gain), np.uint8) if gain > 1.25 else image


def _sample(image: Image) -> np.ndarray:
    step = max(1, max(image.shape) // 120)
    return image[::step, ::step].astype(np.int16)


def _is_usable(image: Image) -> bool:
    """Whether the way ahead shows anything: seeing nothing in a black or blank image is no clear road."""
    height, width = image.shape[:2]
    if min(height, width) < 64:
        return False
    low, high = np.percentile(
        _sample(image[height // 4 : -height // 4, width // 4 : -width // 4])[..., 1], [1, 99]
    )
    return bool(high - low > 25)


def _has_colour(image: Image) -> bool:
    """Compression leaves a faint tint on grey video. One lit lamp in a grey street is colour enough."""
    red, green, blue = _sample(image).transpose(2, 0, 1)
    return bool(max(np.ptp(red - green), np.ptp(blue - green)) > 12)
