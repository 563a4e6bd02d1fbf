"""Keep the head near the angle at which it was photographed. From any other, the face would smear."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from beatit_core.motion import rotations as rot
from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import Y_UP_TO_Z_UP, Joint

FREEDOM_RAD = np.array([0.2, 0.3, 0.26])  # nodding, tilting and turning
FRONTWARD = 0.1  # the share of a photographed sideways look that is taken out
NECK_RANGE_RAD = (0.9, 1.9)  # as the chest turns from the first angle to the second, the head gives up and follows it
SMOOTHING_S = 0.1


def hold_gaze(motion: Motion, photographed: Motion) -> Motion:
    rotations = motion.rotations.copy()
    danced, chest = (rotations[:, joint] @ Y_UP_TO_Z_UP.T for joint in (Joint.HEAD, Joint.CHEST))
    # The tilt lies in the picture's plane, so it is free to go; the turn and the nod decide what the photo shows.
    _, nod, turn = Rotation.from_matrix(photographed.rotations[0, Joint.HEAD] @ Y_UP_TO_Z_UP.T).as_euler("YXZ")
    home = Rotation.from_euler("XZ", np.array([nod, turn]) * (1 - FRONTWARD)).as_matrix()
    moves = rot.to_rotvec(danced)
    held = rot.to_matrix(FREEDOM_RAD * np.tanh((moves - np.median(moves, axis=0)) / FREEDOM_RAD)) @ home
    away = np.interp(np.linalg.norm(rot.to_rotvec(chest), axis=1), NECK_RANGE_RAD, (0, 1))
    share = gaussian_filter1d(away, SMOOTHING_S * motion.fps).clip(min=2 * away - 1)
    rotations[:, Joint.HEAD] = rot.blend(held, danced, share) @ Y_UP_TO_Z_UP
    rotations[:, Joint.NECK] = rot.blend(rotations[:, Joint.CHEST], rotations[:, Joint.HEAD], 0.55)
    return replace(motion, rotations=rotations)
