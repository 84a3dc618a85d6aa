"""The town around a drive: road, paint, pavements, buildings, trees and street lamps."""

from __future__ import annotations

from itertools import pairwise, product

import numpy as np
import panda3d.core as p3d

from . import textures
from .mesh import Mesh
from .motion import Pose
from .world import FRONTAGE, KERB, LANE, STOP_LINE, Drive

KERB_HEIGHT = 0.13
BAY, STOREY = 3.0, 3.2
PAINT = (0.88, 0.88, 0.85)
STEEL = (0.36, 0.38, 0.4)


def build_town(drive: Drive, rng: np.random.Generator, parent: p3d.NodePath) -> None:
    town = _Town(drive, rng)
    xs = _street_lines([j.centre.x for j in drive.junctions], drive.ego.x)
    ys = _street_lines([0.0] + [j.centre.y for j in drive.junctions], drive.ego.y)
    for (west, east), (south, north) in product(pairwise(xs), pairwise(ys)):
        town.block(Pose((west + east) / 2, (south + north) / 2, 0.0), east - west, north - south)
    # Buildings across the ends of the streets hide the edge of the world.
    middle = Pose((xs[0] + xs[-1]) / 2, (ys[0] + ys[-1]) / 2, 0.0)
    for edge, length in _edges(middle, xs[-1] - xs[0], ys[-1] - ys[0]):
        town.terrace(edge.moved(turn=np.pi), length)
    town.road.floor(middle, xs[-1] - xs[0], ys[-1] - ys[0], 0.0, tile=14.0)
    for junction in drive.junctions:
        if junction.control:
            town.plain.floor(junction.centre.moved(-STOP_LINE, -KERB / 2), 0.45, KERB, 0.012, PAINT)
        if junction.control == "light":
            for quarter in range(4):
                town.zebra(junction.centre.moved(turn=quarter * np.pi / 2).moved(-STOP_LINE + 2.8))
    for crossing in drive.zebras:
        town.zebra(crossing)
    town.attach(parent)


def _street_lines(crossings: list[float], route: np.ndarray) -> list[float]:
    """Centre lines along one axis: those that the script laid, and others beyond the route."""
    laid = np.unique(np.round(crossings, 1))
    laid = laid[np.diff(laid, prepend=-np.inf) > 1.0]
    low, high = min([route.min(), *laid]), max([route.max(), *laid])
    return [low - 170.0, low - 80.0, *laid, high + 80.0, high + 170.0]


def _edges(centre: Pose, length: float, width: float) -> list[tuple[Pose, float]]:
    """The middle of each side of a rectangle, facing outwards, and that side's length."""
    return [
        (centre.moved(turn=quarter * np.pi / 2).moved(depth / 2), span)
        for quarter, (depth, span) in enumerate(((length, width), (width, length)) * 2)
    ]


class _Town:
    def __init__(self, drive: Drive, rng: np.random.Generator) -> None:
        self.rng = rng
        self.route = drive.ego.sample(np.arange(drive.duration + 1))
        self.road = Mesh(textures.asphalt(rng))
        self.pavement = Mesh(textures.paving(rng))
        self.leaves = Mesh(textures.foliage(rng))
        self.plain = Mesh()
        walls = rng.permutation(textures.WALLS)[:6] + rng.normal(0, 6, (6, 3))
        self.styles = [(Mesh(textures.shopfront(rng, w)), Mesh(textures.facade(rng, w))) for w in walls]
        self.centre_line = PAINT if rng.random() < 0.6 else (0.85, 0.7, 0.25)
        self.leafiness = rng.uniform(0.35, 0.8)
        self.tallest = rng.integers(3, 6)

    def attach(self, parent: p3d.NodePath) -> None:
        for mesh in (
            *(mesh for style in self.styles for mesh in style),
            self.plain,
            self.pavement,
            self.road,
        ):
            mesh.attach(parent)
        self.leaves.attach(parent).set_two_sided(True)

    def block(self, centre: Pose, length: float, width: float) -> None:
        """Everything between the centre lines of four streets."""
        self.pavement.floor(centre, length - 2 * KERB, width - 2 * KERB, KERB_HEIGHT, tile=3.2)
        for edge, span in _edges(centre, length, width):
            self.terrace(edge.moved(-FRONTAGE), span - 2 * FRONTAGE)
            self.plain.panel(edge.moved(-KERB), span - 2 * KERB, (0, KERB_HEIGHT), (0.55, 0.55, 0.53))
            self.plain.floor(
                edge.moved(-KERB - 0.1), 0.2, span - 2 * KERB, KERB_HEIGHT + 0.01, (0.78, 0.77, 0.74)
            )
            painted = span / 2 - STOP_LINE
            self.plain.floor(edge.moved(-2 * LANE), 0.12, 2 * painted, 0.012, PAINT)
            # Two blocks share each centre line, and only one of them paints it.
            if edge.heading < 2.0:
                for along in np.arange(1.5 - painted, painted - 1.5, 7.0):
                    self.plain.floor(edge.moved(0, along), 0.15, 3.0, 0.012, self.centre_line)
            # Corners stay bare, so that nothing hides a light or a sign.
            for slot, along in enumerate(np.arange(20.0 - span / 2, span / 2 - 20.0, 9.0)):
                spot = edge.moved(-KERB - 0.7, along)
                if np.hypot(self.route.x - spot.x, self.route.y - spot.y).min() > 130.0:
                    continue
                if slot % 3 == 1:
                    self._lamp(spot)
                elif self.rng.random() < self.leafiness:
                    self._tree(spot)

    def terrace(self, front: Pose, length: float) -> None:
        """A row of buildings that face along the pose's heading."""
        shares = self.rng.uniform(0.7, 1.4, max(round(length / 14.0), 1))
        bounds = (np.append(0.0, np.cumsum(shares)) / shares.sum() - 0.5) * length
        for start, end in pairwise(bounds):
            shops, upstairs = self.styles[self.rng.integers(len(self.styles))]
            storeys = self.rng.integers(1, self.tallest + 1)
            roof, tint = 3.8 + storeys * STOREY, np.full(3, self.rng.uniform(0.85, 1.05))
            face = front.moved(0, (start + end) / 2)
            bays = max(round((end - start) / BAY), 1)
            shops.panel(face, end - start, (0, 3.8), tint, (max(round(bays / 2), 1) / 2, 1))
            upstairs.panel(face, end - start, (3.8, roof), tint, (bays / 4, storeys / 4))
            for side, along in ((-1, start + 0.05), (1, end - 0.05)):
                flank = front.moved(-4.5, along, side * np.pi / 2)
                upstairs.panel(flank, 9.0, (3.8, roof), tint, (0.75, storeys / 4))
            upstairs.panel(
                face.moved(-9.0, 0, np.pi), end - start, (3.8, roof), tint, (bays / 4, storeys / 4)
            )
            self.plain.box(face, 0.6, end - start, (roof, roof + 0.4), tint * 0.6)

    def zebra(self, centre: Pose) -> None:
        for left in np.arange(-5.0, 5.1, 1.0):
            self.plain.floor(centre.moved(0, left), 3.0, 0.5, 0.016, PAINT)

    def _lamp(self, spot: Pose) -> None:
        self.plain.box(spot, 0.14, 0.14, (0, 7.5), STEEL)
        self.plain.box(spot.moved(0.9), 1.8, 0.08, (7.42, 7.5), STEEL)
        self.plain.box(spot.moved(1.9), 0.7, 0.26, (7.36, 7.5), (0.7, 0.7, 0.7))

    def _tree(self, spot: Pose) -> None:
        size = self.rng.uniform(3.6, 5.0)
        self.plain.box(spot.moved(turn=0.6), 0.24, 0.24, (0, 4.2), (0.3, 0.24, 0.18))
        for turn in self.rng.uniform(0, np.pi) + np.arange(3) * np.pi / 3:
            self.leaves.panel(spot.moved(turn=turn), size, (2.7, 2.7 + size))
