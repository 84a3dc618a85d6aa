"""Traffic lights and stop signs, at their real size and place."""

from __future__ import annotations

import numpy as np
import panda3d.core as p3d

from . import textures
from .mesh import Mesh
from .motion import Pose
from .scenery import STEEL
from .world import KERB, LANE, STOP_LINE, Junction

HOUSING = (0.07, 0.07, 0.07)
HEAD_WIDTH, HEAD_HEIGHT = 0.46, 1.25


def build_stop_sign(junction: Junction, parent: p3d.NodePath) -> None:
    spot = junction.centre.moved(-STOP_LINE + 3.0, -KERB - 0.2, np.pi)
    post, face = Mesh(), Mesh(textures.stop_sign())
    post.box(spot, 0.07, 0.07, (0, 2.9), STEEL)
    face.panel(spot.moved(0.06), 0.9, (2.1, 3.0))
    post.attach(parent)
    face.attach(parent).set_shader_input("glow", 0.6)


class TrafficLight:
    """Our heads stand beyond the junction, where they stay in view from the stop line."""

    def __init__(self, junction: Junction, rng: np.random.Generator, parent: p3d.NodePath) -> None:
        self._junction = junction
        frame = Mesh()
        pole = junction.centre.moved(KERB + 1.0, -KERB - 0.5, np.pi)
        overhead = rng.random() < 0.75
        frame.box(pole, 0.2, 0.2, (0, 6.0 if overhead else 4.0), STEEL)
        ours = [(pole.moved(0.3), 2.7)]
        if overhead:
            arm = KERB + 0.5 - LANE
            frame.box(pole.moved(0, -arm / 2), 0.13, arm, (5.6, 5.75), STEEL)
            ours.append((pole.moved(0.25, -arm), 5.0))
        # The side street's head is skewed towards us, so its lamp shows although it is not meant for us.
        # In a turn it could face us squarely, and no camera could tell it from our own.
        theirs = []
        if not junction.we_turn:
            side_pole = junction.centre.moved(KERB + 1.0, KERB + 0.5, np.pi + rng.uniform(1.25, 1.5))
            frame.box(side_pole, 0.16, 0.16, (0, 4.0), STEEL)
            theirs.append((side_pole.moved(0.3), 2.7))
        for pose, low in ours + theirs:
            frame.box(pose, 0.28, HEAD_WIDTH, (low, low + HEAD_HEIGHT), HOUSING)
            for lamp in (1, 2, 3):
                visor = low + HEAD_HEIGHT * lamp / 3
                frame.box(pose.moved(0.24), 0.2, 0.36, (visor - 0.04, visor - 0.02), HOUSING)
        frame.attach(parent)
        self._ours = {colour: _faces(ours, colour, parent) for colour in ("red", "yellow", "green")}
        self._theirs = {colour: _faces(theirs, colour, parent) for colour in ("red", "green")}

    def update(self, t: float) -> None:
        ours = self._junction.colour(t)
        for faces, lit in ((self._ours, ours), (self._theirs, "green" if ours == "red" else "red")):
            for colour, node in faces.items():
                node.show() if colour == lit else node.hide()


def _faces(heads: list[tuple[Pose, float]], colour: str, parent: p3d.NodePath) -> p3d.NodePath:
    mesh = Mesh(textures.signal_face(colour))
    for pose, low in heads:
        mesh.panel(pose.moved(0.15), HEAD_WIDTH, (low, low + HEAD_HEIGHT))
    node = mesh.attach(parent)
    node.set_shader_input("glow", 1.0)
    return node
