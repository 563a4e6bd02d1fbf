"""A picture of nobody real: the mannequin, painted and stood in a studio."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float
from PIL import Image

from beatit_core.motion import rotations as rot
from beatit_core.motion.motion import Motion
from beatit_core.motion.pins import standing
from beatit_core.motion.skeleton import ARMS, FEET, Joint
from make_dance.body.mannequin import KEYPOINT_ROWS, Body, mannequin, vertex_normals
from make_dance.media.video import Frame
from make_dance.renderers.studio import studio_floor
from make_dance.stage.camera import Camera
from make_dance.stage.raster import NOTHING, interpolate, rasterise

CAMERA = Camera(2100, np.array([450.0, 690.0]), np.array([0, -4, 1.2]), (900, 1600))
SKIN, HAIR, LIPS, WHITE = (214, 160, 124), (52, 34, 28), (176, 84, 84), (240, 240, 236)
SHIRT, STRIPE, JEANS, IRIS = (226, 78, 58), (250, 208, 92), (50, 78, 128), (48, 36, 30)
TOWARD_LIGHT = np.array([-0.35, -0.8, 0.48])


def pose() -> Motion:
    """Standing, with the arms a little out."""
    rest = standing()
    rotations = rest.rotations.copy()
    for arm, sign in zip(ARMS, (-1, 1), strict=True):
        rotations[:, arm] = rot.to_matrix(np.array([0, 0.28 * sign, 0])) @ rotations[:, arm]
    return replace(rest, rotations=rotations, offsets=mannequin()[0].offsets).grounded()


def _paint(
    body: Body, points: Float[np.ndarray, "height width 3"], shares: Float[np.ndarray, "height width 3"]
) -> np.ndarray:
    """Colours by place on the body in its bind pose."""
    head, arms, feet = np.moveaxis(shares > 0.5, -1, 0)
    side, height, depth = np.abs(points[..., 0]), points[..., 1], points[..., 2]
    nose, eye = body.points[KEYPOINT_ROWS][:2]
    neck = body.joints[Joint.NECK, 1]

    def oval(x: float, y: float, width: float, tall: float) -> np.ndarray:
        return head & (depth > nose[2] - 0.08) & (np.hypot((side - x) / width, (height - y) / tall) < 1)

    shirt = (height > -0.04) & (height < neck - 0.04 + 0.6 * side) & ~(arms & (height < neck - 0.23))
    smile = oval(0, nose[1] - 0.024, 0.027, 0.02) & ~oval(0, nose[1] - 0.008, 0.04, 0.023)
    layers = [
        (~arms & (height < 0), JEANS),
        (shirt, SHIRT),
        (shirt & (np.abs(height - 0.24) < 0.035) & ~arms, STRIPE),
        (feet, WHITE),
        (head & (height > eye[1] + 0.05 - 9 * side**2 - 0.3 * (nose[2] - 0.03 - depth).clip(min=0)), HAIR),
        (oval(eye[0], eye[1] + 0.02, 0.018, 0.0035), HAIR),
        (oval(eye[0], eye[1], 0.014, 0.0065), WHITE),
        (oval(eye[0], eye[1], 0.0065, 0.0065), IRIS),
        (oval(0, nose[1] - 0.006, 0.014, 0.005), (178, 122, 94)),
        (smile, LIPS),
    ]
    return np.select(
        [where[..., None] for where, _ in reversed(layers)], [colour for _, colour in reversed(layers)], SKIN
    )


def draw() -> Frame:
    body, posed = mannequin()[0], pose()
    vertices = body.posed(posed.rotations[0], posed.joints[0])
    double = CAMERA.window(np.zeros(2), 2, (2 * CAMERA.size[0], 2 * CAMERA.size[1]))
    corners = double.project(vertices)[body.faces]
    seen = rasterise(corners, *double.size)
    shares = [body.share(*joints) for joints in ((Joint.HEAD,), (*ARMS[0], *ARMS[1]), FEET)]
    light = 0.55 + 0.5 * (vertex_normals(vertices, body.faces) @ TOWARD_LIGHT).clip(min=0)
    covered = seen != NOTHING
    values = interpolate(seen, corners, np.column_stack([body.vertices, *shares, light])[body.faces])[covered]
    picture = studio_floor(double)
    picture[covered] = (_paint(body, values[:, :3], values[:, 3:6]) * values[:, 6:]).clip(0, 255)
    return cv2.resize(picture, CAMERA.size, interpolation=cv2.INTER_AREA)


def write_photo(path: Path) -> Path:
    Image.fromarray(draw()).save(path, compress_level=1)
    return path
