"""Music in, dance out."""

import zlib
from typing import Any, Self

from numpy.typing import ArrayLike

from beatit_core.direction import Direction, write_brief
from beatit_core.model.checkpoint import load_model
from beatit_core.model.denoiser import DanceModel
from beatit_core.model.sampling import Progress, SamplingConfig
from beatit_core.motion.motion import Motion
from beatit_core.music.song import Song
from beatit_core.performance import perform
from dance_common.devices import checked_device
from dance_common.files import PathLike

DEFAULT_MODEL = "compact"


class BeatIt:
    def __init__(self, model: DanceModel, sampling: SamplingConfig | None = None) -> None:
        self.model, self.sampling = model, sampling or SamplingConfig()

    @classmethod
    def from_pretrained(
        cls, name: PathLike = DEFAULT_MODEL, *, device: str = "cpu", sampling: SamplingConfig | None = None
    ) -> Self:
        """`compact`; `open`, which was trained without the research-only music; or a folder from `beatit train`."""
        return cls(load_model(name).to(checked_device(device)), sampling)

    def generate(self, samples: ArrayLike, sample_rate: float, *, seed: int = 0, **direction: Any) -> Motion:
        """A dance to these samples. The keywords are the fields of `Direction`."""
        return self.dance(Song(samples, sample_rate), Direction(**direction), seed)

    def dance(self, song: Song, direction: Direction, seed: int = 0, progress: Progress | None = None) -> Motion:
        """As `generate`, for a song whose analysis is to be used again."""
        brief = write_brief(song, direction)
        if direction.redo is not None:  # or the seed that made the dance would only make the span again
            seed += zlib.crc32(direction.redo[0].root.round(2).tobytes())
        return perform(self.model, brief, self.sampling, seed % 2**63, progress)
