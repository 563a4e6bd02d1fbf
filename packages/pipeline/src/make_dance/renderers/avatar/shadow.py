"""A soft shadow on the floor: dark and tight under what touches it, faint and wide under what is higher."""

import numpy as np
from jaxtyping import Float, UInt8

from beatit_core.motion.skeleton import FEET
from make_dance.stage.camera import Camera

FOOT_DARKNESS, BODY_DARKNESS = 0.8, 0.025
CONTACT_RADIUS_M, SPREAD_PER_M, LIFT_OFF_M = 0.05, 0.13, 0.12
ANKLE_HEIGHT_M = 0.07
LEAST_ROUNDNESS = 0.3  # the fitted camera is lower than most real ones, and would flatten the shadow to a line
REACH_RADII = 3


def cast_shadow(frame: UInt8[np.ndarray, "height width 3"], joints: Float[np.ndarray, "24 3"], camera: Camera) -> None:
    heights, darkness = np.maximum(joints[:, 2] - ANKLE_HEIGHT_M, 0), np.full(len(joints), BODY_DARKNESS)
    darkness[FEET] += FOOT_DARKNESS * np.exp(-heights[FEET] / LIFT_OFF_M)
    across, down, depth = camera.project(joints * [1, 1, 0]).T
    radii = (CONTACT_RADIUS_M + SPREAD_PER_M * heights) * camera.focal_px / depth
    flattened = radii * np.maximum(camera.position_m[2] / depth, LEAST_ROUNDNESS)
    spans, blobs = [], []
    for centres, sizes, limit in ((down, flattened, frame.shape[0]), (across, radii, frame.shape[1])):
        first, last = np.clip(
            [(centres - REACH_RADII * sizes).min(), (centres + REACH_RADII * sizes).max()], 0, limit
        ).astype(int)
        spans.append(slice(first, last))
        blobs.append(
            np.exp(-(((np.arange(first, last) - centres[:, None]) / sizes[:, None]) ** 2) / 2).astype(np.float32)
        )
    floor = frame[spans[0], spans[1]]
    floor[:] = floor * np.exp(-(blobs[0].T * darkness.astype(np.float32)) @ blobs[1])[..., None] + np.float32(0.5)
