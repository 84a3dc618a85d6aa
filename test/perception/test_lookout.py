import cv2
import numpy as np
import pytest

from drivecap_ros.drive.types import Box
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.following import View
from drivecap_ros.perception.lookout import Lookout, Outlook

STREET = cv2.resize(np.random.default_rng(0).integers(256, size=(36, 64, 3), dtype=np.uint8), (640, 360))
CAR = Detection(Thing.VEHICLE, 0.9, Box(0.5, 0.4, 0.6, 0.6))


def moved(right, scale=1.0):
    return cv2.warpAffine(STREET, np.array([[scale, 0, right], [0, scale, 0]], float), (640, 360))


def looks(times, outlook, picture=lambda t: moved(10 * t)):
    lookout, looked = Lookout(), []
    for t in times:
        if lookout.carry(view := View(t, picture(t)), outlook) is None:
            lookout.saw(view, [CAR])
            looked.append(round(t, 3))
    return looked


@pytest.mark.parametrize(
    ("rate", "unsettled", "settled"),
    [
        (1, [0, 1, 2, 3, 4], [0, 1, 2, 3, 4]),
        (2, [0, 0.5, 1, 1.5, 2], [0, 1, 2]),
        (5, [0, 0.2, 0.4, 0.6, 0.8], [0, 0.4, 0.8]),
        (10, [0, 0.2, 0.4], [0, 0.2, 0.4]),
    ],
)
def test_a_settled_scene_does_without_every_other_look(rate, unsettled, settled):
    times = [index / rate for index in range(5)]
    assert (looks(times, Outlook()), looks(times, Outlook(settled=True))) == (unsettled, settled)


def test_standing_in_a_still_scene_needs_few_looks_until_a_small_lamp_lights():
    lit = cv2.circle(STREET.copy(), (300, 50), 2, (255, 0, 0), -1)
    times = [index / 2 for index in range(9)]
    assert looks(times, Outlook(True, True), lambda t: STREET) == [0, 2, 4]
    assert looks(times, Outlook(True, True), lambda t: lit if t > 3.2 else STREET) == [0, 2, 3.5]
    assert looks(times, Outlook(False, True), lambda t: STREET) == [0, 1, 2, 3, 4]


def test_losing_a_cited_box_calls_for_a_look():
    def hidden(t):
        return cv2.rectangle(STREET.copy(), (280, 100), (420, 260), (0, 0, 0), -1) if t else STREET

    assert looks([0, 0.5], Outlook(True), hidden) == [0]
    assert looks([0, 0.5], Outlook(True, cited=[CAR.box]), hidden) == [0, 0.5]


def test_a_box_moves_and_grows_with_what_it_holds():
    before, now = STREET, moved(-25, 1.05)
    (box,) = View(0, before).follow([CAR.box], View(0.5, now))
    assert box == pytest.approx(1.05 * np.array(CAR.box) - [25 / 640, 0] * 2, abs=0.003)
    (mirrored,) = View(0, cv2.flip(before, 1)).follow([Box(0.4, 0.4, 0.5, 0.6)], View(0.5, cv2.flip(now, 1)))
    assert mirrored == pytest.approx((1 - box.right, box.top, 1 - box.left, box.bottom), abs=1e-6)
