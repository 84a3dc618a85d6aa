"""Draws a caption on a frame. Text is rendered once and cached, so a frame costs only a blend."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from drivecap_ros.drive.types import Box, Caption, Image, Kind
from drivecap_ros.outputs.timeline import KMH_PER_MPS, furthest_control

Colour = tuple[int, int, int]

_INK = (14, 17, 22)
_WHITE = (255, 255, 255)
_GREY = (190, 197, 207)
_AMBER = (255, 214, 120)
_BLUE = (120, 200, 255)
_LIGHTS = {
    Kind.RED_LIGHT: (255, 105, 97),
    Kind.STOP_SIGN: (255, 105, 97),
    Kind.YELLOW_LIGHT: (255, 224, 70),
    Kind.GREEN_LIGHT: (90, 225, 130),
}
_CARD_OPACITY = 200
_SPACE = 0.32  # of the font's size. Its own space is as little as 0.18, and words run together
_SMOOTHING = 3  # Pillow draws shapes with hard edges, so they are drawn this much larger and reduced


class _Sprite(NamedTuple):
    colour: Image
    """Already multiplied by its opacity."""
    transparency: Image


class _Readout(NamedTuple):
    kmh: int
    label: str
    colour: Colour


def draw_overlay(image: Image, caption: Caption | None) -> Image:
    """A copy of the image with the sentences, the boxes of their evidence and the speeds."""
    canvas = draw_boxes(image, caption)
    if caption is None:
        return canvas
    height, width = canvas.shape[:2]
    unit = _unit(canvas)
    margin = unit // 2
    card = _card(caption.narration, caption.reasoning, _readouts(caption), width - 2 * margin, unit)
    _paste(canvas, card, margin, height - margin - card.colour.shape[0])
    return canvas


def draw_boxes(image: Image, caption: Caption | None) -> Image:
    """A copy of the image with only the boxes of the evidence."""
    canvas = image.copy()
    for evidence in caption.evidence if caption else ():
        if evidence.box is not None:
            _draw_box(canvas, evidence.box, evidence.kind, _unit(canvas))
    return canvas


def _unit(image: Image) -> int:
    """The pixels that every size is given in."""
    return max(10, round(math.sqrt(image.shape[0] * image.shape[1]) / 40))


def _readouts(caption: Caption) -> tuple[_Readout, ...]:
    readouts = []
    if caption.speed is not None:
        readouts.append(_Readout(round(caption.speed * KMH_PER_MPS), "measured", _WHITE))
    offset, speed, _ = furthest_control(caption) or (0, None, None)
    if speed is not None:
        label = f"predicted, {offset:g} s" if offset > 0 else "estimated"
        readouts.append(_Readout(round(speed * KMH_PER_MPS), label, _BLUE))
    return tuple(readouts)


def _draw_box(canvas: Image, box: Box, kind: Kind, unit: int) -> None:
    height, width = canvas.shape[:2]
    thickness = max(1, round(unit / 10))
    gap = 2 * thickness  # so that the line does not hide a distant light
    left, top = round(box.left * width) - gap, round(box.top * height) - gap
    right, bottom = round(box.right * width) + gap, round(box.bottom * height) + gap
    cv2.rectangle(canvas, (left, top), (right, bottom), _LIGHTS.get(kind, _AMBER), thickness, cv2.LINE_AA)
    label = _label(kind, unit)
    label_height, label_width = label.colour.shape[:2]
    above = top - gap - label_height
    _paste(canvas, label, min(left - thickness, width - label_width), above if above >= 0 else bottom + gap)


def _paste(canvas: Image, sprite: _Sprite, left: int, top: int) -> None:
    left, top = max(0, left), max(0, top)
    region = canvas[top : top + sprite.colour.shape[0], left : left + sprite.colour.shape[1]]
    if region.size:
        visible = np.s_[: region.shape[0], : region.shape[1]]
        behind = cv2.multiply(region, sprite.transparency[visible], scale=1 / 255)
        region[:] = cv2.add(behind, sprite.colour[visible])


@lru_cache(maxsize=32)
def _label(kind: Kind, unit: int) -> _Sprite:
    text, font = str(kind).replace("_", " "), _font(0.75 * unit)
    size = round(_length(text, font) + 0.7 * unit), round(font.size * 1.5)
    plate = _plate(size, unit // 4, (*_LIGHTS.get(kind, _AMBER), 240))
    _write(plate, 0.35 * unit, 1.08 * font.size, text, _INK, font)
    return _sprite(plate)


@lru_cache(maxsize=2)
def _card(narration: str, reasoning: str, readouts: tuple[_Readout, ...], width: int, unit: int) -> _Sprite:
    pad, column, block = 0.8 * unit, max(6.0 * unit, 72), 2.8 * unit
    stacked = width - len(readouts) * column < 18 * unit  # too narrow for speeds beside the text
    room = width - 2 * pad - (0 if stacked else len(readouts) * column)
    lines = [
        (line, font, colour)
        for text, font, colour in (
            (narration[:1].upper() + narration[1:], _font(1.25 * unit), _WHITE),
            (reasoning, _font(1.05 * unit), _AMBER),
        )
        for line in _wrapped(text, font, room)
    ]
    text_height = sum(font.size * 1.2 for _, font, _ in lines)
    text_block = max(block, text_height)  # a reason that comes and goes must not resize the card
    height = round(unit + text_block + (block if stacked and readouts else 0))
    plate = _plate((max(1, width), height), unit // 2, (*_INK, _CARD_OPACITY))

    y = (unit + text_block - text_height) / 2
    for line, font, colour in lines:
        _write(plate, pad, y + 0.92 * font.size, line, colour, font)
        y += font.size * 1.2
    x = pad if stacked else width - len(readouts) * column
    baseline = (height - block - unit / 2 if stacked else (height - block) / 2) + 1.5 * unit
    large, small = _font(1.5 * unit), _font(0.7 * unit)
    for kmh, label, colour in readouts:
        _write(plate, x, baseline, str(kmh), colour, large)
        _write(plate, x + large.getlength(str(kmh)) + 0.25 * unit, baseline, "km/h", colour, small)
        _write(plate, x, baseline + unit, label, _GREY, small)
        x += column
    return _sprite(plate)


def _write(plate: Pillow.Image, x: float, baseline: float, text: str, colour: Colour, font: Any) -> None:
    for word in text.split():
        ImageDraw.Draw(plate).text((x, baseline), word, colour, font, anchor="ls")
        x += font.getlength(word) + round(_SPACE * font.size)


def _length(text: str, font: Any) -> float:
    words = text.split()
    return float(sum(map(font.getlength, words)) + (len(words) - 1) * round(_SPACE * font.size))


def _wrapped(text: str, font: Any, width: float) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and _length(f"{lines[-1]} {word}", font) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


@lru_cache(maxsize=16)
def _font(size: float) -> Any:
    return ImageFont.load_default(max(9, round(size)))


def _plate(size: tuple[int, int], radius: int, colour: tuple[int, int, int, int]) -> Pillow.Image:
    opacity = Pillow.new("L", (size[0] * _SMOOTHING, size[1] * _SMOOTHING))
    corners = 0, 0, opacity.width - 1, opacity.height - 1
    ImageDraw.Draw(opacity).rounded_rectangle(corners, radius * _SMOOTHING, colour[3])
    plate = Pillow.new("RGBA", size, colour)
    plate.putalpha(opacity.reduce(_SMOOTHING))
    return plate


def _sprite(plate: Pillow.Image) -> _Sprite:
    pixels = np.asarray(plate.convert("RGBa"))
    return _Sprite(
        np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), np.uint8),
        np.asarray(cv2.cvtColor(255 - pixels[..., 3], cv2.COLOR_GRAY2RGB), np.uint8),
    )
