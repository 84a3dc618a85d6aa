"""Real and drawn lights on real backgrounds, as a poor camera and a loose box show them."""

from __future__ import annotations

from pathlib import Path

import av
import cv2
import drawing
import numpy as np
from drawing import MIDDLE, SIDE
from numpy.random import Generator

from drivecap_ros.drive.types import Box, Image, Kind
from drivecap_ros.perception.boxes import inside, shared_area
from drivecap_ros.perception.detector import Detector, Thing
from drivecap_ros.perception.lights import CLASSES, CONTEXT, CROP
from drivecap_ros.runtime.runtime import Runtime

STOP, OTHER = CLASSES.index(Kind.STOP_SIGN), CLASSES.index(None)


def read_image(path: Path) -> Image:
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def real_lights(folder: Path) -> list[list[Image]]:
    """Red, yellow and green crops."""
    return [[read_image(p) for p in sorted((folder / name).iterdir())] for name in ("red", "yellow", "green")]


def backgrounds(data: Path, random: Generator) -> list[Image]:
    """Patches without a traffic light, half of them around the most colourful spots, such as tail lamps."""
    streets = [read_image(path) for path in sorted((data / "bddx" / "frames").glob("*.*g"))]
    frames = [(image, 500) for image in streets]
    for path in sorted((data / "activitynet").glob("*.mp4")):
        with av.open(str(path)) as video:
            frames += [
                (f.to_ndarray(format="rgb24"), 60) for i, f in enumerate(video.decode(video=0)) if i % 30 == 0
            ]
    detector, patches = Detector(Runtime("torch")), []
    for image, count in frames:
        found = detector.detect(image)
        vehicles = [d.box for d in found if d.thing is Thing.VEHICLE and d.score > 0.8]
        lights = [d.box for d in found if d.thing is Thing.LIGHT and d.score > 0.7]
        lights = [box for box in lights if not any(inside(box, vehicle) > 0.8 for vehicle in vehicles)]
        height, width = image.shape[:2]
        vivid = np.ptp(image, axis=2).ravel().astype(float) ** 3 + 1
        spots = [*random.choice(vivid.size, count // 2, p=vivid / vivid.sum())]
        for spot in [*spots, *random.integers(vivid.size, size=count // 2)]:
            (y, x), side = divmod(int(spot), width), round(np.exp(random.uniform(2.8, 4.8)))
            box = Box(
                *((np.array([x, y, x, y]) + np.array([-1, -1, 1, 1]) * side / 2) / ([width, height] * 2))
            )
            if not any(shared_area(box, light) for light in lights):
                patches.append(cv2.resize(cv2.getRectSubPix(image, (side, side), (x, y)), (SIDE, SIDE)))
    return patches


def example(random: Generator, lights: list[list[Image]], patches: list[Image]) -> tuple[Image, int, float]:
    """A crop, its index in CLASSES, and the logarithm of how much longer the box is than the thing."""
    label = int(random.choice(len(CLASSES), p=[0.21, 0.12, 0.17, 0.04, 0.46]))
    while True:
        tiny = random.uniform() < 0.2  # the detector's boxes never get as small as a distant light
        looseness = random.uniform(0.4, 1.1) if tiny else random.uniform(-0.3, 0.5)
        image = _photographed(random, _scene(random, label, lights, patches), np.exp(looseness))
        if label == OTHER or _shows_colour(image, label):
            return image, label, looseness


def _shows_colour(image: Image, label: int) -> bool:
    """A lamp that augmentation has wiped out would teach the network to guess."""
    red, green, blue = image.astype(float).transpose(2, 0, 1)
    colour = green - red if label == drawing.GREEN else red - (green + blue) / 2
    return bool(colour[3:-3, 3:-3].max() - min(np.median(colour), 10) > 22)


def _scene(random: Generator, label: int, lights: list[list[Image]], patches: list[Image]) -> np.ndarray:
    between = random.uniform
    canvas = patches[random.integers(len(patches))].astype(np.float32) / 255
    choice = between()
    if label == OTHER and choice < 0.2:
        return canvas
    night = between() < (0.08 if label == drawing.YELLOW else 0.25)
    ambient = between(0.03, 0.25) if night else between(0.6, 1.1)
    canvas = _scenery(random, canvas, ambient)
    if label == STOP:
        drawing.sign(random, canvas, True, ambient)
    elif label == OTHER:
        canvas = _look_alike(random, canvas, ambient, lights)
    elif choice < (0.25 if label == drawing.YELLOW else 0.45):
        _paste(random, canvas, _recoloured(random, lights[label][random.integers(len(lights[label]))], label))
    elif night and label != drawing.YELLOW and choice < 0.7:  # a bare yellow lamp is a street lamp
        drawing.bare_lamp(random, canvas, label)
    else:
        drawing.traffic_light(random, canvas, label, ambient)
    return canvas


def _look_alike(
    random: Generator, canvas: np.ndarray, ambient: float, lights: list[list[Image]]
) -> np.ndarray:
    choice = random.uniform()
    if choice < 0.26:
        drawing.sign(random, canvas, False, ambient)
        if random.uniform() < 0.5:  # the detector often boxes only a corner of a sign
            canvas = np.roll(canvas, random.integers(-22, 23, 2), (0, 1))
    elif choice < 0.46:
        drawing.clutter(random, canvas, ambient)
    elif choice < 0.53:
        drawing.tail_lamps(random, canvas, ambient)
    elif choice < 0.62:
        canvas *= random.uniform(0.1, 0.5)
        drawing.bare_lamp(random, canvas, None)
    elif choice < 0.67:
        _paste(random, canvas, _unlit(random, lights))
    elif choice < 0.81:
        drawing.side_on_light(random, canvas, ambient)
    elif choice < 0.94:
        drawing.traffic_light(random, canvas, None, ambient)
    return canvas


def _scenery(random: Generator, patch: np.ndarray, ambient: float) -> np.ndarray:
    """The patch as it is, or its pattern in the colours of sky, leaves or walls."""
    if random.uniform() < 0.35:
        return patch * ambient
    palette = np.array(
        [
            [0.5, 0.8, 1],
            [0.95, 0.95, 0.95],
            [0.2, 0.3, 0.12],
            [0.05, 0.08, 0.05],
            [0.55, 0.28, 0.18],
            [0.55, 0.45, 0.4],
        ]
    )
    first, second = palette[random.integers(len(palette), size=2)] + random.normal(0, 0.06, (2, 3))
    grey = patch.mean(2, keepdims=True)
    blend = (0.5 + (grey - grey.mean()) / (grey.std() + 0.02) * random.uniform(0, 0.6)).clip(0, 1)
    return ((first + blend * (second - first)).clip(0, 1) * ambient).astype(np.float32)


def _recoloured(random: Generator, light: Image, label: int) -> np.ndarray:
    picture = light.astype(np.float32) / 255
    if label == drawing.RED and random.uniform() < 0.4:  # many cameras show red lamps as orange
        redness = (picture[..., 0] - picture[..., 1]).clip(0)
        picture += redness[..., None] * np.array([0, random.uniform(0.1, 0.55), -random.uniform(0, 0.5)])
    return picture.clip(0, 1) ** random.uniform(0.8, 2.2)


def _unlit(random: Generator, lights: list[list[Image]]) -> np.ndarray:
    """A real housing with no lamp: the dark end of a red light, and its mirror image."""
    light = lights[drawing.RED][random.integers(len(lights[drawing.RED]))]
    dark = light[round(0.58 * len(light)) :].astype(np.float32) / 255
    return np.vstack([dark[::-1], dark]) ** random.uniform(0.8, 2.2)


def _paste(random: Generator, canvas: np.ndarray, light: np.ndarray) -> None:
    height = 48
    width = int(np.clip(height * light.shape[1] / light.shape[0], 14, 40))
    light = cv2.resize(light.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    whole = cv2.copyMakeBorder(light, top, top, left, SIDE - width - left, cv2.BORDER_REPLICATE)
    mask = np.zeros((SIDE, SIDE), np.float32)
    mask[top : top + height, left : left + width] = 1
    canvas += np.maximum(cv2.blur(mask, (5, 5)), random.choice([0, 0, 0.8]))[..., None] * (whole - canvas)


def _photographed(random: Generator, canvas: np.ndarray, looseness: float) -> Image:
    """Through a box that is loose or off, at a distance, with haze, a colour cast, noise and compression."""
    between = random.uniform
    pixels = round(np.exp(between(np.log(12 * max(1, looseness)), np.log(56))))
    scale = SIDE / (40 * CONTEXT * looseness)
    warp = cv2.getRotationMatrix2D((MIDDLE, MIDDLE), random.normal(0, 4), scale)
    warp[:, 2] += random.normal(0, 4, 2)
    # Mirrored edges would show a second lamp.
    picture = cv2.warpAffine(canvas.clip(0, 1), warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    picture = cv2.GaussianBlur(picture, (0, 0), between(0.3, 1.5), sigmaY=between(0.3, 1.5))
    picture = cv2.resize(picture, (pixels, pixels), interpolation=cv2.INTER_AREA)
    grey = picture.mean(2, keepdims=True)
    picture = (grey + (picture - grey) * between(0.55, 1.25)) * between(0.65, 1.3) * random.normal(1, 0.04, 3)
    if between() < 0.3:
        picture += between(0.1, 0.65) * (between(0.4, 0.9) + random.normal(0, 0.03, 3) - picture)
    picture += random.normal(0, between(0, 0.02), picture.shape)
    image = (255 * picture.clip(0, 1)).astype(np.uint8)[:, :: random.choice([1, -1]), ::-1]
    _, packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(between(55, 98))])
    return cv2.resize(cv2.imdecode(packed, cv2.IMREAD_COLOR)[..., ::-1], (CROP, CROP))
