"""Dance for a narrow frame: an arm that would leave it swings toward the camera instead.

One far-flung hand in a whole song would otherwise set the framing, and make the dancer small throughout.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from beatit_core.motion import rotations as rot
from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import ARMS, Joint

UNTOUCHED_PERCENTILE = 94  # of the frames, in which the arms are left as they are
FINGERS_M = 0.06
PUSH = np.array([-1.0, -1.3, -0.3])  # inward, forward and down, for each metre too far out
SMOOTHING_S, ROUNDS = 0.07, 4


def tuck_arms(motion: Motion) -> Motion:
    hands = [Joint.LEFT_HAND, Joint.RIGHT_HAND]
    extent = np.abs(motion.joints[..., 0])
    limit = max(
        np.percentile(extent[:, hands].max(axis=1), UNTOUCHED_PERCENTILE),
        extent[:, : Joint.LEFT_ELBOW].max() - FINGERS_M,
    )
    spread = SMOOTHING_S * motion.fps
    for _ in range(ROUNDS):
        rotations = motion.rotations.copy()
        for arm in ARMS:
            hand, push = motion.joints[:, arm[-1]], np.zeros((len(motion), 3))
            for side in (-1, 1):
                excess = maximum_filter1d(np.maximum(side * hand[:, 0] - limit, 0), round(2 * spread) | 1)
                push += gaussian_filter1d(excess, spread)[:, None] * PUSH * [side, 1, 1]
            reach = hand - motion.joints[:, arm[0]]
            rotations[:, arm] = rot.shortest_turn(reach, reach + push)[:, None] @ rotations[:, arm]
        motion = replace(motion, rotations=rotations)
    return motion
