"""Put a copied dance on another body. Its feet were planted in tracking, so it is changed as little as can be."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from beatit_core.motion import skeleton
from beatit_core.motion.contacts import detect_contacts
from beatit_core.motion.footlock import lock_feet
from beatit_core.motion.motion import FPS, Motion
from make_dance.body.figure import Figure
from make_dance.stage.camera import Size
from make_dance.stage.config import StageConfig
from make_dance.stage.framing import frame_as_photo, frame_dance
from make_dance.stage.gaze import hold_gaze
from make_dance.stage.scene import Background, Scene


def _on_bones(dance: Motion, offsets: Float[np.ndarray, "24 3"]) -> Motion:
    """The same rotations. The feet go where the performer's went, in steps scaled to the legs."""
    stride, moved = skeleton.leg_length(offsets) / skeleton.leg_length(dance.offsets), replace(dance, offsets=offsets)
    wanted, reached = (motion.joints[:, skeleton.FEET] for motion in (dance, moved))
    shift = stride * wanted.mean(axis=1) - reached.mean(axis=1)
    shift[:, 2] = stride * wanted[..., 2].min(axis=1) - reached[..., 2].min(axis=1)
    return moved.shifted(shift)


def on_standard_skeleton(dance: Motion) -> Motion:
    """As motion files hold it: on SMPL's bones, at 30 frames a second, with the feet locked."""
    motion = _on_bones(dance.resampled(FPS), skeleton.REST_OFFSETS_M).grounded()
    return lock_feet(motion, detect_contacts(motion))


def stage_copy(
    figure: Figure,
    dance: Motion,
    size: Size,
    fps: float,
    background: Background,
    config: StageConfig,
    *,
    as_photo: bool,
) -> Scene:
    motion = _on_bones(dance, figure.body.offsets)
    motion = (hold_gaze(motion, figure.pose) if config.hold_gaze else motion).resampled(fps)
    return Scene(
        figure, motion, frame_as_photo(figure, size) if as_photo else frame_dance(figure, motion, size), background
    )
