"""Motion files, chosen by suffix."""

from pathlib import Path

from beatit_core.motion.formats.arrays import read_npz, read_pickle, write_npz
from beatit_core.motion.formats.bvh import read_bvh, write_bvh
from beatit_core.motion.formats.glb import SkinnedMesh, read_glb, write_glb
from beatit_core.motion.motion import Motion
from dance_common import InputError
from dance_common.files import PathLike, atomic_write, existing_file, writable_file

READERS = {".npz": read_npz, ".bvh": read_bvh, ".glb": read_glb, ".pkl": read_pickle}
WRITTEN_SUFFIXES = (".npz", ".bvh", ".glb")
LONGEST_MOTION_S = 7200


def read_motion(path: PathLike) -> Motion:
    """At the file's own frame rate."""
    file = existing_file(path, "motion")
    if file.suffix.lower() not in READERS:
        raise InputError(f"{file}: not a kind of motion file that is known; give {', '.join(READERS)}.")
    motion = READERS[file.suffix.lower()](file)
    if motion.duration > LONGEST_MOTION_S:
        raise InputError(f"{file}: longer than {LONGEST_MOTION_S // 60} minutes; check its frame rate, or cut it.")
    return motion


def save_motion(motion: Motion, path: PathLike, mesh: SkinnedMesh | None = None) -> None:
    """`mesh` is the body of a GLB file."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: cannot write that kind of file; end the name with {', '.join(WRITTEN_SUFFIXES)}.")
    with atomic_write(writable_file(path)) as partial:
        if suffix == ".glb":
            write_glb(motion, partial, mesh)
        else:
            (write_npz if suffix == ".npz" else write_bvh)(motion, partial)
