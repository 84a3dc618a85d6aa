"""Draws lights, signs and their look-alikes, for what the real crops lack: night, other housings, negatives.

Pictures are float RGB in 0..1. Each function paints on a square canvas, around its middle.
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

SIDE = 64
MIDDLE = SIDE / 2
RED, YELLOW, GREEN = range(3)
_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32)
_WHITE = np.array([0.9, 0.9, 0.9])


def _fill(canvas: np.ndarray, points: np.ndarray, colour: np.ndarray) -> None:
    cv2.fillPoly(canvas, [np.round(np.asarray(points) * 8).astype(np.int32)], colour.tolist(), shift=3)


def _rectangle(
    canvas: np.ndarray, x: float, y: float, width: float, height: float, colour: np.ndarray
) -> None:
    _fill(canvas, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2] + [x, y], colour)


def _polygon(
    sides: int, radius: float, x: float = MIDDLE, y: float = MIDDLE, turn: float = 0.5
) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(sides) + turn) / sides
    return radius * np.stack([np.sin(angles), np.cos(angles)], 1) + [x, y]


def _glow(canvas: np.ndarray, x: float, y: float, radius: float, colour: np.ndarray, bloom: float) -> None:
    """A lamp. Channels above 1 clip, which is why a bright red lamp looks orange or white in its middle."""
    distance = np.hypot(_X - x, _Y - y) / radius
    disc = (3.5 - 3 * distance).clip(0, 1)[..., None]
    halo = (bloom * np.exp(-distance / (0.6 + bloom)))[..., None]
    canvas += disc * (colour - canvas * 0.8) + halo * colour / colour.max()


def _lamp_colour(random: Generator, lamp: int, unmistakable: bool) -> np.ndarray:
    """Red may look as orange as yellow does, unless nothing else would tell them apart."""
    between = random.uniform
    if lamp == RED:
        colour = [1, between(0.02, 0.14 if unmistakable or between() < 0.4 else 0.34), between(0.02, 0.2)]
    elif lamp == YELLOW:
        colour = [1, between(0.42, 0.95), between(0, 0.25)]
    else:
        colour = [between(0, 0.35), 1, between(0.45, 1) if between() < 0.75 else between(0, 0.4)]
    return np.array(colour) * np.exp(between(-0.4, 1))


def traffic_light(random: Generator, canvas: np.ndarray, lamp: int | None, ambient: float) -> None:
    """A housing of two to four lamps with `lamp` lit; with None, an unlit one or its back."""
    between = random.uniform
    count = random.choice([2, 3, 4], p=[0.12, 0.8, 0.08])
    pitch = 40 / count if count > 2 else between(14, 20)
    paint = np.full(3, between(0.02, 0.3) if between() < 0.85 else between(0.3, 0.7))
    if between() < 0.3:
        paint = np.array([1, between(0.55, 0.85), between(0.05, 0.45)]) * between(0.35, 0.95)
    paint = (paint + random.normal(0, 0.02, 3)) * ambient
    horizontal = between() < 0.12
    if horizontal:
        canvas[:] = canvas.transpose(1, 0, 2).copy()
    pole = np.full(3, between(0.05, 0.7) * ambient)
    if between() < 0.5:
        _rectangle(canvas, MIDDLE, SIDE * random.integers(2), between(2, 6), SIDE, pole)
    if between() < 0.4:
        _rectangle(canvas, SIDE * random.integers(2), between(15, 50), SIDE, between(2, 5), pole)
    width, height = pitch * between(0.95, 1.4), pitch * count + between(0, 3)
    if between() < 0.3:  # a backboard, often with a light border
        border = [_WHITE * ambient, np.array([0.9, 0.8, 0.1]) * ambient, paint][random.integers(3)]
        _rectangle(canvas, MIDDLE, MIDDLE, width + 10, height + 10, border)
        _rectangle(canvas, MIDDLE, MIDDLE, width + 6, height + 6, np.full(3, between(0.02, 0.15) * ambient))
    _rectangle(canvas, MIDDLE, MIDDLE, width, height, paint)
    rows = MIDDLE + pitch * (np.arange(count) - (count - 1) / 2)
    radius, x = pitch * between(0.3, 0.47), MIDDLE + random.normal(0, 0.7)
    if lamp is not None or between() < 0.6:
        glass, tint = between(0.02, 0.3), between(0, 0.15) * random.integers(2)
        for y, hue in zip(rows, np.array([[1, 0, 0], [1, 0.8, 0], [0, 1, 0.5], [0, 1, 0.5]]), strict=False):
            _fill(canvas, _polygon(16, radius, x, y), (glass + tint * hue) * ambient)
    if lamp is not None:
        colour = _lamp_colour(random, lamp, unmistakable=horizontal or ambient < 0.3)
        bloom = between(0, 0.5) ** 2 * 2 if ambient > 0.3 else between(0.1, 1)
        _glow(canvas, x, rows[[0, 1, -1][lamp]], radius * between(0.8, 1.15), colour, bloom)
        if lamp == RED and count > 2 and between() < 0.04:  # red with yellow still means stop
            _glow(canvas, x, rows[1], radius, _lamp_colour(random, YELLOW, True), bloom)
    if horizontal:
        canvas[:] = canvas.transpose(1, 0, 2).copy()


def side_on_light(random: Generator, canvas: np.ndarray, ambient: float) -> None:
    """A light for another road: the side of its housing, its visors, and a sliver of the lamp."""
    between = random.uniform
    paint = (np.array([0.8, 0.6, 0.1]) if between() < 0.2 else np.full(3, between(0.03, 0.25))) * ambient
    depth, reach, lamp = between(10, 17), between(4, 9), int(random.integers(3))
    _rectangle(canvas, MIDDLE - 2, MIDDLE, depth, 41, paint)
    front = MIDDLE - 2 + depth / 2
    for row in range(3):
        y = MIDDLE + 13 * (row - 1)
        _fill(canvas, np.array([[front, y - 6], [front + reach, y - 6], [front, y + between(-3, 5)]]), paint)
    sliver = _polygon(12, 1, 0, 0) * [between(0.6, 2.2), between(3.5, 5.5)]
    colour = _lamp_colour(random, lamp, unmistakable=True).clip(0, 1) * between(0.5, 1)
    _fill(canvas, sliver + np.array([front - between(-1, 3.5), MIDDLE + 13 * (lamp - 1)]), colour)


def bare_lamp(random: Generator, canvas: np.ndarray, lamp: int | None) -> None:
    """All that shows of a light at night. With None, a street lamp or a headlamp."""
    between = random.uniform
    if lamp is None:
        sodium, white = [1, between(0.45, 0.8), between(0.1, 0.5)], [between(0.75, 1), between(0.85, 0.95), 1]
        colour = np.array(sodium if between() < 0.6 else white) * between(1, 4)
    else:
        colour = _lamp_colour(random, lamp, unmistakable=True)
    (x, y), radius = random.normal(MIDDLE, 3, 2), between(4, 12)
    _glow(canvas, x, y, radius, colour, between(0.3, 1.3))
    if between() < 0.6:
        _glow(canvas, x, y, radius * between(0.4, 0.8), 0.8 + colour / colour.max(), 0)


def tail_lamps(random: Generator, canvas: np.ndarray, ambient: float) -> None:
    between = random.uniform
    y, width = between(26, 40), between(26, 56)
    paint = (between(0, 0.8) + random.normal(0, 0.12, 3)).clip(0, 1) * ambient
    _rectangle(canvas, MIDDLE, y + 2, width, width * 0.45, paint)
    _rectangle(canvas, MIDDLE, y - width * 0.3, width * 0.75, width * 0.25, paint * between(0.1, 0.8))
    colour, radius, bloom = _lamp_colour(random, RED, True), width * between(0.05, 0.12), between(0, 0.7)
    for side in (-1, 1):
        _glow(canvas, MIDDLE + side * width * 0.38, y, radius, colour, bloom)


def _text(canvas: np.ndarray, text: str, width: float, colour: np.ndarray, thickness: int) -> None:
    mask = np.zeros((60, 200), np.uint8)
    cv2.putText(mask, text, (5, 45), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 255, thickness)
    left, top, columns, rows = cv2.boundingRect(mask)
    mask = cv2.resize(
        mask[top : top + rows, left : left + columns], (round(width), 14), interpolation=cv2.INTER_AREA
    )
    area = canvas[SIDE // 2 - 7 :, round(MIDDLE - width / 2) :][:14, : round(width)]
    area += mask[..., None] / 255 * (colour - area)


def sign(random: Generator, canvas: np.ndarray, stop: bool, ambient: float) -> None:
    """A stop sign, or one of the things that detectors take for it or for a light."""
    between = random.uniform
    lit = max(ambient, between(0.3, 1))  # signs reflect headlamps
    red = np.array([between(0.45, 1), *(between(0, 0.25) + random.uniform(0, 0.08, 2))]) * lit
    white, dark = _WHITE * between(0.7, 1.1) * lit, np.full(3, 0.08)
    _rectangle(canvas, MIDDLE, SIDE, between(2, 4), SIDE, np.full(3, between(0.1, 0.7) * ambient))
    shape = "stop" if stop else random.choice(["no entry", "ring", "triangle", "cross", "back", "board"])
    if shape == "stop":
        _fill(canvas, _polygon(8, 22), white)
        _fill(canvas, _polygon(8, between(19.5, 22)), red)
        word = random.choice(["STOP", "STOP", "STOP", "ALTO", "PARE", "ARRET"])
        _text(canvas, word, between(28, 36), white, int(random.integers(3, 8)))
    elif shape == "no entry":
        if between() < 0.5:
            _rectangle(canvas, MIDDLE, MIDDLE, 44, 44, white)
        _fill(canvas, _polygon(24, 20), red)
        _rectangle(canvas, MIDDLE, MIDDLE, between(28, 34), between(6, 9), white)
    elif shape in ("ring", "triangle"):
        sides, radius, turn = (24, 20, 0) if shape == "ring" else (3, 26, random.integers(2) / 2)
        _fill(canvas, _polygon(sides, radius, turn=turn), red)
        inner = white if between() < 0.75 else np.array([0.1, 0.2, 0.7]) * lit
        _fill(canvas, _polygon(sides, radius * between(0.55, 0.8), turn=turn), inner)
        if shape == "ring":
            _text(canvas, str(10 * random.integers(1, 10)), 18, dark, 5)
    elif shape == "cross":
        reach = np.array([between(10, 20), 20])
        for corner in ([1, 1], [1, -1], [-1, 1], [-1, -1]):
            for colour, length in ((red, 1), (white, 0.55)):
                tip = np.round(MIDDLE + reach * corner * length).astype(int).tolist()
                cv2.line(canvas, (SIDE // 2, SIDE // 2), tip, colour.tolist(), 6)
    elif shape == "back":
        _fill(canvas, _polygon(random.choice([4, 8, 24]), 22), np.full(3, between(0.1, 0.7) * ambient))
    else:
        colours = [[0.9, 0.75, 0.1], [0.05, 0.5, 0.3], [0.1, 0.25, 0.7], [0.95, 0.45, 0.1], red, white]
        colour = np.array(colours[random.integers(len(colours))]) * lit
        if between() < 0.35:
            _fill(canvas, _polygon(4, 24, turn=0), colour)
        else:
            _rectangle(canvas, MIDDLE, MIDDLE, *random.permutation([42, between(12, 42)]), colour)
        _text(
            canvas, "".join(random.choice(list("AEHKMX147"), 3)), 20, dark if colour.sum() > 1.3 else white, 4
        )


def clutter(random: Generator, canvas: np.ndarray, ambient: float) -> None:
    """Painted things in the colours of lamps, such as banners, awnings, cones and coats."""
    colours = np.array(
        [[0.8, 0.12, 0.1], [0.9, 0.3, 0.1], [0.9, 0.7, 0.1], [0.1, 0.55, 0.45], _WHITE, [0.1] * 3]
    )
    for index in random.choice(len(colours), random.integers(2, 6), p=[0.3, 0.15, 0.1, 0.1, 0.2, 0.15]):
        angle = random.uniform(0, 180) if random.uniform() < 0.4 else 90 * random.integers(2)
        extent = random.uniform(18, 60), random.uniform(4, 24)
        corners = cv2.boxPoints((random.uniform(10, SIDE - 10, 2).tolist(), extent, float(angle)))
        colour = (colours[index] + random.normal(0, 0.05, 3)) * ambient * random.uniform(0.5, 1.2)
        _fill(canvas, corners[: random.choice([3, 4, 4])], colour)
