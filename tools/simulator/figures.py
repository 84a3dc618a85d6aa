"""MetaDrive's cars and pedestrian, moved along scripted tracks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution

import gltf
import numpy as np
import panda3d.core as p3d
from direct.actor.Actor import Actor as Skeleton

from . import textures
from .mesh import Mesh
from .motion import STEP, Pose
from .scenery import KERB_HEIGHT
from .world import KERB, Actor


@dataclass(frozen=True)
class CarModel:
    """Where a body sits on its wheels, and which of its materials are paint."""

    folder: str
    paint: tuple[str, ...]
    offset: tuple[float, float, float]
    axles: tuple[float, float]
    half_track: float
    wheel_radius: float


SALOON = CarModel("130", ("body.001", "body2.001"), (0, -0.05, 0.07), (1.285, -1.203), 0.76, 0.35)
VAN = CarModel("truck", ("body.002",), (0, 0.3, 0.04), (1.726, -1.075), 0.9, 0.37)
COUPE = CarModel("ferra", ("carpaint",), (0, 0, 0), (1.052, -1.417), 0.8, 0.313)
BEETLE = CarModel("beetle", (), (0, -0.2, 0.03), (1.413, -1.07), 0.7, 0.36)
PAINTS = (
    (0.9, 0.9, 0.9),
    (0.6, 0.62, 0.65),
    (0.17, 0.18, 0.2),
    (0.15, 0.27, 0.55),
    (0.6, 0.1, 0.1),
    (0.2, 0.36, 0.3),
    (0.72, 0.66, 0.52),
)
DRAW_DISTANCE = 130.0
STRIDE = 1.4  # metres walked in one loop of the animation


class Figure:
    def __init__(self, actor: Actor, rng: np.random.Generator, parent: p3d.NodePath) -> None:
        self._actor = actor
        self._node = parent.attach_new_node(actor.kind)
        self._skeleton = None
        if actor.kind == "person":
            self._skeleton = _person(rng, self._node)
        else:
            # The detailed bodies are slow to draw, so most bystanders get a plain one.
            odds = (0.55, 0.1, 0.15, 0.2) if actor.in_our_way else (0.8, 0.12, 0.04, 0.04)
            _car((SALOON, VAN, COUPE, BEETLE)[rng.choice(4, p=odds)], rng, self._node)
        shadow = Mesh(textures.soft_shadow())
        shadow.floor(Pose(0, 0, 0), *((0.7, 0.7) if self._skeleton else (2.5, 5.0)), 0.025)
        shade = shadow.attach(self._node)
        shade.set_transparency(p3d.TransparencyAttrib.M_alpha)
        shade.set_shader_input("cutout", 0.0)

    def update(self, t: float, camera: Pose) -> None:
        track = self._actor.track
        pose = track.pose(t)
        if np.hypot(pose.x - camera.x, pose.y - camera.y) > DRAW_DISTANCE:
            self._node.hide()
            return
        self._node.show()
        self._node.set_pos_hpr((pose.x, pose.y, 0), (np.degrees(pose.heading) - 90, 0, 0))
        if self._skeleton:
            across = np.hypot(
                pose.x - (track.x[0] + track.x[-1]) / 2, pose.y - (track.y[0] + track.y[-1]) / 2
            )
            self._node.set_z(0.0 if self._actor.in_our_way and across < KERB else KERB_HEIGHT)
            strides = track.speed[: round(t / STEP)].sum() * STEP / STRIDE
            clip = self._skeleton.get_anim_names()[0]
            self._skeleton.pose(clip, int(strides / 2 % 1 * self._skeleton.get_num_frames(clip)))


@cache
def _load(name: str) -> p3d.NodePath:
    """Reads from the installed wheel without importing it, which would start its physics and its own town."""
    path = distribution("metadrive-simulator").locate_file(f"metadrive/assets/models/{name}")
    model = p3d.NodePath(
        gltf.load_model(p3d.Loader.get_global_ptr(), p3d.Filename.from_os_specific(str(path)))
    )
    for texture in model.find_all_textures():
        # The shader works in display colours, so the sampler must not convert them.
        pixels = bytes(texture.get_ram_image_as("RGB"))
        texture.setup_2d_texture(
            texture.get_x_size(), texture.get_y_size(), texture.T_unsigned_byte, texture.F_rgb
        )
        texture.set_ram_image_as(pixels, "RGB")
    return model


def _flatten_materials(model: p3d.NodePath, paint: tuple[str, ...], colour: tuple[float, ...]) -> None:
    """Reduces each glTF material to the one texture and one colour that our shader reads."""
    white = Mesh().attach(p3d.NodePath("white")).get_texture()
    for path in model.find_all_matches("**/+GeomNode"):
        node = path.node()
        for index, state in enumerate(node.get_geom_states()):
            material = state.get_attrib(p3d.MaterialAttrib).get_material()
            layers = state.get_attrib(p3d.TextureAttrib)
            stage = layers.get_on_stage(0)
            texture = layers.get_on_texture(stage)
            tint = np.power(material.base_color, 1 / 2.2)[:3]
            if material.name in paint:
                tint = colour
            elif material.name.startswith("glass"):
                tint, texture = (0.1, 0.12, 0.14), white
            node.set_geom_state(
                index,
                p3d.RenderState.make(
                    p3d.TextureAttrib.make().add_on_stage(stage, texture),
                    p3d.ColorAttrib.make_flat((*tint, 1.0)),
                    p3d.CullFaceAttrib.make(p3d.CullFaceAttrib.M_cull_none),
                ),
            )


def _car(model: CarModel, rng: np.random.Generator, parent: p3d.NodePath) -> None:
    body = _load(f"vehicle/{model.folder}/vehicle.gltf").copy_to(parent)
    _flatten_materials(body, model.paint, PAINTS[rng.integers(len(PAINTS))])
    body.set_pos(*model.offset)
    body.set_shader_inputs(gloss=1.0)
    wheels = Mesh()
    for axle in model.axles:
        for side in (-1, 1):
            wheels.wheel(side * model.half_track, axle, model.wheel_radius, 0.24)
    wheels.attach(parent).set_two_sided(True)


def _person(rng: np.random.Generator, parent: p3d.NodePath) -> Skeleton:
    skeleton = Skeleton(_load("pedestrian/scene.gltf"))
    _flatten_materials(skeleton, (), ())
    skeleton.reparent_to(parent)
    skeleton.set_scale(0.01 * rng.uniform(0.9, 1.02))
    skeleton.set_h(180)
    return skeleton
