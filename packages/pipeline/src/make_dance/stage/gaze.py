"""Keep the head near the angle at which it was photographed. From any other, the face would smear."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from beatit_core.motion import rotations as rot
from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import Y_UP_TO_Z_UP, Joint

FREEDOM_RAD = np.array([0.2, 0.3, 0.26])  # nodding, tilting and turning
COPIED_FREEDOM_RAD = np.array([0.45, 1.5, 0.5])
FRONTWARD = 0.1  # the share of a photographed sideways look that is taken out
NECK_RANGE_RAD = (0.9, 1.9)  # as the chest turns from the first angle to the second, the head gives up and follows it
SMOOTHING_S = 0.1


def _limited(moves: Float[np.ndarray, "*time 3"], freedom: Float[np.ndarray, " 3"]) -> Float[np.ndarray, "*time 3"]:
    return freedom * np.tanh(moves / freedom)


def _from_front(motion: Motion, joint: Joint) -> Float[np.ndarray, "time 3 3"]:
    return motion.rotations[:, joint] @ Y_UP_TO_Z_UP.T


def _with_head(motion: Motion, held: Float[np.ndarray, "time 3 3"]) -> Motion:
    rotations = motion.rotations.copy()
    away = np.interp(np.linalg.norm(rot.to_rotvec(_from_front(motion, Joint.CHEST)), axis=1), NECK_RANGE_RAD, (0, 1))
    share = gaussian_filter1d(away, SMOOTHING_S * motion.fps).clip(min=2 * away - 1)
    rotations[:, Joint.HEAD] = rot.blend(held, _from_front(motion, Joint.HEAD), share) @ Y_UP_TO_Z_UP
    return replace(motion, rotations=rotations)


def hold_gaze(motion: Motion, photographed: Motion) -> Motion:
    """The head keeps some of its movement, about the photo's angle."""
    # The tilt lies in the picture's plane, so it is free to go; the turn and the nod decide what the photo shows.
    _, nod, turn = Rotation.from_matrix(_from_front(photographed, Joint.HEAD)[0]).as_euler("YXZ")
    home = Rotation.from_euler("XZ", np.array([nod, turn]) * (1 - FRONTWARD)).as_matrix()
    moves = rot.to_rotvec(_from_front(motion, Joint.HEAD))
    held = rot.to_matrix(_limited(moves - np.median(moves, axis=0), FREEDOM_RAD)) @ home
    rotations = _with_head(motion, held).rotations
    rotations[:, Joint.NECK] = rot.blend(rotations[:, Joint.CHEST], rotations[:, Joint.HEAD], 0.55)
    return replace(motion, rotations=rotations)


def limit_gaze(motion: Motion, photographed: Motion) -> Motion:
    """The head looks where it did, as far as the photo can show that."""
    home = _from_front(photographed, Joint.HEAD)
    moves = rot.to_rotvec(_from_front(motion, Joint.HEAD) @ home.swapaxes(1, 2))
    usual = np.median(moves, axis=0)
    moves -= usual - _limited(usual, COPIED_FREEDOM_RAD / 2)  # or a head in profile would stay at its limit throughout
    return _with_head(motion, rot.to_matrix(_limited(moves, COPIED_FREEDOM_RAD)) @ home)
