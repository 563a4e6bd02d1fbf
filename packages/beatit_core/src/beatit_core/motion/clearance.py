"""Keep the arms out of the torso, which is taken to be an elliptic tube from the hips to the shoulders."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from beatit_core.motion import rotations as rot
from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import ARMS, Joint

Points = Float[np.ndarray, "time 3"]
SMOOTHING_S = 0.06
TUBE_END_M = 0.08  # over which the tube narrows to nothing, above the shoulders and below the hips
BELOW_PELVIS_M = 0.15
ROUNDS = 3


@dataclass(frozen=True)
class Torso:
    """How near an arm's bones may come to the spine: the torso's half-size plus some of the arm's thickness."""

    half_width_m: float = 0.16
    half_depth_m: float = 0.125


def escape(motion: Motion, points: Points, torso: Torso) -> Points:
    """The move, straight away from the spine, that takes each point to the torso's surface; zero outside it."""
    joints = motion.joints
    bottom = joints[:, Joint.PELVIS]
    spine = joints[:, [Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER]].mean(axis=1) - bottom
    up, length = rot.unit(spine), np.linalg.norm(spine, axis=-1)
    front = rot.unit(np.cross(motion.rotations[:, Joint.SPINE, :, 0], up))
    left = np.cross(up, front)
    x, height, z = (((points - bottom) * axis).sum(-1) for axis in (left, up, front))
    girth = np.clip(np.minimum(length - height, height + BELOW_PELVIS_M) / TUBE_END_M, 0, 1)
    radius = np.hypot(x / torso.half_width_m, z / torso.half_depth_m)
    outward = (x[:, None] * left + z[:, None] * front) / np.maximum(radius, 0.3)[:, None]
    return np.maximum(girth - radius, 0)[:, None] * outward


def clear_torso(motion: Motion, torso: Torso, freedom: Float[np.ndarray, " time"] | float = 1.0) -> Motion:
    """Swing each upper arm and forearm, smoothly, until elbow, forearm, wrist and hand lie outside the torso."""

    def smooth(moves: Points) -> Points:
        return gaussian_filter1d(moves, SMOOTHING_S * motion.fps, axis=0) * np.reshape(freedom, (-1, 1))

    for _ in range(ROUNDS):
        joints, rotations = motion.joints, motion.rotations.copy()
        for shoulder, elbow, wrist, hand in ARMS:
            forearm = escape(motion, (joints[:, elbow] + joints[:, wrist]) / 2, torso)
            at_elbow, at_wrist, at_hand = (escape(motion, joints[:, joint], torso) for joint in (elbow, wrist, hand))
            upper, lower = joints[:, elbow] - joints[:, shoulder], joints[:, wrist] - joints[:, elbow]
            lift = rot.shortest_turn(upper, upper + smooth(at_elbow + forearm / 2))
            carried = rot.rotate(lift, upper) - upper
            turn = rot.shortest_turn(lower, lower + smooth((at_wrist + at_hand + forearm) / 2) - carried / 2)
            rotations[:, shoulder] = lift @ rotations[:, shoulder]
            rotations[:, [elbow, wrist, hand]] = turn[:, None] @ rotations[:, [elbow, wrist, hand]]
        motion = replace(motion, rotations=rotations)
    return motion
