"""Collects flat, textured quads into one Panda3D node, so that a whole town takes few draw calls."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import panda3d.core as p3d

from .motion import Pose

Point = Sequence[float]
WHITE = (1.0, 1.0, 1.0)


def point(pose: Pose, ahead: float, left: float, z: float) -> Point:
    moved = pose.moved(ahead, left)
    return (moved.x, moved.y, z)


class Mesh:
    def __init__(self, image: np.ndarray | None = None) -> None:
        self._image = np.full((1, 1, 3), 255, np.uint8) if image is None else image
        self._rows: list[tuple[float, ...]] = []

    def quad(self, corners: Sequence[Point], colour: Point = WHITE, repeats: Point = (1, 1)) -> None:
        """Corners go anticlockwise from the bottom left, as seen from the only side that is drawn."""
        normal = p3d.Vec3(*np.subtract(corners[1], corners[0])).cross(
            p3d.Vec3(*np.subtract(corners[3], corners[0]))
        )
        normal.normalize()
        u, v = repeats
        uvs = ((0, 0), (u, 0), (u, v), (0, v))
        self._rows += [(*corners[i], *normal, *colour, 1.0, *uvs[i]) for i in (0, 1, 2, 0, 2, 3)]

    def floor(
        self, pose: Pose, length: float, width: float, z: float, colour: Point = WHITE, tile: float = 0
    ) -> None:
        """A level rectangle centred on the pose. With `tile`, the texture repeats every so many metres."""
        corners = [
            point(pose, a * length / 2, b * width / 2, z) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]
        self.quad(corners, colour, (length / tile, width / tile) if tile else (1, 1))

    def panel(
        self, pose: Pose, width: float, heights: Point, colour: Point = WHITE, repeats: Point = (1, 1)
    ) -> None:
        """An upright rectangle that faces along the pose's heading."""
        low, high = heights
        corners = [
            point(pose, 0, side * width / 2, z) for side, z in ((-1, low), (1, low), (1, high), (-1, high))
        ]
        self.quad(corners, colour, repeats)

    def box(self, pose: Pose, length: float, width: float, heights: Point, colour: Point) -> None:
        for quarter, (depth, span) in enumerate(((length, width), (width, length)) * 2):
            self.panel(pose.moved(turn=quarter * np.pi / 2).moved(depth / 2), span, heights, colour)
        self.floor(pose, -length, width, heights[0], colour)

    def wheel(self, x: float, y: float, radius: float, width: float) -> None:
        """A tyre that stands on the ground, with its axle along x."""
        rim = [(np.cos(a), np.sin(a)) for a in np.linspace(0, 2 * np.pi, 15)]
        for (c0, s0), (c1, s1) in pairwise(rim):
            edge = [(y + radius * c0, radius * (1 + s0)), (y + radius * c1, radius * (1 + s1))]
            self.quad(
                [(x + d * width / 2, *edge[i]) for d, i in ((1, 0), (-1, 0), (-1, 1), (1, 1))], (0.07,) * 3
            )
            for out, size, grey in ((0.0, 1.0, 0.09), (0.005, 0.6, 0.6)):
                arc = [
                    (y + radius * size * c, radius * (1 + size * s))
                    for c, s in ((0, 0), (c0, s0), (c0, s0), (c1, s1))
                ]
                for side in (-1, 1):
                    self.quad([(x + side * (width / 2 + out), *p) for p in arc], (grey,) * 3)

    def attach(self, parent: p3d.NodePath) -> p3d.NodePath:
        columns = p3d.GeomVertexArrayFormat()
        for name, size, contents in (
            ("vertex", 3, p3d.Geom.C_point),
            ("normal", 3, p3d.Geom.C_normal),
            ("color", 4, p3d.Geom.C_color),
            ("texcoord", 2, p3d.Geom.C_texcoord),
        ):
            columns.add_column(name, size, p3d.Geom.NT_float32, contents)
        vertices = p3d.GeomVertexData(
            "mesh", p3d.GeomVertexFormat.register_format(columns), p3d.Geom.UH_static
        )
        vertices.modify_array_handle(0).set_data(np.array(self._rows, np.float32).tobytes())
        triangles = p3d.GeomTriangles(p3d.Geom.UH_static)
        triangles.add_next_vertices(len(self._rows))
        geom = p3d.Geom(vertices)
        geom.add_primitive(triangles)
        node = p3d.GeomNode("mesh")
        node.add_geom(geom, p3d.RenderState.make(p3d.ColorAttrib.make_vertex()))
        path = parent.attach_new_node(node)
        path.set_texture(_texture(self._image))
        return path


def _texture(image: np.ndarray) -> p3d.Texture:
    height, width, channels = image.shape
    texture = p3d.Texture()
    layout = p3d.Texture.F_rgba if channels == 4 else p3d.Texture.F_rgb
    texture.setup_2d_texture(width, height, p3d.Texture.T_unsigned_byte, layout)
    texture.set_ram_image_as(image[::-1].tobytes(), "RGBA"[:channels])
    texture.set_minfilter(p3d.SamplerState.FT_linear_mipmap_nearest)
    return texture
