"""Any humanoid skeleton's animation, and how it is moved onto SMPL's joints.

Rigs disagree on names (`LeftShoulder` is a collar in one and an upper arm in the next), so only the hands, feet and
head are found by name, and the rest by walking up from them.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from jaxtyping import Float

from beatit_core.motion import rotations as rot
from beatit_core.motion import skeleton
from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import ARMS, LEGS, REST_OFFSETS_M, Y_UP_TO_Z_UP, Joint
from dance_common import InputError

BONE_NAMES = [  # Mixamo's, which retargeting tools recognise, in SMPL's order
    *("Hips", "LeftUpLeg", "RightUpLeg", "Spine", "LeftLeg", "RightLeg", "Spine1", "LeftFoot", "RightFoot", "Spine2"),
    *("LeftToeBase", "RightToeBase", "Neck", "LeftShoulder", "RightShoulder", "Head", "LeftArm", "RightArm"),
    *("LeftForeArm", "RightForeArm", "LeftHand", "RightHand", "LeftHandMiddle1", "RightHandMiddle1"),
]
SIDES = (r"left|(^|[^a-z])l([^a-z]|$)|^l(hand|foot|wrist)", r"right|(^|[^a-z])r([^a-z]|$)|^r(hand|foot|wrist)")
HELPER_BONES = re.compile("twist|roll")
RELAXED_COLLAR_RAD = 0.25  # other rigs rest with their shoulders this much lower than SMPL's
HUMAN_REST_POSE = 0.6  # the least uprightness at which a rest pose is a T or an A, and not a heap of bones


@dataclass(frozen=True)
class Rig:
    """Parents come before their children. Frame 0 is the rest pose, and the animation follows it."""

    names: list[str]
    parents: list[int]
    rotations: Float[np.ndarray, "1+time bones 3 3"]
    translations: Float[np.ndarray, "1+time bones 3"]
    """Like the rotations, relative to the parent."""
    fps: float

    def in_world(self) -> tuple[np.ndarray, np.ndarray]:
        rotations, positions = self.rotations.copy(), self.translations.copy()
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                positions[:, bone] = positions[:, parent] + rot.rotate(rotations[:, parent], positions[:, bone])
                rotations[:, bone] = rotations[:, parent] @ rotations[:, bone]
        return rotations, positions

    def find(self, *patterns: str) -> list[int]:
        """The first bone whose name matches every pattern, followed by its ancestors."""
        names = [name.lower().split(":")[-1] for name in self.names]
        chain = [next(bone for bone, name in enumerate(names) if all(re.search(pattern, name) for pattern in patterns))]
        while self.parents[chain[-1]] >= 0:
            chain.append(self.parents[chain[-1]])
        return [bone for bone in chain if not HELPER_BONES.search(names[bone])]


def y_up_channels(motion: Motion) -> tuple[Float[np.ndarray, "time 24 3 3"], Float[np.ndarray, "time 3"]]:
    """Parent-relative rotations and the root's path, as BVH and glTF want them."""
    upright = motion.transformed(Y_UP_TO_Z_UP.T)
    return skeleton.to_local(upright.rotations), upright.root


def _match_bones(rig: Rig) -> list[int]:
    """For each of SMPL's joints, the bone that drives it."""
    source, neck = [0] * 24, rig.find("head")
    arms = [rig.find(side, "wrist|hand") for side in SIDES]
    legs = [rig.find(side, "ankle|foot") for side in SIDES]
    chest = next(bone for bone in arms[0] if bone in arms[1])
    pelvis = next(bone for bone in legs[0] if bone in legs[1])
    for arm, leg, own_arm, own_leg, collar in zip(
        arms, legs, ARMS, LEGS, (Joint.LEFT_COLLAR, Joint.RIGHT_COLLAR), strict=True
    ):
        for joint, bone in zip((collar, *own_arm, *own_leg), (*arm[3::-1], arm[0], *leg[2::-1], leg[0]), strict=True):
            source[joint] = bone
    spine = [bone for bone in arms[0][arms[0].index(chest) :] if bone not in legs[0]][::-1] or [chest]
    source[Joint.PELVIS], source[Joint.HEAD], source[Joint.NECK] = pelvis, neck[0], neck[1]
    source[Joint.BELLY], source[Joint.SPINE], source[Joint.CHEST] = spine[0], spine[len(spine) // 2], chest
    return source


def _reference_pose(joints: Float[np.ndarray, "1+time 24 3"]) -> tuple[int, Float[np.ndarray, "24 3 3"]]:
    """A frame in which the body stands straight, and the world rotations that put SMPL in the same pose."""
    hips, shoulders = (joints[:, [left[0], right[0]]] for left, right in (LEGS, ARMS))
    left = rot.unit(hips[:, 0] - hips[:, 1])
    front = rot.unit(np.cross(left, shoulders.mean(axis=1) - hips.mean(axis=1)))
    up = np.cross(front, left)
    alignments = [
        (rot.unit(joints[:, leg[bone]] - joints[:, leg[bone + 1]]) * up).sum(-1) for leg in LEGS for bone in (0, 1)
    ]
    alignments += [
        (rot.unit(shoulders[:, 0] - shoulders[:, 1]) * left).sum(-1),
        (rot.unit(joints[:, Joint.HEAD] - hips.mean(axis=1)) * up).sum(-1),
    ]
    uprightness = np.min(alignments, axis=0)
    frame = 0 if uprightness[0] > HUMAN_REST_POSE else int(uprightness.argmax())
    upward = rot.unit(shoulders[frame].mean(axis=0) - joints[frame, [Joint.LEFT_ANKLE, Joint.RIGHT_ANKLE]].mean(axis=0))
    pose = np.tile(rot.orthonormalise(np.stack([left[frame], upward], axis=1)), (24, 1, 1))
    for limb in (*LEGS, *ARMS):
        for step, (joint, child) in enumerate(pairwise(limb[:3])):
            turn = rot.shortest_turn(pose[joint] @ REST_OFFSETS_M[child], joints[frame, child] - joints[frame, joint])
            carried = list(limb[step:] if limb in ARMS else limb[step:2])  # feet stay level
            pose[carried] = turn @ pose[carried]
    pose[[Joint.LEFT_COLLAR, Joint.RIGHT_COLLAR]] @= rot.about_z(np.array([-1, 1]) * RELAXED_COLLAR_RAD)
    return frame, pose


def rig_to_motion(rig: Rig, path: Path) -> Motion:
    """Our own files come back as they were. Others are scaled to SMPL's legs, stood on the floor and faced forward."""
    if not (np.isfinite(rig.rotations).all() and np.isfinite(rig.translations).all()):
        raise InputError(f"{path}: it holds NaNs; export the motion again.")
    rotations, positions = rig.in_world()
    if set(BONE_NAMES) <= set(rig.names):
        own = [rig.names.index(name) for name in BONE_NAMES]
        if np.allclose(positions[0, own] - positions[0, own[0]], skeleton.rest_joints(), atol=1e-4) and np.allclose(
            rotations[0, own], np.eye(3)
        ):
            return Motion(rotations[1:, own], positions[1:, own[0]], rig.fps).transformed(Y_UP_TO_Z_UP)
    try:
        source = _match_bones(rig)
    except (StopIteration, ValueError, IndexError) as error:
        raise InputError(
            f"{path}: no humanoid was found in it; its bones must name a head, and left and right hands and feet."
        ) from error
    rotations, joints = rotations[:, source], positions[:, source]
    frame, pose = _reference_pose(joints)
    turned = rotations[1:] @ rotations[frame].swapaxes(-1, -2) @ pose
    leg = skeleton.leg_length(joints[frame] - joints[frame, skeleton.PARENTS])
    if leg <= 0:
        raise InputError(f"{path}: its legs have no length; export the motion again with its bone offsets.")
    hips = [Joint.LEFT_HIP, Joint.RIGHT_HIP]
    root = joints[1:, hips].mean(axis=1) * skeleton.leg_length(REST_OFFSETS_M) / leg - turned[:, 0] @ REST_OFFSETS_M[
        hips
    ].mean(axis=0)
    height = (joints[1:, Joint.HEAD] - joints[1:, Joint.LEFT_ANKLE]).mean(axis=0)
    up = np.sign(height) * (np.abs(height) == np.abs(height).max())
    return (
        Motion(turned, root, rig.fps).transformed(rot.shortest_turn(up, np.array([0.0, 0.0, 1.0]))).centred().grounded()
    )
