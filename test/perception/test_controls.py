"""Lights and signs are drawn, and read by the shipped classifier."""

import cv2
import numpy as np
import pytest

from drivecap_ros.drive.types import Action, Box, Kind, Trend
from drivecap_ros.perception.controls import Lights, StopSigns
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.ego import Ego
from drivecap_ros.perception.lights import CLASSES, LightReader
from drivecap_ros.runtime.runtime import Runtime

RED, YELLOW, GREEN = Kind.RED_LIGHT, Kind.YELLOW_LIGHT, Kind.GREEN_LIGHT
LAMPS = {RED: (255, 50, 50), YELLOW: (255, 200, 30), GREEN: (40, 255, 190)}
STOPPED, SLOWING = Ego(Action.STOPPED, 0, True, 0, 9 / 16), Ego(Action.SLOWING, 5, True, 0, 9 / 16)
LEAVING = Ego(Action.ACCELERATING, 2, True, 0, 9 / 16)


@pytest.fixture(scope="module")
def reader():
    return LightReader(Runtime())


def box_at(x, y, half_width, half_height):
    return Box(
        (x - half_width) / 1280, (y - half_height) / 720, (x + half_width) / 1280, (y + half_height) / 720
    )


def street(*lights):
    """Each light is (colour, x, y, pixels between its lamps)."""
    image, found = np.full((720, 1280, 3), (150, 180, 220), np.uint8), []
    for colour, x, y, pitch in lights:
        cv2.rectangle(
            image,
            (x - pitch * 6 // 10, y - pitch * 3 // 2),
            (x + pitch * 6 // 10, y + pitch * 3 // 2),
            (30,) * 3,
            -1,
        )
        for row, (kind, lit) in enumerate(LAMPS.items(), -1):
            cv2.circle(image, (x, y + row * pitch), pitch * 4 // 10, lit if kind is colour else (50,) * 3, -1)
        half = max(1.5 * pitch, 14)  # the detector's boxes have a least size
        found.append(Detection(Thing.LIGHT, 0.95, box_at(x, y, half / 2, half)))
    return cv2.GaussianBlur(image, (3, 3), 0), found


@pytest.mark.parametrize(
    ("lights", "expected"),
    [
        pytest.param([(RED, 640, 200, 14)], RED, id="red"),
        pytest.param([(YELLOW, 640, 200, 14)], YELLOW, id="yellow"),
        pytest.param([(None, 640, 200, 14)], None, id="unlit"),
        pytest.param([(GREEN, 700, 150, 16), (RED, 640, 320, 5)], GREEN, id="red at the next junction"),
        pytest.param([(RED, 700, 150, 16), (GREEN, 640, 320, 5)], RED, id="green at the next junction"),
        pytest.param([(RED, 620, 200, 14), (GREEN, 740, 200, 14)], None, id="red beside green"),
        pytest.param([(RED, 640, 520, 14)], None, id="below the horizon"),
        pytest.param([(RED, 1200, 250, 8)], None, id="another road"),
        pytest.param([(RED, 90, 250, 20)], None, id="a signal on the corner"),
        pytest.param([(RED, 640, 320, 4)], None, id="too far to be waiting for"),
    ],
)
def test_the_governing_light(reader, lights, expected):
    seen = Lights(reader).update(0, *street(*lights), STOPPED)
    assert (seen and seen.kind) is expected


def test_a_lamp_on_a_vehicle_is_no_light(reader):
    image, found = street((RED, 640, 340, 14))
    lorry = Detection(Thing.VEHICLE, 0.95, box_at(680, 380, 100, 100))
    assert Lights(reader).update(0, image, [*found, lorry], STOPPED) is None


@pytest.mark.parametrize("rate", [2, 5])
def test_red_ends_the_moment_green_shows(reader, rate):
    lights, times = Lights(reader), np.arange(8 * rate) / rate
    seen = {t: lights.update(t, *street((RED if t < 2 else GREEN, 640, 200, 14)), STOPPED) for t in times}
    assert [t for t in times if seen[t] and seen[t].kind is RED] == [t for t in times if t < 2]
    assert [(seen[t].kind, seen[t].trend) for t in (1, 3, 7)] == [
        (RED, Trend.NONE),
        (GREEN, Trend.CHANGED),
        (GREEN, Trend.NONE),
    ]


class Unsure:
    """A reader that gives every light the same chances of red and yellow."""

    def __init__(self, red, yellow):
        self.chances = [red, yellow, 0, 0, 1 - red - yellow]

    def read(self, image, boxes):
        return np.array([self.chances] * len(boxes)), np.ones(len(boxes))


@pytest.mark.parametrize(
    ("red", "yellow", "expected"), [(0.45, 0.5, RED), (0.1, 0.85, YELLOW), (0.3, 0.3, None)]
)
def test_an_orange_lamp_is_red_unless_it_is_plainly_yellow(red, yellow, expected):
    seen = Lights(Unsure(red, yellow)).update(0, *street((RED, 640, 200, 14)), STOPPED)
    assert (seen and seen.kind) is expected


def test_red_follows_yellow_at_once(reader):
    lights, colours = Lights(reader), [YELLOW, YELLOW, RED]
    assert [
        lights.update(i / 5, *street((c, 640, 200, 14)), SLOWING).kind for i, c in enumerate(colours)
    ] == colours


def test_yellow_is_brief_and_never_follows_red(reader):
    def shown(*colours):
        lights = Lights(reader)
        return [lights.update(t, *street((c, 640, 200, 14)), STOPPED).kind for t, c in enumerate(colours)]

    assert shown(*[YELLOW] * 10) == [YELLOW] * 8 + [RED] * 2
    assert shown(RED, YELLOW, YELLOW) == [RED] * 3


@pytest.mark.parametrize(("speed", "held"), [(5, True), (20, False)])
def test_a_light_is_not_held_once_we_have_passed_it(reader, speed, held):
    lights, ego = Lights(reader), Ego(Action.CRUISING, speed, True, 0, 9 / 16)
    assert lights.update(0, *street((GREEN, 640, 100, 24)), ego).kind is GREEN
    assert bool(lights.update(1, *street(), ego)) is held


def test_a_mirror_does_not_change_a_reading(reader):
    image, _ = sign(True)
    plain = reader.read(image, [box_at(805, 300, 29, 29)])[0]
    assert reader.read(image[:, ::-1].copy(), [box_at(475, 300, 29, 29)])[0] == pytest.approx(plain, abs=1e-4)


def test_a_light_is_read_where_it_was_while_we_stand(reader):
    lights = Lights(reader)
    lights.update(0, *street((RED, 640, 200, 14)), STOPPED)
    for t, colour in enumerate([RED] * 3 + [GREEN] * 3, 1):
        seen = lights.update(t, street((colour, 640, 200, 14))[0], [], STOPPED)
    assert seen.kind is GREEN


def sign(stop):
    image = street()[0]
    if stop:
        corners = [(800 + 30 * np.cos(a), 300 + 30 * np.sin(a)) for a in np.pi / 8 + np.arange(8) * np.pi / 4]
        cv2.fillPoly(image, [np.int32(corners)], (200, 30, 40))
        cv2.putText(image, "STOP", (777, 307), cv2.FONT_HERSHEY_DUPLEX, 0.6, (240,) * 3, 2)
    else:
        cv2.circle(image, (800, 300), 28, (200, 30, 40), -1)
        cv2.rectangle(image, (778, 295), (822, 305), (240,) * 3, -1)
    return image, [Detection(Thing.STOP_SIGN, 0.99, box_at(800, 300, 29, 29))]


def test_a_stop_sign_holds_at_the_line_until_we_drive_on(reader):
    signs, empty = StopSigns(reader), street()
    steps = [
        (sign(True), SLOWING),
        *[(empty, SLOWING)] * 2,
        *[(empty, STOPPED)] * 3,
        (empty, LEAVING),
        (empty, STOPPED),
    ]
    assert [bool(signs.update(t, *view, ego)) for t, (view, ego) in enumerate(steps)] == [True] * 6 + [
        False
    ] * 2


def test_a_no_entry_sign_is_not_a_stop_sign(reader):
    assert StopSigns(reader).update(0, *sign(False), SLOWING) is None


def test_real_lights_are_read_and_green_is_never_red(reader, data):
    for colour in ("red", "yellow", "green"):
        paths = sorted((data / "traffic_lights" / "training" / colour).iterdir())[::3]
        images = [cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB) for path in paths]
        read = [CLASSES[reader.read(image, [Box(0, 0, 1, 1)])[0].argmax()] for image in images]
        assert read.count(Kind(f"{colour}_light")) > 0.8 * len(read)
        assert colour != "green" or RED not in read
