"""Turn a photo and a song into a video of that person dancing on the beat."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import lazy_loader

from dance_common import InputError
from dance_common.cache import can_write_in, writable_cache_folder

if TYPE_CHECKING:
    from make_dance.dance import make_dance

__all__ = ["InputError", "make_dance"]
# Loaded on first use, so that `--help` does not wait for torch.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"dance": ["make_dance"]})


def _give_numba_a_cache() -> None:
    """It keeps compiled code beside the source or in the home folder, and fails on import if both are read-only."""
    if "NUMBA_CACHE_DIR" not in os.environ and not can_write_in(Path(__file__).parent):
        os.environ["NUMBA_CACHE_DIR"] = str(writable_cache_folder("compiled"))
        if "numba.core.config" in sys.modules:
            sys.modules["numba.core.config"].reload_config()


_give_numba_a_cache()
