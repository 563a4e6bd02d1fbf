"""The outline of a person's matte, and matching a mesh to it."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage
from scipy.spatial import KDTree

from make_dance.body.portrait import Portrait

OUTLINE_STEP_PX = 3
NORMAL_WORTH_M = 0.09  # in matching, a unit of difference between normals counts as this distance
RIM_COSINE = 0.45  # a vertex whose normal is turned this little toward or from the camera lies on the outline


@dataclass(frozen=True)
class Silhouette:
    points: Float[np.ndarray, "points 2"]
    normals: Float[np.ndarray, "points 2"]
    outside_m: Float[np.ndarray, "height width"]
    """The distance to the matte; zero inside it and beyond the photo's edge, where nothing is known."""
    pixels_per_m: float

    def match(
        self, pixels: Float[np.ndarray, "vertices 2"], normals: Float[np.ndarray, "vertices 3"]
    ) -> Int[np.ndarray, " points"]:
        """For each point of the outline, the nearest vertex on a rim of the mesh that faces the same way."""
        rim = np.flatnonzero(np.abs(normals[:, 1]) < RIM_COSINE)
        worth = NORMAL_WORTH_M * self.pixels_per_m
        tree = KDTree(np.column_stack([pixels[rim], normals[rim][:, [0, 2]] * [worth, -worth]]))
        return rim[tree.query(np.column_stack([self.points, self.normals * worth]))[1]]


def sample(image: np.ndarray, pixels: Float[np.ndarray, "*batch 2"]) -> np.ndarray:
    """The pixels of `image` that cover these positions, or the nearest ones."""
    columns, rows = np.moveaxis(pixels.astype(int), -1, 0)
    return image[rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)]


def trace(portrait: Portrait, ignored: Bool[np.ndarray, "height width"]) -> Silhouette:
    """The outline, less its `ignored` stretches and those where the photo's edge cuts the person."""
    inside = portrait.matte > 0.5
    contours = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    points = np.concatenate([contour[::OUTLINE_STEP_PX, 0] for contour in contours]) + 0.5
    points = points[portrait.contains(points, margin=3) & ~sample(ignored, points)]
    soft = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 3)
    normals = -np.stack([sample(slope, points) for slope in np.gradient(soft)[::-1]], axis=1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    known = portrait.contains(np.indices(inside.shape)[::-1].transpose(1, 2, 0), margin=2)
    scale = portrait.camera.pixels_per_m
    return Silhouette(points + normals / 2, normals, ndimage.distance_transform_edt(~inside & known) / scale, scale)
