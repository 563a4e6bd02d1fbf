"""A staged dance: everything that a renderer needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from beatit_core.motion.motion import Motion
from disco_core.pose.keypoints import Pose
from make_dance.body.figure import Figure
from make_dance.body.retarget import retarget
from make_dance.media.photo import Photo
from make_dance.stage import plate
from make_dance.stage.camera import Camera, Size
from make_dance.stage.config import StageConfig
from make_dance.stage.framing import Framing, frame_as_photo, frame_dance
from make_dance.stage.gaze import hold_gaze
from make_dance.stage.openpose import project_to_openpose
from make_dance.stage.reach import tuck_arms

CLOSE_SHOT_HOMING = 5  # times the usual; with the feet out of sight, no step is needed to get back
Background = Photo | Literal["blur"] | None


@dataclass(frozen=True)
class Scene:
    figure: Figure
    motion: Motion
    """On the figure's bones, at the video's frame rate."""
    framing: Framing
    background: Background

    @property
    def camera(self) -> Camera:
        return self.framing.camera

    @cached_property
    def plate(self) -> plate.Plate:
        if isinstance(self.background, Photo):
            return plate.picture_plate(self.background, self.camera.size)
        return (plate.blurred_plate if self.background else plate.photo_plate)(self.figure, self.framing)

    @cached_property
    def poses(self) -> Pose:
        return project_to_openpose(self.figure.body, self.motion, self.camera)


def stage(
    figure: Figure,
    dance: Motion,
    size: Size,
    fps: float,
    frames: int,
    background: Background,
    config: StageConfig,
    *,
    as_photo: bool,
) -> Scene:
    """With no homing, the dance plays as recorded, from where the photo's person stands."""
    homing, body = config.homing, figure.body
    if not homing:
        motion = retarget(dance.shifted(-dance.root[0] * [1, 1, 0]), body)
    elif not figure.portrait.shows_feet:
        motion = retarget(dance, body, homing * CLOSE_SHOT_HOMING)
    else:
        motion = retarget(dance, body, homing)
        motion = tuck_arms(motion) if size[0] < size[1] else motion
    motion = hold_gaze(motion, figure.pose) if config.hold_gaze else motion
    motion = replace(motion.at(np.arange(frames) / fps), fps=fps)
    framing = frame_as_photo(figure, size) if as_photo else frame_dance(figure, motion, size)
    return Scene(figure, motion, framing, background)
