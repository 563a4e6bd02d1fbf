"""The CPU renderer: the fitted body, textured from the photo, over the background plate."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from jaxtyping import Float

from beatit_core.motion.skeleton import ARMS, Joint
from make_dance.body.figure import Figure
from make_dance.body.mannequin import KEYPOINT_ROWS, KEYPOINTS, VERTEX_ROWS
from make_dance.body.skinning import Skin
from make_dance.body.swing import Swing
from make_dance.media.photo import Photo
from make_dance.media.video import Frame
from make_dance.renderers import in_parallel
from make_dance.renderers.avatar import lens
from make_dance.renderers.avatar.drawing import Drawn, draw_mesh, draw_sheet
from make_dance.renderers.avatar.head import facing_share, head_sheet
from make_dance.renderers.avatar.lighting import brightness
from make_dance.renderers.avatar.likeness import likeness, whole_sheet
from make_dance.renderers.avatar.model_file import write_avatar
from make_dance.renderers.avatar.shadow import cast_shadow, shade_under_arms
from make_dance.renderers.avatar.sheet import Sheet
from make_dance.renderers.avatar.texture import texture_of
from make_dance.stage.plate import empty_photo
from make_dance.stage.scene import Background, Scene

__all__ = ["Avatar", "preparing", "render", "write_avatar"]
TEXELS_PER_PIXEL = 1.5  # more would alias; fewer would blur, since the photo is resampled twice
MOST_SHEET_TEXELS_PER_M = 1800
LINING_BRIGHTNESS = 0.5
SHUTTER_S = 1 / 150
HEAD_SHRINK = 0.25  # under its sheet, so that the mesh never shows past the hair
GIVING_WAY_M = {"arms": 0.01, "trunk": 0.15, "photographed": 1.0}  # to a sheet that lies behind them
SHEET_MARGIN_M = 0.05


class Avatar:
    def __init__(self, scene: Scene) -> None:
        self.scene, figure, body = scene, scene.figure, scene.figure.body
        density = TEXELS_PER_PIXEL * scene.camera.pixels_per_m
        texture = texture_of(figure).at_most(density)
        skirt = body.faces[:, 0] >= len(body.vertices) - body.skirt_vertices
        self.plate, self.atlas = scene.plate, texture.atlas
        self.faces = np.concatenate([body.faces, body.faces[skirt, ::-1]])  # a skirt has an inside
        self.texels = np.concatenate([texture.corners, texture.corners[skirt, ::-1]])
        self.tint = np.r_[np.ones(len(body.faces)), np.full(skirt.sum(), LINING_BRIGHTNESS)][:, None]
        self.face_weights = body.weights[self.faces[:, 0]]
        self.on_arms = self.face_weights[:, [*ARMS[0], *ARMS[1]]].sum(axis=1) > 0.7
        self.giving_way_m = np.where(self.on_arms, GIVING_WAY_M["arms"], GIVING_WAY_M["trunk"])
        ears = body.points[KEYPOINT_ROWS][[KEYPOINTS.index("left_ear"), KEYPOINTS.index("right_ear")]]
        self.head_shrink = HEAD_SHRINK * body.share(Joint.HEAD)[:, None] ** 2 * (ears.mean(axis=0) - body.vertices)
        self.on_hands = body.share(Joint.LEFT_WRIST, Joint.RIGHT_WRIST)
        self.swing = Swing(body, scene.motion) if body.skirt_vertices else None

        density = min(2 * scene.camera.pixels_per_m, MOST_SHEET_TEXELS_PER_M)
        self.facing, self.likeness = facing_share(figure, scene.motion), likeness(figure, scene.motion)
        self.head = head_sheet(figure, density)
        self.whole = whole_sheet(figure, density) if self.likeness.any() else None
        enlargement = scene.camera.pixels_per_m / figure.portrait.camera.pixels_per_m
        self.softness_px = lens.edge_softness_px(figure.portrait) * enlargement

    def _transforms(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        motion = self.scene.motion
        return self.scene.figure.body.transforms(motion.rotations[index], motion.joints[index])

    def _moves_px(self, index: int) -> Float[np.ndarray, "faces 2"]:
        """How far each face travels while the shutter is open."""
        motion, body = self.scene.motion, self.scene.figure.body
        frames = np.clip([index - 1, index + 1], 0, len(motion) - 1)
        before, after = self.scene.camera.project(body.posed(motion.rotations[frames], motion.joints[frames]))[..., :2]
        return (after - before)[self.faces[:, 0]] * SHUTTER_S * motion.fps / 2

    def _lay(self, sheet: Sheet, drawn: Drawn, index: int, opacity: np.ndarray, giving_way_m: np.ndarray) -> None:
        pixels = self.scene.camera.project(Skin(sheet.weights, *self._transforms(index)).moved(sheet.points))
        values = np.column_stack([sheet.places, sheet.weights @ opacity])
        draw_sheet(drawn, pixels, sheet.faces, values, sheet.picture, giving_way_m)

    def frame(self, index: int) -> Frame:
        scene, body, frame = self.scene, self.scene.figure.body, self.plate.copy()
        skin = Skin(body.weights[VERTEX_ROWS], *self._transforms(index))
        vertices = skin.moved(body.vertices + self.facing[index] * self.head_shrink)
        vertices = self.swing.swung(vertices, index) if self.swing else vertices
        light = brightness(skin.turned(body.normals), self.on_hands)[self.faces] * self.tint
        cast_shadow(frame, scene.motion.joints[index], scene.camera)
        longest_px = lens.longest_streak_px(scene.camera.size)
        margin_px = longest_px + SHEET_MARGIN_M * scene.camera.pixels_per_m * (1 + 4 * self.likeness[index].max())
        pixels = scene.camera.project(vertices)
        drawn = draw_mesh(frame, pixels, self.faces, np.dstack([self.texels, light]), self.atlas, margin_px * 2)
        shade_under_arms(drawn, self.on_arms, scene.camera.pixels_per_m)
        lens.soften_outline(drawn, self.softness_px)
        if self.facing[index]:
            self._lay(self.head, drawn, index, np.full(24, self.facing[index]), self.giving_way_m)
        if self.whole and self.likeness[index].any():
            giving_way_m = self.giving_way_m + GIVING_WAY_M["photographed"] * (self.face_weights @ self.likeness[index])
            self._lay(self.whole, drawn, index, self.likeness[index], giving_way_m)
        lens.blur_movement(drawn, self._moves_px(index) * (1 - self.face_weights[:, [Joint.HEAD]]), longest_px)
        return frame


@contextmanager
def preparing(figure: Figure, background: Background) -> Iterator[None]:
    """While the block runs, another thread does what needs no dance."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(texture_of, figure)
        if not isinstance(background, Photo) and not figure.portrait.cut_out:
            pool.submit(empty_photo, figure)
        yield


def render(scene: Scene) -> Iterator[Frame]:
    return in_parallel(Avatar(scene).frame, len(scene.motion))
