"""Procedural textures, as RGB or RGBA arrays of bytes with the top row first."""

from __future__ import annotations

import cv2
import numpy as np

WALLS = (
    (168, 92, 72),
    (205, 190, 160),
    (150, 150, 152),
    (222, 216, 204),
    (128, 88, 70),
    (196, 160, 112),
    (156, 172, 180),
    (190, 140, 120),
)


def _noise(rng: np.random.Generator, size: int, grain: float) -> np.ndarray:
    """Unit-variance noise that tiles, with blobs about `grain` pixels wide: (size, size, 1)."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(size, size))) * np.exp(-((frequency * grain) ** 2)))
    return ((field - field.mean()) / field.std())[..., None]


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.clip(image, 0, 255).astype(np.uint8)


def _box(image: np.ndarray, left: int, top: int, right: int, bottom: int, colour: np.ndarray | float) -> None:
    image[top:bottom, left:right] = colour


def asphalt(rng: np.random.Generator) -> np.ndarray:
    image = np.array([1.0, 1.0, 1.03]) * rng.uniform(85, 120)
    image = image + 5 * _noise(rng, 512, 3) + 3 * _noise(rng, 512, 18) + 4 * _noise(rng, 512, 120)
    for left, top in rng.integers(0, 400, (4, 2)):
        image[top : top + rng.integers(30, 110), left : left + rng.integers(30, 110)] *= rng.uniform(
            0.86, 1.1
        )
    for start in rng.integers(80, 430, (6, 2)):
        crack = start + np.cumsum(rng.normal(rng.normal(0, 4, 2), 4, (14, 2)), axis=0)
        cv2.polylines(image, [crack.astype(np.int32)], False, (62, 62, 64))
    return _bytes(image)


def paving(rng: np.random.Generator) -> np.ndarray:
    slabs = np.kron(rng.normal(0, 7, (4, 4)), np.ones((64, 64)))[..., None]
    image = np.array([172, 167, 158]) + slabs + 3 * _noise(rng, 256, 5)
    joints = np.arange(256) % 64 < 2
    image[joints] *= 0.7
    image[:, joints] *= 0.7
    return _bytes(image)


def facade(rng: np.random.Generator, wall: np.ndarray) -> np.ndarray:
    """Four bays by four storeys."""
    image = wall + 3 * _noise(rng, 512, 6) + 3 * _noise(rng, 512, 90)
    half_width, height = rng.integers(20, 40), rng.integers(58, 78)
    frame = rng.choice([60.0, 225.0, 205.0])
    for top in range(24, 512, 128):
        image[top + 98 : top + 103] *= 0.84
        for middle in range(64, 512, 128):
            left, right, bottom = middle - half_width, middle + half_width, top + height
            _box(image, left - 4, top - 4, right + 4, bottom + 4, frame)
            glass = np.array([52, 64, 78]) * rng.uniform(0.6, 1.5)
            _box(image, left, top, right, bottom, glass * np.linspace(1.3, 0.8, height)[:, None, None])
            if rng.random() < 0.3:
                _box(image, left, top, right, top + rng.integers(12, 40), np.array([185, 180, 165]))
            _box(image, middle - 1, top, middle + 2, bottom, frame)
            _box(image, left - 7, bottom + 4, right + 7, bottom + 9, wall * 0.55)
    return _bytes(image)


def shopfront(rng: np.random.Generator, wall: np.ndarray) -> np.ndarray:
    """A ground floor of two shops, each two bays wide."""
    image = wall * 0.85 + 4 * _noise(rng, 512, 6)[:128]
    for left in (0, 256):
        _box(image, left + 14, 12, left + 242, 36, rng.uniform(35, 90) + rng.uniform(0, 45, 3))
        name = str(rng.choice(["BAKERY", "BOOKS", "CAFE", "MARKET", "FLOWERS", "TAILOR", "DELI", "MUSIC"]))
        cv2.putText(image, name, (left + 75, 31), cv2.FONT_HERSHEY_DUPLEX, 0.65, (225, 220, 205))
        for start, end, bottom in ((18, 92, 110), (98, 172, 110), (190, 232, 126)):
            _box(image, left + start - 3, 41, left + end + 3, bottom + 2, 45.0)
            glass = np.array([62, 74, 84]) * rng.uniform(0.7, 1.4)
            _box(
                image,
                left + start,
                44,
                left + end,
                bottom,
                glass + 9 * _noise(rng, 128, 30)[44:bottom, : end - start],
            )
    return _bytes(image)


def foliage(rng: np.random.Generator) -> np.ndarray:
    leaf = np.array([rng.uniform(60, 105), rng.uniform(100, 125), 48])
    image = np.tile(np.append(leaf * 0.8, 0.0), (256, 256, 1))
    for clump in 128 + np.clip(rng.normal(0, 44, (46, 2)), -82, 82):
        shade = rng.uniform(0.7, 1.15) * (1.25 - clump[1] / 400)
        for x, y in clump + np.clip(rng.normal(0, 14, (60, 2)), -36, 36):
            cv2.circle(
                image,
                (int(x), int(y)),
                int(rng.integers(2, 6)),
                (*leaf * shade * rng.uniform(0.85, 1.15), 255),
                -1,
            )
    return _bytes(image)


def sky(rng: np.random.Generator, horizon: np.ndarray, zenith: np.ndarray) -> np.ndarray:
    height = np.linspace(1, 0, 256)[:, None, None]
    image = 255 * (horizon + (zenith - horizon) * height**0.6)
    cloud = np.clip(0.4 * _noise(rng, 256, 60) + 0.12 * _noise(rng, 256, 14) - rng.uniform(0, 0.4), 0, 0.8)
    return _bytes(image + (255 * horizon.max() * 1.08 - image) * cloud * np.minimum(height * 5, 1))


def stop_sign() -> np.ndarray:
    image = np.full((256, 256, 4), (235, 235, 235, 0), np.uint8)
    angles = (np.arange(8) + 0.5) * np.pi / 4
    for radius, colour in ((137, (240, 240, 240, 255)), (127, (196, 24, 32, 255))):
        corners = 128 + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(image, [corners.astype(np.int32)], colour)
    cv2.putText(
        image, "STOP", (22, 157), cv2.FONT_HERSHEY_SIMPLEX, 2.75, (245, 245, 245, 255), 13, cv2.LINE_AA
    )
    return image


def signal_face(lit: str) -> np.ndarray:
    """Three lamps in a dark housing. Like a real one on camera, the lit lamp is palest in its middle."""
    image = np.full((192, 72, 3), 22, np.uint8)
    lamps = {
        "red": ((255, 30, 25), (255, 110, 85)),
        "yellow": ((255, 185, 15), (255, 230, 120)),
        "green": ((10, 235, 150), (140, 255, 215)),
    }
    for row, (colour, (rim, core)) in enumerate(lamps.items()):
        centre = (36, 35 + 61 * row)
        cv2.circle(image, centre, 28, (48, 48, 48), 2, cv2.LINE_AA)
        cv2.circle(image, centre, 25, rim if colour == lit else [28 + c // 14 for c in rim], -1, cv2.LINE_AA)
        if colour == lit:
            cv2.circle(image, centre, 13, core, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), 1.2)


def soft_shadow() -> np.ndarray:
    edge = np.clip((1 - np.abs(np.linspace(-1, 1, 32))) * 3, 0, 1)
    return _bytes(np.outer(edge, edge)[..., None] * np.array([0, 0, 0, 190]))
