"""Pose and reshape the mannequin until it matches a portrait's keypoints and outline."""

from dataclasses import replace

import numpy as np
import roma
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from beatit_core.motion import rotations as rot
from beatit_core.motion import skeleton
from beatit_core.motion.motion import Motion
from beatit_core.motion.pins import standing
from beatit_core.motion.skeleton import Joint
from make_dance.body.mannequin import (
    JOINT_ROWS,
    KEYPOINT_ROWS,
    KEYPOINTS,
    VERTEX_ROWS,
    Body,
    bone_transforms,
    mannequin,
    rest_offsets,
    skin,
)
from make_dance.body.portrait import Portrait
from make_dance.body.silhouette import Silhouette

KEYPOINT_STEPS, OUTLINE_STEPS, STEPS_PER_MATCH = 70, 130, 10
VERTEX_STRIDE = 3
KEYPOINT_TOLERANCE_M = {
    "nose": 0.008,
    "eye": 0.008,
    "ear": 0.02,
    "hip": 0.04,
    "shoulder": 0.025,
    "heel": 0.03,
    "index": 0.03,
}
OTHER_TOLERANCE_M, OUTLINE_TOLERANCE_M = 0.02, 0.015
OUTLINE_WORTH, OUTSIDE_WORTH = 45.0, 90.0  # in keypoints
DIRECTION_TOLERANCE = {  # of the detector's depth along a limb, as a sine: it is good for arms and poor for legs
    ("shoulder", "elbow"): 0.3,
    ("elbow", "wrist"): 0.2,
    ("hip", "knee"): 0.5,
    ("knee", "ankle"): 0.9,
    ("heel", "toe"): 0.4,
}
ACROSS_TOLERANCE = {"shoulder": 0.12, "hip": 0.15, "ear": 0.2}
LEFT_FREEDOM_RAD = {  # about each of the rest pose's axes: left, up and forward
    Joint.PELVIS: (0.08, 2.0, 0.3),
    Joint.BELLY: (0.1, 0.1, 0.08),
    Joint.SPINE: (0.08, 0.1, 0.06),
    Joint.CHEST: (0.06, 0.1, 0.06),
    Joint.NECK: (0.15, 0.3, 0.15),
    Joint.HEAD: (0.25, 0.5, 0.25),
    Joint.LEFT_HIP: (0.3, 0.3, 0.5),
    Joint.LEFT_KNEE: (0.4, 0.08, 0.04),
    Joint.LEFT_ANKLE: (0.4, 0.35, 0.12),
    Joint.LEFT_COLLAR: (0.03, 0.1, 0.12),
    Joint.LEFT_SHOULDER: (0.8, 0.9, 1.5),
    Joint.LEFT_ELBOW: (0.15, 1.5, 0.12),
    Joint.LEFT_WRIST: (0.1, 0.3, 0.4),
}
HINGES = ((Joint.LEFT_KNEE, 0, 1), (Joint.RIGHT_KNEE, 0, 1), (Joint.LEFT_ELBOW, 1, -1), (Joint.RIGHT_ELBOW, 1, 1))
LEVEL_FEET_M = 0.05


def _tensor(values: np.ndarray | list[float]) -> Tensor:
    return torch.tensor(np.array(values), dtype=torch.float32)


def _robust(squared: Tensor) -> Tensor:
    """Like the square while small, but slow to grow: one wrong keypoint must not bend the whole body."""
    return 2 * torch.log1p(squared / 2)


class _Fit:
    def __init__(self, portrait: Portrait, silhouette: Silhouette) -> None:
        self.portrait, self.silhouette = portrait, silhouette
        template, shapes = mannequin()
        # Fingers never line up, and hands lie in pockets, so they have no say in the outline.
        sampled = np.flatnonzero(template.share(Joint.LEFT_WRIST, Joint.RIGHT_WRIST) < 0.3)[::VERTEX_STRIDE]
        rows = np.r_[sampled, JOINT_ROWS.start : 0]
        self.points, self.shapes, self.weights = map(
            _tensor, (template.points[rows], shapes[:, rows], template.weights[rows])
        )
        self.normals, self.bind_rotations = template.normals[sampled], _tensor(template.bind_rotations)

        freedom = np.full((24, 3), 0.01)
        for joint, radians in LEFT_FREEDOM_RAD.items():
            freedom[[joint, skeleton.MIRRORED[joint]]] = radians
        self.freedom, self.relaxed = _tensor(freedom), _tensor(standing().poses[0] * (np.arange(24) > 0)[:, None])
        kinds = [name.split("_")[-1] for name in KEYPOINTS]
        self.tolerance_px = (
            _tensor([KEYPOINT_TOLERANCE_M.get(kind, OTHER_TOLERANCE_M) for kind in kinds]) * silhouette.pixels_per_m
        )
        self.trust = _tensor(portrait.visibility * 0.85 + 0.15 * portrait.contains(portrait.points))
        limbs = [
            (f"{side}_{a}", f"{side}_{b}", sine)
            for (a, b), sine in DIRECTION_TOLERANCE.items()
            for side in ("left", "right")
        ]
        limbs += [(f"right_{name}", f"left_{name}", sine) for name, sine in ACROSS_TOLERANCE.items()]
        self.starts, self.ends = ([KEYPOINTS.index(limb[end]) for limb in limbs] for end in (0, 1))
        directions = rot.unit(portrait.metric[self.ends] - portrait.metric[self.starts])
        self.directions = _tensor(directions)
        self.direction_trust = self.trust[self.ends] / _tensor([limb[2] for limb in limbs]) ** 2

        self.pose, self.root, self.shape = self.relaxed.clone(), torch.zeros(3), torch.zeros(len(shapes))
        self.pose[Joint.PELVIS, 1] = float(np.arctan2(*directions[-3:-1].mean(axis=0)[1::-1]))
        self.outside = _tensor(silhouette.outside_m)[None, None]

    def forward(self, rows: slice) -> tuple[Tensor, Tensor, Tensor]:
        """The posed points, the joints' world rotations and the skin's turns."""
        points = self.points[rows] + torch.einsum("s,spx->px", self.shape, self.shapes[:, rows])
        rotations = _tensor(skeleton.Y_UP_TO_Z_UP) @ skeleton.to_global(roma.rotvec_to_rotmat(self.pose))
        joints = skeleton.joint_positions(rotations, self.root, rest_offsets(points[JOINT_ROWS], self.bind_rotations))
        turns, shifts = bone_transforms(points[JOINT_ROWS], self.bind_rotations, rotations, joints)
        return skin(points, self.weights[rows], turns, shifts), rotations, turns

    def keypoint_cost(self, posed: Tensor) -> Tensor:
        keypoints = posed[KEYPOINT_ROWS]
        misses = (self.portrait.camera.project(keypoints)[:, :2] - _tensor(self.portrait.points)) / self.tolerance_px[
            :, None
        ]
        directions = normalize(keypoints[self.ends] - keypoints[self.starts], dim=-1)
        cost = self.trust @ _robust(misses.square().sum(-1)) * 2
        cost = cost + self.direction_trust @ (directions - self.directions).square().sum(-1)
        cost = (
            cost + _robust(((self.pose - self.relaxed) / self.freedom).square()).sum() + self.shape.square().sum() / 2
        )
        toes = posed[JOINT_ROWS][skeleton.TOES, 2]
        cost = cost + _robust(((toes[0] - toes[1]) / LEVEL_FEET_M).square())
        return cost + sum(100 * torch.relu(-sign * self.pose[joint, axis]).square() for joint, axis, sign in HINGES)

    def outline_cost(self, pixels: Float[Tensor, "vertices 2"], matched: np.ndarray) -> Tensor:
        silhouette = self.silhouette
        misses = (pixels[matched] - _tensor(silhouette.points)) / silhouette.pixels_per_m / OUTLINE_TOLERANCE_M
        squared = (misses * _tensor(silhouette.normals)).sum(-1).square() + 0.1 * misses.square().sum(-1)
        grid = 2 * pixels / _tensor(list(self.portrait.camera.size)) - 1
        outside = grid_sample(self.outside, grid[None, None], padding_mode="border", align_corners=False)
        cost = OUTLINE_WORTH * _robust(squared).sum() / max(len(squared), 1)
        return cost + OUTSIDE_WORTH * _robust((outside / OUTLINE_TOLERANCE_M).square()).mean()

    def run(self) -> None:
        rates = [(self.pose, 0.05), (self.root, 0.02), (self.shape, 0.12)]
        parameters = [values.requires_grad_() for values, _ in rates]
        # torch.optim would import the compiler, which takes longer than the fit.
        means, squares = ([torch.zeros_like(values) for values in parameters] for _ in range(2))
        steps = KEYPOINT_STEPS + OUTLINE_STEPS
        for step in range(steps):
            posed, _, turns = self.forward(slice(None) if step >= KEYPOINT_STEPS else slice(JOINT_ROWS.start, None))
            cost = self.keypoint_cost(posed)
            if step >= KEYPOINT_STEPS:
                pixels = self.portrait.camera.project(posed[VERTEX_ROWS])[:, :2]
                if (step - KEYPOINT_STEPS) % STEPS_PER_MATCH == 0:
                    normals = skin(
                        self.normals, self.weights[VERTEX_ROWS].numpy(), turns.detach().numpy(), np.zeros((24, 3))
                    )
                    matched = self.silhouette.match(pixels.detach().numpy(), normals)
                cost = cost + self.outline_cost(pixels, matched)
            gradients = torch.autograd.grad(cost, parameters)
            with torch.no_grad():
                for (values, rate), gradient, mean, square in zip(rates, gradients, means, squares, strict=True):
                    mean.lerp_(gradient, max(0.2, 1 / (step + 1)))
                    square.lerp_(gradient.square(), max(0.04, 1 / (step + 1)))
                    values -= rate * (1.02 - step / steps) * mean / (square.sqrt() + 1e-8)


def fit_body(portrait: Portrait, silhouette: Silhouette) -> tuple[Body, Motion]:
    """The person's body, and one frame of motion with the photo's pose, in the world of the portrait's camera."""
    fit = _Fit(portrait, silhouette)
    with torch.enable_grad():
        fit.run()
    template, shapes = mannequin()
    body = replace(template, points=template.points + np.tensordot(fit.shape.detach().numpy(), shapes, axes=1))
    rotations = rot.orthonormalise(fit.forward(slice(JOINT_ROWS.start, None))[1].detach().double().numpy())
    return body, Motion(rotations[None], fit.root.detach().double().numpy()[None], offsets=body.offsets)
