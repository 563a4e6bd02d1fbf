"""DISCO: a person, a background and poses become pictures (Wang et al., CVPR 2024)."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from disco_core.pipeline import DiscoPipeline

__all__ = ["DiscoPipeline"]
# Finding people and drawing poses must not wait for diffusers.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"pipeline": ["DiscoPipeline"]})
