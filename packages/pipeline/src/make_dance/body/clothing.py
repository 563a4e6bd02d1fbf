"""Swell or shrink the fitted body's surface to the photo's outline, which gives it its hair and loose clothes."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import FEET, Joint
from make_dance.body.mannequin import KEYPOINT_ROWS, Body, vertex_normals
from make_dance.body.silhouette import Silhouette, sample
from make_dance.stage.camera import Camera

ROUNDS = 4
STIFFNESS, RELAXATION = 2.5, 0.012  # against differences between neighbours, and against any swelling at all
SYMMETRY = 0.03
FACE_RADIUS_M = 0.075
LARGEST_SWELL_M = {"head": 0.14, "shoulder": 0.025, "torso": 0.07, "arm": 0.035, "leg": 0.045, "foot": 0.012}
LARGEST_SHRINK_M = 0.012
ARMS = (Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER, Joint.LEFT_ELBOW, Joint.RIGHT_ELBOW)
SHOULDERS = (Joint.LEFT_COLLAR, Joint.RIGHT_COLLAR)
LEGS = (Joint.LEFT_HIP, Joint.RIGHT_HIP, Joint.LEFT_KNEE, Joint.RIGHT_KNEE)
HANDS = (Joint.LEFT_WRIST, Joint.RIGHT_WRIST)


def dress(body: Body, pose: Motion, camera: Camera, silhouette: Silhouette) -> Body:
    count, scale = len(body.vertices), silhouette.pixels_per_m
    laplacian = sparse.csgraph.laplacian(body.neighbours)
    parts = {"head": (Joint.HEAD, Joint.NECK), "shoulder": SHOULDERS, "arm": ARMS, "leg": LEGS, "foot": FEET}
    shares = {name: body.share(*joints) for name, joints in parts.items()}
    hands = body.share(*HANDS)
    shares["torso"] = 1 - hands - sum(shares.values())
    limit = np.sum([LARGEST_SWELL_M[name] * share for name, share in shares.items()], axis=0)
    face = np.linalg.norm(body.vertices - body.points[KEYPOINT_ROWS][0], axis=1) < FACE_RADIUS_M
    held = RELAXATION * (1 - 0.9 * shares["head"]) + 0.05 * face + 20 * hands**2
    # Where an arm hides one side, the other side is the best guess.
    lopsided = (
        sparse.identity(count)
        - sparse.identity(count, format="csr")[KDTree(body.vertices).query(body.vertices * [-1, 1, 1])[1]]
    )
    smoothness = STIFFNESS * (0.1 * laplacian + 0.25 * laplacian @ laplacian) + SYMMETRY * lopsided.T @ lopsided

    swell, dressed = np.zeros(count), body
    for _ in range(ROUNDS):
        posed = dressed.posed(pose.rotations[0], pose.joints[0])
        pixels, normals = camera.project(posed)[:, :2], vertex_normals(posed, body.faces)
        on_head = shares["head"] > 0.7
        matched = np.where(
            silhouette.hair, silhouette.match(pixels, normals, on_head), silhouette.match(pixels, normals)
        )
        misses = (silhouette.points - pixels[matched]) / scale
        wanted = swell[matched] + (misses * silhouette.normals).sum(axis=1)
        # A bag, a raised hand's prop or a flaw in the matte lies too far out to be this part's clothing.
        trusted = (wanted < 1.3 * limit[matched]) & (np.linalg.norm(misses, axis=1) < limit[matched] + 0.02)
        trusted &= silhouette.hair | ~on_head[matched] | (wanted < LARGEST_SWELL_M["arm"])
        outside = sample(silhouette.outside_m, pixels) * (np.abs(normals[:, 1]) < 0.6)
        weight = np.bincount(matched, trusted, count) + (outside > 0)
        target = np.bincount(matched, trusted * wanted, count) + (outside > 0) * (swell - outside)
        system = smoothness + sparse.diags(weight + held)
        swell = np.clip(spsolve(system.tocsc(), target), -np.minimum(LARGEST_SHRINK_M, limit / 3), limit)
        dressed = body.with_vertices(body.vertices + swell[:, None] * body.normals)
    return dressed
