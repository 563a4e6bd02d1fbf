"""fairmotion's kinetic and geometric features, behind Div_k, Div_m and FID_k.

They follow the definitions in the AIST++ API, on motion at 60 fps. The acceleration is the true one: Bailando's copy
misplaces a bracket there, so its published values cannot be compared with these.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import uniform_filter1d

from beatit_core.motion.motion import Motion
from beatit_core.motion.rotations import unit
from beatit_core.motion.skeleton import Joint, rest_joints

FEATURE_FPS, AVERAGED_FRAMES = 60, 5
ASSUMED_FPS = 120  # the geometric speed tests take this for the rate, whatever it is
Relation = Bool[np.ndarray, " time"]


def kinetic_features(motion: Motion) -> Float[np.ndarray, " 72"]:
    """For each joint: mean squared horizontal speed, mean squared vertical speed, and mean acceleration."""
    velocity = np.diff(motion.resampled(FEATURE_FPS).joints, axis=0) * FEATURE_FPS
    acceleration = uniform_filter1d(np.diff(velocity, axis=0) * FEATURE_FPS, AVERAGED_FRAMES, axis=0)
    squared = uniform_filter1d(velocity, AVERAGED_FRAMES, axis=0) ** 2
    features = (squared[..., :2].sum(axis=-1), squared[..., 2], np.linalg.norm(acceleration, axis=-1))
    return np.stack([values.mean(axis=0) for values in features], axis=-1).ravel()


def geometric_features(motion: Motion) -> Float[np.ndarray, " 32"]:
    """The share of the time that each of 32 relations holds (after Müller et al. 2005)."""
    joints = motion.resampled(FEATURE_FPS).joints.swapaxes(0, 1)
    at, velocity, rest = joints[:, 1:], np.diff(joints, axis=1) * ASSUMED_FPS, rest_joints()
    humerus, shoulder_width, hip_width = (
        np.linalg.norm(rest[a] - rest[b])
        for a, b in (
            (Joint.LEFT_SHOULDER, Joint.LEFT_ELBOW),
            (Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER),
            (Joint.LEFT_HIP, Joint.RIGHT_HIP),
        )
    )
    root, belly, chest, neck = Joint.PELVIS, Joint.BELLY, Joint.CHEST, Joint.NECK
    height, downward = at[..., 2] - at[..., 2].min(axis=0), at[root] - at[neck]

    def along(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return (vectors * unit(direction)).sum(axis=-1)

    def normal(a: int, b: int, c: int) -> np.ndarray:
        return np.cross(at[c] - at[a], at[b] - at[a])

    def angle_between(first: np.ndarray, second: np.ndarray, low: float, high: float) -> Relation:
        degrees = np.degrees(np.arccos(along(unit(first), second).clip(-1, 1)))
        return (low < degrees) & (degrees < high)

    def moves_toward(origin: int, target: int, mover: int, humeri: float) -> Relation:
        return along(velocity[mover] - velocity[origin], at[target] - at[origin]) > humeri * humerus

    def is_fast(joint: int, humeri: float) -> Relation:
        return np.linalg.norm(velocity[joint], axis=-1) > humeri * humerus

    relations = []
    for side, other in (("RIGHT", "LEFT"), ("LEFT", "RIGHT")):
        hip, knee, ankle, shoulder, elbow, wrist = (
            Joint[f"{side}_{name}"] for name in ("HIP", "KNEE", "ANKLE", "SHOULDER", "ELBOW", "WRIST")
        )
        far_hip, far_toe, far_wrist = (Joint[f"{other}_{name}"] for name in ("HIP", "TOE", "WRIST"))
        relations += [
            along(velocity[wrist] - velocity[neck], normal(neck, hip, far_hip)) > 1.8 * humerus,
            along(at[wrist] - at[neck], at[neck] - at[chest]) > 0.2 * humerus,
            angle_between(at[shoulder] - at[elbow], at[wrist] - at[elbow], 0, 110),
            moves_toward(wrist, root, far_wrist, 1.4),
            is_fast(wrist, 2.5),
            along(at[ankle] - at[root], normal(root, far_hip, far_toe)) > 0.38 * humerus,
            height[ankle] > 1.2 * humerus,
            angle_between(at[hip] - at[knee], at[ankle] - at[knee], 0, 110),
            is_fast(ankle, 2.5),
            angle_between(downward, at[elbow] - at[shoulder], 25, 180),
            angle_between(downward, at[knee] - at[hip], 50, 180),
            height[wrist] < 1.2 * humerus,
            moves_toward(belly, chest, chest, 1.8),  # meant for the wrist, but the reference passes the chest
        ]
    relations += [
        along(at[Joint.RIGHT_WRIST] - at[Joint.LEFT_WRIST], at[Joint.RIGHT_SHOULDER] - at[Joint.LEFT_SHOULDER])
        > 2.5 * shoulder_width,
        moves_toward(Joint.LEFT_WRIST, Joint.RIGHT_WRIST, Joint.RIGHT_WRIST, 1.4),
        along(at[Joint.RIGHT_ANKLE] - at[Joint.LEFT_ANKLE], at[Joint.RIGHT_HIP] - at[Joint.LEFT_HIP]) > 2.1 * hip_width,
        along(at[root] - at[Joint.RIGHT_ANKLE], normal(Joint.RIGHT_ANKLE, neck, Joint.LEFT_ANKLE)) > 0.5 * humerus,
        angle_between(downward, np.array([0.0, 0.0, 1.0]), 70, 110),
        is_fast(root, 2.3),
    ]
    return np.mean(relations, axis=1)
