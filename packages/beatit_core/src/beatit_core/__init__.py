"""Beat-It: beat-synchronised 3D dance from music (Huang et al., ECCV 2024)."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from beatit_core.choreographer import BeatIt
    from beatit_core.direction import Direction
    from beatit_core.keyframes import Keyframe
    from beatit_core.motion.motion import Motion
    from beatit_core.music.song import Song

__all__ = ["BeatIt", "Direction", "Keyframe", "Motion", "Song"]
# Importing torch takes seconds, which `--help` and file conversion need not wait for.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "choreographer": ["BeatIt"],
        "direction": ["Direction"],
        "keyframes": ["Keyframe"],
        "motion.motion": ["Motion"],
        "music.song": ["Song"],
    },
)
