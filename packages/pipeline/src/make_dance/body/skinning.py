"""Dual quaternion skinning (Kavan et al. 2007). Blending matrices instead would wring a raised arm thin."""

import numpy as np
from einops import rearrange
from jaxtyping import Float
from scipy import sparse
from scipy.spatial.transform import Rotation

from beatit_core.motion.skeleton import PARENTS

Vectors = Float[np.ndarray, "*time points 3"]
LINEAGE = np.linalg.inv(np.eye(24) - (np.arange(24)[:, None] == PARENTS)).round().astype(int)
"""1 where the row's joint is the column's, or lies between it and the pelvis."""
SLIGHT_WEIGHT = 0.002


def sparse_weights(weights: Float[np.ndarray, "points 24"]) -> sparse.csr_array:
    """For use in every frame. A dense product wakes threads that then spin while the encoder needs the cores."""
    kept = weights * (weights > SLIGHT_WEIGHT)
    return sparse.csr_array(kept / kept.sum(axis=1, keepdims=True))


class Skin:
    """One rigid movement for each point, blended from its bones'."""

    def __init__(
        self,
        weights: Float[np.ndarray, "points 24"] | sparse.csr_array,
        turns: Float[np.ndarray, "*time 24 3 3"],
        shifts: Float[np.ndarray, "*time 24 3"],
    ) -> None:
        real = Rotation.from_matrix(turns.reshape(-1, 3, 3), assume_valid=True).as_quat().reshape(*shifts.shape[:-1], 4)
        opposed = (real * real[..., [0, *PARENTS[1:]], :]).sum(axis=-1) < 0
        real *= 1 - 2 * (opposed @ LINEAGE % 2)[..., None]  # so that neighbours blend the short way round
        axis, cosine = real[..., :3], real[..., 3:]
        dual = [cosine * shifts + np.cross(shifts, axis), -(shifts * axis).sum(-1, keepdims=True)]
        bones = rearrange(np.concatenate([real, *dual], axis=-1), "... joint part -> joint (part ...)")
        blended = np.ascontiguousarray((weights @ bones).T).reshape(8, *shifts.shape[:-2], -1)
        blended /= np.sqrt((blended[:4] ** 2).sum(axis=0))
        # Coordinates come first, which makes every product below one pass over contiguous memory.
        self._axis, self._cosine, dual_axis, dual_cosine = blended[:3], blended[3], blended[4:7], blended[7]
        self._shift = self._cosine * dual_axis - dual_cosine * self._axis + _cross(self._axis, dual_axis)

    def _turn(self, vectors: Vectors, sense: int) -> Vectors:
        own = np.moveaxis(np.broadcast_to(vectors, (*self._cosine.shape, 3)), -1, 0).copy()
        return np.moveaxis(own + 2 * _cross(self._axis, _cross(self._axis, own) + sense * self._cosine * own), 0, -1)

    def turned(self, directions: Vectors) -> Vectors:
        return self._turn(directions, 1)

    def moved(self, points: Vectors) -> Vectors:
        return self._turn(points, 1) + np.moveaxis(self._shift, 0, -1)

    def moved_back(self, points: Vectors) -> Vectors:
        return self._turn(points - np.moveaxis(self._shift, 0, -1), -1)


def _cross(a: Float[np.ndarray, "3 *batch"], b: Float[np.ndarray, "3 *batch"]) -> Float[np.ndarray, "3 *batch"]:
    return np.stack([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
