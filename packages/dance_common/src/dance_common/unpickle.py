"""Read pickles of NumPy arrays, which is how AIST++ and EDGE store motion, without running their code."""

import pickle
from pathlib import Path
from typing import Any

from dance_common.errors import InputError

ARRAY_BUILDERS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),
    ("__builtin__", "set"),
}


# SMPL's files wrap their arrays in these. Only the attributes are wanted, so the classes are never imported.
WRAPPERS = {("chumpy.ch", "Ch"), ("scipy.sparse.csc", "csc_matrix"), ("scipy.sparse._csc", "csc_matrix")}


class Attributes:
    """Stands in for one of the `WRAPPERS`."""


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")  # NumPy 1 wrote the old name
        if (module, name) in WRAPPERS:
            return Attributes
        if (module, name) not in ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return super().find_class(module, name)


def load_array_pickle(path: Path) -> Any:
    """The plain containers, numbers and arrays in a pickle; anything else is refused."""
    with path.open("rb") as file:
        try:
            return _ArrayUnpickler(file, encoding="latin1").load()
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(f"{path}: not a pickle of plain arrays ({error}); save the arrays as .npz.") from error
