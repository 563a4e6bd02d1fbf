"""The CPU renderer: the fitted body, textured from the photo, over the background plate."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from make_dance.body.figure import Figure
from make_dance.body.mannequin import vertex_normals
from make_dance.media.video import Frame
from make_dance.renderers import in_parallel
from make_dance.renderers.avatar.charts import Part, parts_of_faces
from make_dance.renderers.avatar.drawing import draw_mesh
from make_dance.renderers.avatar.lighting import brightness
from make_dance.renderers.avatar.model_file import write_avatar
from make_dance.renderers.avatar.shadow import cast_shadow
from make_dance.renderers.avatar.texture import texture_of
from make_dance.stage.scene import Background, Scene

__all__ = ["Avatar", "preparing", "render", "write_avatar"]
LINING_BRIGHTNESS = 0.5


class Avatar:
    def __init__(self, scene: Scene) -> None:
        self.scene, body = scene, scene.figure.body
        texture = texture_of(scene.figure)
        skirt = parts_of_faces(body) == Part.SKIRT
        self.plate, self.atlas = scene.plate, texture.atlas
        self.faces = np.concatenate([body.faces, body.faces[skirt, ::-1]])  # a skirt has an inside
        self.texels = np.concatenate([texture.corners, texture.corners[skirt, ::-1]])
        self.tint = np.r_[np.ones(len(body.faces)), np.full(skirt.sum(), LINING_BRIGHTNESS)][:, None]

    def frame(self, index: int) -> Frame:
        scene, body = self.scene, self.scene.figure.body
        joints, frame = scene.motion.joints[index], self.plate.copy()
        vertices = body.posed(scene.motion.rotations[index], joints)
        light = brightness(vertex_normals(vertices, body.faces))[self.faces] * self.tint
        cast_shadow(frame, joints, scene.camera)
        draw_mesh(frame, scene.camera.project(vertices), self.faces, np.dstack([self.texels, light]), self.atlas)
        return frame


@contextmanager
def preparing(figure: Figure, background: Background) -> Iterator[None]:
    """While the block runs, another thread does what needs no dance."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(texture_of, figure)
        yield


def render(scene: Scene) -> Iterator[Frame]:
    return in_parallel(Avatar(scene).frame, len(scene.motion))
