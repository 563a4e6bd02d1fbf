"""The CPU renderer: the fitted body, textured from the photo, over the background plate."""

from collections.abc import Iterator

import numpy as np

from make_dance.body.mannequin import vertex_normals
from make_dance.media.video import Frame
from make_dance.renderers import in_parallel
from make_dance.renderers.avatar.charts import Part, parts_of_faces
from make_dance.renderers.avatar.drawing import draw_mesh
from make_dance.renderers.avatar.lighting import brightness
from make_dance.renderers.avatar.shadow import cast_shadow
from make_dance.renderers.avatar.texture import paint
from make_dance.stage.scene import Scene

TEXELS_PER_PIXEL = 1.4  # more would alias; fewer would blur, since the photo is resampled twice
TEXELS_PER_M = (120, 900)
LINING_BRIGHTNESS = 0.5


class Avatar:
    def __init__(self, scene: Scene) -> None:
        self.scene, body = scene, scene.figure.body
        texture = paint(scene.figure, float(np.clip(TEXELS_PER_PIXEL * scene.camera.pixels_per_m, *TEXELS_PER_M)))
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


def render(scene: Scene) -> Iterator[Frame]:
    return in_parallel(Avatar(scene).frame, len(scene.motion))
