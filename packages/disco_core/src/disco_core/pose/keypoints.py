"""OpenPose's 18 points. A pose is (18, 2) pixels from the top left corner, with NaN for a point that is not seen."""

import json
from enum import IntEnum
from pathlib import Path

import numpy as np
from jaxtyping import Float

from dance_common.files import atomic_write

Pose = Float[np.ndarray, "*frames 18 2"]


class Point(IntEnum):
    NOSE = 0
    NECK = 1
    RIGHT_SHOULDER = 2
    RIGHT_ELBOW = 3
    RIGHT_WRIST = 4
    LEFT_SHOULDER = 5
    LEFT_ELBOW = 6
    LEFT_WRIST = 7
    RIGHT_HIP = 8
    RIGHT_KNEE = 9
    RIGHT_ANKLE = 10
    LEFT_HIP = 11
    LEFT_KNEE = 12
    LEFT_ANKLE = 13
    RIGHT_EYE = 14
    LEFT_EYE = 15
    RIGHT_EAR = 16
    LEFT_EAR = 17


COCO_SOURCES = [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]  # COCO has no neck


def from_coco(points: Float[np.ndarray, "*frames 17 2"]) -> Pose:
    """The neck is put half-way between the shoulders."""
    pose = points[..., COCO_SOURCES, :].astype(float)
    pose[..., Point.NECK, :] = pose[..., [Point.LEFT_SHOULDER, Point.RIGHT_SHOULDER], :].mean(axis=-2)
    return pose


def write_poses(path: Path, poses: Pose, size: tuple[int, int], fps: float) -> None:
    """ComfyUI's POSE_KEYPOINT layout: a list of OpenPose frames, in which a missing point is three zeros."""
    seen = ~np.isnan(poses[..., :1])
    triples = np.where(seen, np.concatenate([poses.round(2), seen], axis=-1), 0).reshape(len(poses), -1)
    canvas = {"canvas_width": size[0], "canvas_height": size[1], "fps": fps}
    frames = [{"version": 1.3, "people": [{"pose_keypoints_2d": row}], **canvas} for row in triples.tolist()]
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(frames))
