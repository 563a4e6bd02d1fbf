"""Render any number of frames in flat memory.

The work is cut into takes: single frames for an image model, overlapping windows for a temporal one. A take depends on
nothing but its own inputs and the seed, and is stored as soon as it is done. So a stopped render resumes, the batch
size changes nothing, and under torchrun each process does its share.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from jaxtyping import UInt8
from PIL import Image
from torch import distributed

from dance_common.devices import place, teamwork
from dance_common.files import atomic_write
from disco_core import preprocess
from disco_core.config import Runtime, Sampling
from disco_core.model.denoiser import Latents
from disco_core.pipeline import DiscoPipeline, EncodedPerson
from disco_core.runtime import batch_size, seconds_per_frame

log = logging.getLogger(__name__)


class Shots(Protocol):
    """What the model is shown: square pictures of any size."""

    def __len__(self) -> int: ...

    def person(self) -> tuple[Image.Image, Image.Image]:
        """The picture and its mask."""

    def pose(self, frame: int) -> Image.Image: ...

    def view(self, frame: int) -> int:
        """The first frame with the same background as this one."""

    def background(self, frame: int) -> Image.Image: ...

    def start(self, frame: int) -> Image.Image:
        """A rough version of the frame; asked for only at a strength below 1."""


def takes_of(frames: int, window: int, overlap: int) -> list[range]:
    """The last window moves back to end on the last frame, so that all are whole."""
    last = max(frames - window, 0)
    return [range(start, min(start + window, frames)) for start in (*range(0, last, window - overlap), last)]


@dataclass
class Render:
    pipeline: DiscoPipeline
    shots: Shots
    sampling: Sampling
    runtime: Runtime
    seed: int
    folder: Path
    """Holds the finished takes. It must be this render's alone."""
    announces_time: bool = True

    def __post_init__(self) -> None:
        self.is_temporal = bool(self.pipeline.denoiser.config.temporal)
        window = (self.runtime.window_frames, self.runtime.overlap_frames) if self.is_temporal else (1, 0)
        self.takes = takes_of(len(self.shots), *window)
        self._encoded_view = lru_cache(maxsize=1)(self._encode_view)

    def _file(self, take: range) -> Path:
        return self.folder / f"{take.start}.png"

    def _encode_view(self, frame: int) -> Latents:
        return self.pipeline.encode_pictures(
            preprocess.prepare_picture(self.shots.background(frame), self.pipeline.resolution)
        )

    def _shoot(self, person: EncodedPerson, takes: list[range]) -> None:
        pipeline, shots, size = self.pipeline, self.shots, self.pipeline.resolution
        frames = [frame for take in takes for frame in take]
        # An image model flickers least when all frames share their noise; the temporal one was trained on fresh noise.
        seeds = [
            np.random.SeedSequence([self.seed % 2**63, frame * self.is_temporal]).generate_state(1)[0]
            for frame in frames
        ]
        noise = pipeline.noise(len(frames), (size, size), [torch.Generator().manual_seed(int(seed)) for seed in seeds])
        backgrounds = torch.cat([self._encoded_view(shots.view(frame)) for frame in frames])
        poses = torch.cat([preprocess.prepare_pose(shots.pose(frame), size) for frame in frames])
        rough = frames if self.sampling.strength < 1 else []
        starts = [pipeline.encode_pictures(preprocess.prepare_picture(shots.start(frame), size)) for frame in rough]
        latents = pipeline.denoise(
            person, backgrounds, poses, noise, self.sampling, torch.cat(starts) if starts else None
        )
        pictures = (pipeline.decode(latents) * 255).round().byte().permute(0, 2, 3, 1).cpu()
        for take, strip in zip(takes, pictures.split([len(take) for take in takes]), strict=True):
            with atomic_write(self._file(take)) as partial:
                Image.fromarray(strip.flatten(0, 1).numpy()).save(partial, compress_level=1)

    def run(self, progress: Callable[[int, int], None]) -> None:
        """Render this process's share of what is not yet stored, and wait for the others."""
        rank, processes = place()
        with teamwork():
            if processes > 1:
                leaders = [str(self.folder)]
                distributed.broadcast_object_list(leaders)
                self.folder = Path(leaders[0])
            self._run_share(self.takes[rank::processes], progress)

    def _run_share(self, share: list[range], progress: Callable[[int, int], None]) -> None:
        waiting = [take for take in share if not self._file(take).exists()]
        person = self.pipeline.encode_person(preprocess.prepare_foreground(*self.shots.person()))
        if len(waiting) < len(share):
            log.info("Resuming, with %d%% done.", 100 - 100 * len(waiting) // len(share))
        if waiting and self.announces_time and self.pipeline._execution_device.type == "cpu":
            seconds = seconds_per_frame(self.pipeline, person, self.sampling) * sum(map(len, waiting))
            log.info("DISCO is running on the CPU, and will take about %s.", timedelta(seconds=round(seconds)))
        count = 1 if self.is_temporal else batch_size(self.pipeline, self.runtime)
        while waiting:
            progress(len(share) - len(waiting), len(share))
            try:
                self._shoot(person, waiting[:count])
                del waiting[:count]
            except torch.OutOfMemoryError:
                if count == 1:
                    raise
                count //= 2
        progress(len(share), len(share))

    def frames(self) -> Iterator[UInt8[np.ndarray, "size size 3"]]:
        """The stored frames in order. Where windows overlap, the earlier fades into the later."""
        size = self.pipeline.resolution
        held = np.zeros((0, size, size, 3))
        for take, following in zip(
            self.takes, [*(take.start for take in self.takes[1:]), len(self.shots)], strict=True
        ):
            with Image.open(self._file(take)) as strip:
                pictures = np.asarray(strip, float).reshape(-1, size, size, 3)
            fade = np.linspace(1, 0, len(held) + 2)[1:-1, None, None, None]
            pictures[: len(held)] += fade * (held - pictures[: len(held)])
            yield from pictures[: following - take.start].round().astype(np.uint8)
            held = pictures[following - take.start :]
