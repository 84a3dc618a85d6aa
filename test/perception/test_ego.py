"""Motion is made by warping one textured picture."""

import cv2
import numpy as np
import pytest

from drivecap_ros.drive.types import Action, Frame, Window
from drivecap_ros.perception.calibration import calibration_images
from drivecap_ros.perception.ego import EgoEstimator

SCENERY, TRAFFIC = calibration_images(960, 540)[2:4]


def view(zoom=0.0, right=0.0, down=0.0, focus=(480, 270)):
    warp = cv2.getRotationMatrix2D(focus, 0, np.exp(zoom))
    warp[:, 2] += right, down
    return cv2.warpAffine(SCENERY, warp, (960, 540), borderMode=cv2.BORDER_REFLECT)


def watch(video, rate=2):
    estimator = EgoEstimator()
    windows = [
        Window(t, (Frame(t - 0.2, video(t - 0.2)), Frame(t, video(t))), None)
        for t in np.arange(3 * rate) / rate
    ]
    return [estimator.update(window, []) for window in windows]


def lorry_passing(t):
    image = view()
    image[180:, :420] = np.roll(TRAFFIC, round(-150 * t), 1)[180:, :420]
    return image


def behind_drops(t):
    image = view(zoom=0.15 * t)
    image[400:], image[:130] = TRAFFIC[400:], TRAFFIC[:130]
    return image


VIDEOS = {
    "still": (lambda t: view(), Action.STOPPED),
    "shaking": (lambda t: view(right=2 * np.sin(23 * t), down=4 * np.sin(31 * t)), Action.STOPPED),
    "exposure": (lambda t: cv2.convertScaleAbs(view(), alpha=0.8 + 0.15 * np.sin(4 * t)), Action.STOPPED),
    "lorry passing": (lorry_passing, Action.STOPPED),
    "forward": (lambda t: view(zoom=0.15 * t), Action.MOVING),
    "dark": (lambda t: view(zoom=0.15 * t) // 8, Action.MOVING),
    "bonnet and drops": (behind_drops, Action.MOVING),
    "back": (lambda t: view(zoom=0.5 - 0.1 * t), Action.REVERSING),
    "left": (lambda t: view(zoom=0.1 * t, right=170 * t), Action.TURN_LEFT),
    "black": (lambda t: view() * 0, Action.UNKNOWN),
}


@pytest.mark.parametrize("name", VIDEOS)
def test_apparent_motion_and_its_mirror_image(name):
    video, action = VIDEOS[name]
    assert {ego.action for ego in watch(video)} == {action}
    mirrored = Action.TURN_RIGHT if action is Action.TURN_LEFT else action
    assert {ego.action for ego in watch(lambda t: video(t)[:, ::-1].copy())} == {mirrored}


def test_a_gentle_pan_is_a_turn_only_once_it_has_gone_on():
    actions = [ego.action for ego in watch(lambda t: view(zoom=0.1 * t, right=115 * t))]
    assert (actions[2], actions[-1]) == (Action.MOVING, Action.TURN_LEFT)


def test_repeated_frames_are_not_a_stop():
    assert {ego.action for ego in watch(lambda t: view(zoom=0.05 * np.floor(t * 2.5 + 0.01)), 5)} == {
        Action.MOVING
    }


def test_a_wiper_changes_nothing_but_a_covered_lens_does():
    assert {ego.action for ego in watch(lambda t: view() * (not 0.9 < t < 1.1), 5)} == {Action.STOPPED}
    assert watch(lambda t: view() * (not t > 0.2))[-1].action is Action.UNKNOWN


@pytest.mark.parametrize(("zoom", "action"), [(0.15, Action.MOVING), (0, Action.STOPPED)])
def test_scenery_is_seen_between_sharp_drops(zoom, action):
    def wet(t):
        image = view(zoom=zoom * t) // 4 + 96
        for x, y in np.random.default_rng(0).integers([960, 540], size=(400, 2)).tolist():
            cv2.circle(image, (x, y), 6, (255,) * 3, -1)
        return image

    assert watch(wet)[-1].action is action


def test_the_vanishing_point_is_learned():
    ego = watch(lambda t: view(zoom=0.12 * t, focus=(518, 324)))[-1]
    assert (ego.ahead, ego.horizon) == pytest.approx((0.54, 0.6), abs=0.01)
