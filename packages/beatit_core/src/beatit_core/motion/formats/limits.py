"""How much a motion file may hold. Readers check before they build the arrays, which are far larger than the file."""

from pathlib import Path

from dance_common import InputError

LONGEST_MOTION_S, MOST_FRAMES, LARGEST_MOTION_MB = 7200, 1_000_000, 300
MOST_BONE_FRAMES = 30_000_000  # two hours of a rig with fingers, at 30 fps
FARTHEST_M = 100_000


def check_extent(path: Path, frames: int, fps: float, bones: int = 24) -> None:
    if frames > LONGEST_MOTION_S * fps:
        raise InputError(f"{path}: longer than {LONGEST_MOTION_S // 60} minutes; check its frame rate, or cut it.")
    if frames > min(MOST_FRAMES, MOST_BONE_FRAMES // bones):
        raise InputError(f"{path}: {frames:,} frames of {bones} bones are too many; cut it, or lower its frame rate.")
