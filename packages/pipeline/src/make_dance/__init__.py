"""Turn a photo and a song into a video of that person dancing on the beat."""

from typing import TYPE_CHECKING

import lazy_loader

from dance_common import InputError

if TYPE_CHECKING:
    from make_dance.dance import make_dance

__all__ = ["InputError", "make_dance"]
# Loaded on first use, so that `--help` does not wait for torch.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"dance": ["make_dance"]})
