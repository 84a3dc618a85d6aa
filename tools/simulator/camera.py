"""Films a drive off screen with Panda3D, MetaDrive's renderer, using one shader cheap enough for a CPU."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np
import panda3d.core as p3d
from direct.showbase.ShowBase import ShowBase

from . import textures
from .figures import Figure
from .mesh import Mesh
from .motion import Pose
from .scenery import build_town
from .signals import TrafficLight, build_stop_sign
from .world import Drive

FIELD_OF_VIEW_DEG = 67.0
HEIGHT = 1.4
OVERSAMPLED_WIDTH = 1280  # shrinking a larger picture smooths edges far more cheaply than multisampling

VERTEX_SHADER = """#version 130
uniform mat4 p3d_ModelViewProjectionMatrix, p3d_ModelMatrix, p3d_ViewMatrixInverse;
uniform vec3 sun, sunlight, ambient, haze;
uniform float glow, gloss;
in vec4 p3d_Vertex, p3d_Color;
in vec3 p3d_Normal;
in vec2 p3d_MultiTexCoord0;
out vec2 uv;
out vec3 gain, sheen;
out float depth;
void main() {
    gl_Position = p3d_ModelViewProjectionMatrix * p3d_Vertex;
    vec3 normal = normalize(mat3(p3d_ModelMatrix) * p3d_Normal);
    vec3 view = normalize((p3d_ModelMatrix * p3d_Vertex).xyz - p3d_ViewMatrixInverse[3].xyz);
    vec3 light = ambient * (0.85 + 0.15 * normal.z) + sunlight * max(dot(normal, sun), 0.0);
    gain = p3d_Color.rgb * mix(light, vec3(1.0), glow);
    float grazing = 1.0 - abs(dot(normal, view));
    sheen = gloss * haze * smoothstep(-0.1, 0.5, reflect(view, normal).z) * (0.07 + 0.25 * grazing * grazing);
    uv = p3d_MultiTexCoord0;
    depth = gl_Position.w * (1.0 - glow);
}
"""
FRAGMENT_SHADER = """#version 130
uniform sampler2D p3d_Texture0;
uniform vec3 haze;
uniform float cutout;
in vec2 uv;
in vec3 gain, sheen;
in float depth;
out vec4 colour;
void main() {
    // The bias keeps the road's grain at a glancing angle without anisotropic filtering.
    vec4 texel = texture(p3d_Texture0, uv, -0.7);
    if (texel.a < cutout) discard;
    colour = vec4(mix(texel.rgb * gain + sheen, haze, depth / (depth + 550.0)), texel.a);
}
"""


class Camera:
    """Panda3D allows one of these in a process. It can film any number of drives."""

    def __init__(self, width: int, height: int) -> None:
        self._size = (width, height)
        scale = min(max(OVERSAMPLED_WIDTH / width, 1.0), 2.0)
        settings = (
            "load-display p3headlessgl",
            "audio-library-name null",
            "textures-power-2 none",
            "model-cache-dir",
            "notify-level error",
            "notify-level-device fatal",
            "print-pipe-types false",
            f"win-size {round(width * scale)} {round(height * scale)}",
        )
        p3d.load_prc_file_data("", "\n".join(settings))
        self._engine = ShowBase(windowType="offscreen")
        self._engine.camLens.set_fov(FIELD_OF_VIEW_DEG)
        self._engine.camLens.set_aspect_ratio(width / height)
        self._engine.camLens.set_near_far(0.8, 1500.0)
        self._picture = p3d.Texture()
        self._engine.win.add_render_texture(self._picture, p3d.GraphicsOutput.RTM_copy_ram)
        self._engine.render.set_shader(p3d.Shader.make(p3d.Shader.SL_GLSL, VERTEX_SHADER, FRAGMENT_SHADER))
        self._engine.render.set_shader_inputs(glow=0.0, gloss=0.0, cutout=0.5)

    def film(self, drive: Drive, rate: float) -> Iterator[np.ndarray]:
        """BGR frames, (height, width, 3), at times 0, 1 / rate and so on."""
        rng = np.random.default_rng([drive.seed, 1])
        scene = self._engine.render.attach_new_node("scene")
        try:
            sky = _daylight(rng, scene)
            build_town(drive, rng, scene)
            lights = [TrafficLight(j, rng, scene) for j in drive.junctions if j.control == "light"]
            for junction in drive.junctions:
                if junction.control == "stop_sign":
                    build_stop_sign(junction, scene)
            figures = [Figure(actor, rng, scene) for actor in drive.actors]
            for t in np.arange(round(drive.duration * rate)) / rate:
                pose = drive.ego.pose(t)
                self._engine.camera.set_pos_hpr(
                    (pose.x, pose.y, HEIGHT), (np.degrees(pose.heading) - 90, 0, 0)
                )
                sky.set_pos(pose.x, pose.y, 0)
                for light in lights:
                    light.update(t)
                for figure in figures:
                    figure.update(t, pose)
                yield self._expose()
        finally:
            scene.remove_node()

    def _expose(self) -> np.ndarray:
        self._engine.graphicsEngine.render_frame()
        # Panda3D's main loop would do this; without it, every pose ever set stays in memory.
        p3d.TransformState.garbage_collect()
        p3d.RenderState.garbage_collect()
        shape = (self._picture.get_y_size(), self._picture.get_x_size(), -1)
        pixels = np.frombuffer(self._picture.get_ram_image(), np.uint8).reshape(shape)
        return cv2.flip(cv2.cvtColor(cv2.resize(pixels, self._size), cv2.COLOR_BGRA2BGR), 0)


def _daylight(rng: np.random.Generator, scene: p3d.NodePath) -> p3d.NodePath:
    """Lights the scene, anywhere from overcast to a low warm sun, and returns the sky."""
    clearness, brightness = rng.uniform(0.0, 1.0), rng.uniform(0.8, 1.08)
    bearing, elevation = rng.uniform(0, 2 * np.pi), rng.uniform(0.35, 1.1)
    warmth = np.array([1.0, 0.84 + 0.12 * elevation, 0.6 + 0.3 * elevation])
    haze = brightness * np.array([0.8, 0.84, 0.89])
    zenith = haze * (0.88 - clearness * np.array([0.5, 0.26, -0.08]))
    scene.set_shader_inputs(
        sun=p3d.Vec3(np.cos(bearing), np.sin(bearing), np.tan(elevation)).normalized(),
        sunlight=p3d.Vec3(*brightness * warmth * (0.15 + 0.35 * clearness)),
        ambient=p3d.Vec3(*brightness * np.array([0.97, 0.99, 1.03]) * (0.92 - 0.14 * clearness)),
        haze=p3d.Vec3(*haze),
    )
    dome = Mesh(textures.sky(rng, haze, zenith))
    for quarter in range(4):
        wall = Pose(0, 0, quarter * np.pi / 2).moved(-700.0)
        dome.panel(wall, 1400.0, (-5.0, 620.0))
    sky = dome.attach(scene)
    sky.set_shader_input("glow", 1.0)
    return sky
