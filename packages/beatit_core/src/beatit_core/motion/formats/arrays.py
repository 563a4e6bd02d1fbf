"""Motion stored as SMPL parameters: AMASS's .npz, which is also ours, and the .pkl of AIST++ and EDGE."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from beatit_core.motion.motion import FPS, Motion
from beatit_core.motion.skeleton import BODY_JOINTS, REST_PELVIS_M, Y_UP_TO_Z_UP
from dance_common import InputError
from dance_common.unpickle import load_array_pickle

FORMAT_VERSION = 1
SMPLH_COLUMNS = 156
AIST_FPS = 60
RATE_KEYS = ("mocap_framerate", "mocap_frame_rate", "fps")


def write_npz(motion: Motion, path: Path) -> None:
    poses = np.zeros((len(motion), SMPLH_COLUMNS), np.float32)
    poses[:, : 3 * BODY_JOINTS] = motion.poses[:, :BODY_JOINTS].reshape(len(motion), -1)
    with path.open("wb") as file:  # given a name, NumPy would add to an upper-case suffix
        np.savez_compressed(
            file,
            poses=poses,
            trans=(motion.root - REST_PELVIS_M).astype(np.float32),
            betas=np.zeros(16, np.float32),
            dmpls=np.zeros((len(motion), 8), np.float32),
            gender="male",  # the template whose bones AIST++ uses; it says nothing about the dancer
            mocap_framerate=float(motion.fps),
            mocap_frame_rate=float(motion.fps),
            joints=motion.joints.astype(np.float32),
            beats=motion.beats,
            format_version=FORMAT_VERSION,
        )


def _numbers(path: Path, stored: Mapping[str, Any], key: str) -> np.ndarray:
    if key not in stored:
        raise InputError(f"{path}: it has no `{key}` array; give an AMASS .npz or an AIST++ or EDGE .pkl.")
    values = np.asarray(stored[key])
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise InputError(f"{path}: `{key}` holds NaNs or things other than numbers; export the motion again.")
    return values.astype(float)


def _positive(path: Path, stored: Mapping[str, Any], key: str) -> float:
    value = _numbers(path, stored, key)
    if value.size != 1 or value.item() <= 0:
        raise InputError(f"{path}: `{key}` must be one positive number; export the motion again.")
    return value.item()


def _smpl_motion(path: Path, poses: np.ndarray, root: np.ndarray, fps: float) -> Motion:
    frames = len(root) if root.ndim == 2 and root.shape[1] == 3 else 0
    if not frames or poses.shape[:1] != (frames,) or poses.size < frames * 3 * BODY_JOINTS:
        raise InputError(
            f"{path}: poses are {poses.shape} and translations {root.shape}; they must be (frames, 66 or more) and "
            "(frames, 3)."
        )
    return Motion.from_poses(poses.reshape(frames, -1)[:, : 3 * BODY_JOINTS].reshape(frames, -1, 3), root, fps)


def read_npz(path: Path) -> Motion:
    try:
        with np.load(path, allow_pickle=False) as file:
            stored = {
                key: file[key] for key in ("poses", "trans", "beats", "format_version", *RATE_KEYS) if key in file
            }
    except (ValueError, OSError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not an .npz file of plain arrays; export the motion again.") from error
    if "format_version" in stored and _positive(path, stored, "format_version") > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer make-dance; upgrade to read it.")
    poses, trans = _numbers(path, stored, "poses"), _numbers(path, stored, "trans")
    fps = _positive(path, stored, next((key for key in RATE_KEYS if key in stored), RATE_KEYS[0]))
    beats = _numbers(path, stored, "beats").ravel() if "beats" in stored else np.zeros(0)
    return replace(_smpl_motion(path, poses, trans, fps).shifted(REST_PELVIS_M), beats=beats)


def read_pickle(path: Path) -> Motion:
    """AIST++ and EDGE use the same keys with other axes, units and rates; only AIST++ has `smpl_scaling`."""
    stored = load_array_pickle(path)
    stored = stored if isinstance(stored, dict) else {}
    poses, trans = _numbers(path, stored, "smpl_poses"), _numbers(path, stored, "smpl_trans")
    if "smpl_scaling" not in stored:
        return _smpl_motion(path, poses, trans, FPS).grounded()
    motion = _smpl_motion(path, poses, trans / _positive(path, stored, "smpl_scaling"), AIST_FPS)
    return motion.transformed(Y_UP_TO_Z_UP).grounded()
