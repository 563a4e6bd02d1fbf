"""The person of a photo in 3D."""

from dataclasses import dataclass, replace

import numpy as np

from beatit_core.motion.motion import Motion
from make_dance.body.clothing import dress
from make_dance.body.fit import fit_body
from make_dance.body.mannequin import Body
from make_dance.body.portrait import Portrait
from make_dance.body.silhouette import trace
from make_dance.body.skirt import add_skirt, find_hem

FIT_PIXELS_PER_M = 260


@dataclass(frozen=True)
class Figure:
    body: Body
    pose: Motion
    """One frame: the photo's pose, standing on the floor at the origin."""
    portrait: Portrait
    """Its camera sees `pose` where the person is in the photo."""


def build_figure(portrait: Portrait) -> Figure:
    crop = portrait.cropped(FIT_PIXELS_PER_M)
    hem = find_hem(crop)
    silhouette = trace(crop, hem.covered if hem else np.zeros(crop.matte.shape, bool))
    body, pose = fit_body(crop, silhouette)
    body = dress(body, pose, crop.camera, silhouette)
    if hem:
        body = add_skirt(body, pose, crop, hem)
    spot = np.array([*pose.root[0, :2], body.posed(pose.rotations[0], pose.joints[0])[:, 2].min()])
    camera = replace(portrait.camera, position_m=portrait.camera.position_m - spot)
    return Figure(body, pose.shifted(-spot), replace(portrait, camera=camera))
