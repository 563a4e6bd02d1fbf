"""Motion files, chosen by suffix."""

from pathlib import Path

from beatit_core.motion.formats.arrays import read_npz, read_pickle, write_npz
from beatit_core.motion.motion import FPS, Motion

MOTION_SUFFIXES = (".npz", ".pkl")


def read_motion(path: Path) -> Motion:
    return read_pickle(path)
