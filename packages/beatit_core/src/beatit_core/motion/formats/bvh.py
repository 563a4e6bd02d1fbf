"""BVH. We write Y up, facing +Z, in metres, with a T-pose at rest: what Blender's importer expects by default."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bvh import Bvh
from scipy.spatial.transform import Rotation

from beatit_core.motion.formats.limits import check_extent
from beatit_core.motion.formats.rig import BONE_NAMES, Rig, rig_to_motion, y_up_channels
from beatit_core.motion.motion import Motion
from beatit_core.motion.skeleton import PARENTS, Joint
from dance_common import InputError
from dance_common.text import read_text

HEAD_TIP_M, FINGER_TIP_M, TOE_TIP_M = (0, 0.17, 0), (0.08, 0, 0), (0, 0, 0.06)
TIPS_M = {Joint.HEAD: HEAD_TIP_M, Joint.LEFT_HAND: FINGER_TIP_M, Joint.RIGHT_HAND: tuple(-np.array(FINGER_TIP_M))}
LONGEST_HEADER = 1_000_000  # letters: enough for thousands of bones
WHOLE_RATE_TOLERANCE = 2e-4  # "0.0333333" means 30, but "0.0333667" means 29.97


def _hierarchy(motion: Motion, joint: int, order: list[int]) -> Iterator[str]:
    order.append(joint)
    children = [child for child, parent in enumerate(PARENTS) if parent == joint]
    yield f"{'JOINT' if joint else 'ROOT'} {BONE_NAMES[joint]}"
    yield "{"
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*motion.offsets[joint])
    yield f"\tCHANNELS {'3' if joint else '6 Xposition Yposition Zposition'} Zrotation Xrotation Yrotation"
    for child in children:
        yield from ("\t" + line for line in _hierarchy(motion, child, order))
    if not children:
        yield from (
            "\tEnd Site",
            "\t{",
            "\t\tOFFSET {:.6f} {:.6f} {:.6f}".format(*TIPS_M.get(Joint(joint), TOE_TIP_M)),
            "\t}",
        )
    yield "}"


def _continuous_angles(rotations: np.ndarray) -> np.ndarray:
    """Of the two sets of Euler angles for each rotation, the one nearer the last frame's: editors interpolate them."""
    with warnings.catch_warnings(action="ignore"):  # gimbal lock costs no accuracy
        angles = (
            Rotation.from_matrix(rotations.reshape(-1, 3, 3))
            .as_euler("ZXY", degrees=True)
            .reshape(*rotations.shape[:2], 3)
        )
    other = angles * [1, -1, 1] + 180

    def jump(to: np.ndarray) -> np.ndarray:
        return np.abs((to[1:] - angles[:-1] + 180) % 360 - 180).sum(axis=-1)

    swapped = np.pad(np.cumsum(jump(other) < jump(angles), axis=0) % 2, ((1, 0), (0, 0)))
    return np.unwrap(np.where(swapped[..., None], other, angles), period=360, axis=0)


def write_bvh(motion: Motion, path: Path) -> None:
    order: list[int] = []
    header = [
        "HIERARCHY",
        *_hierarchy(motion, 0, order),
        "MOTION",
        f"Frames: {len(motion)}",
        f"Frame Time: {1 / motion.fps:.9f}",
    ]
    rotations, root = y_up_channels(motion)
    angles = _continuous_angles(rotations[:, order]).reshape(len(motion), -1)
    np.savetxt(path, np.column_stack([root, angles]), "%.5f", header="\n".join(header), comments="")


def _parse(text: str, path: Path) -> Rig:
    head, frame_time, _ = re.split(r"Frame\s+Time\s*:\s*(\S+)", text[:LONGEST_HEADER], flags=re.I)
    body_start = text.index(frame_time, len(head)) + len(frame_time)
    spaced = re.sub(r"([{}])", r"\n\1\n", re.sub(r"Frames\s*:", "Frames: ", head)).replace(",", ".")
    tree = Bvh("".join(line.strip() + "\n" for line in spaced.splitlines() if line.strip()))
    bones, fps = tree.get_joints(), 1 / float(frame_time.replace(",", "."))
    if tree.nframes < 1 or not 0 < fps < np.inf:
        raise ValueError("no frames")
    check_extent(path, tree.nframes, fps * (1 + WHOLE_RATE_TOLERANCE), len(bones))
    channels = [bone["CHANNELS"][1:] for bone in bones]
    numbers = np.fromstring(text[body_start:].replace(",", "."), sep=" ")  # some exporters use the local decimal mark
    values = numbers.reshape(tree.nframes, sum(map(len, channels)))
    rotations = np.tile(np.eye(3), (1 + len(values), len(bones), 1, 1))
    translations = np.tile(np.array([bone["OFFSET"][:3] for bone in bones], float), (1 + len(values), 1, 1))
    columns = iter(values.T)
    for bone, names in enumerate(channels):
        for name, column in zip(names, columns, strict=False):
            axis = "XYZ".index(name[0].upper())
            if name.lower().endswith("position"):
                translations[1:, bone, axis] = column
            else:
                rotations[1:, bone] @= Rotation.from_rotvec(column[:, None] * np.eye(3)[axis], degrees=True).as_matrix()
    places = {bone: place for place, bone in enumerate(bones)}
    parents = [places.get(bone.parent, -1) for bone in bones]
    return Rig(
        [" ".join(bone.value[1:]) for bone in bones],
        parents,
        rotations,
        translations,
        round(fps) if abs(round(fps) / fps - 1) < WHOLE_RATE_TOLERANCE else fps,
    )


def read_bvh(path: Path) -> Motion:
    text = read_text(path, "BVH motion", errors="replace")[1]
    try:
        rig = _parse(text, path)
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        StopIteration,
        ZeroDivisionError,
        RecursionError,
    ) as error:
        raise InputError(f"{path}: not a BVH file, or cut short; export the motion again.") from error
    return rig_to_motion(rig, path)
