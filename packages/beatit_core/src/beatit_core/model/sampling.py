"""Guided DDIM over a dance of any length.

One noisy sequence spans the whole dance. At every step the model sees it through overlapping windows, and their
predictions are cross-faded, so neighbouring windows agree from the start and there is nothing to stitch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from beatit_core.model.conditions import Conditions
from beatit_core.model.config import ModelConfig
from beatit_core.model.denoiser import Context, DanceModel
from beatit_core.model.schedule import SCHEDULES
from dance_common import InputError

WINDOWS_PER_BATCH = 16
COLOUR_RAD = 1.2  # for each standard deviation
Rows = Float[Tensor, "time channels"]
Progress = Callable[[int, int], None]
"""Called with the work done and the work in all."""


@dataclass(frozen=True)
class SamplingConfig:
    steps: int = 14
    guidance: float = 1.0
    """Classifier-free guidance on all the conditions together, as in the paper; 1 is none."""
    beat_guidance: float = 1.4
    style_guidance: float = 2.2
    """On that condition alone. Strong beat guidance makes all dances alike, and style guidance sets them apart."""
    fresh_noise: float = 0.0
    """The share of the noise that is drawn anew at each step; 0 is deterministic DDIM."""
    early_focus: float = 2.0
    """Above 1, more of the steps are spent at high noise, where the moves are chosen."""
    overlap_frames: int = 42
    clean_up: bool = True
    """Plant the feet, keep the arms out of the torso and settle the pauses on the beats."""

    def __post_init__(self) -> None:
        if self.steps < 1 or not 0 <= self.fresh_noise <= 1 or not 0 <= self.overlap_frames < ModelConfig.window_frames:
            raise InputError("dance_sampling.steps must be 1 or more, fresh_noise 0 to 1, overlap_frames 0 to 149")


def window_frames(length: int, window: int, overlap: int, *, loop: bool) -> Int[Tensor, "windows window"]:
    """The frames in each window. They wrap round for a loop; otherwise `length` must fill at least one window."""
    stride = window - overlap
    if loop:
        count = max(math.ceil(length / stride), 2)
        starts = torch.arange(count) * length // count
    else:
        starts = torch.linspace(0, length - window, math.ceil((length - window) / stride) + 1).round().long()
    return (starts[:, None] + torch.arange(window)) % length


def _windowed_denoiser(
    model: DanceModel, conditions: Conditions, config: SamplingConfig, *, loop: bool
) -> Callable[[Rows, Tensor], Rows]:
    length, window, device = len(conditions.beats), model.config.window_frames, conditions.beats.device
    frames = window_frames(length, window, config.overlap_frames, loop=loop).to(device)
    from_edge = torch.arange(window, device=device)
    fade = ((torch.minimum(from_edge, from_edge.flip(0)) + 1) / (config.overlap_frames + 1)).clamp_max(1)[:, None]
    coverage = fade.new_zeros(length, 1).index_add_(0, frames.flatten(), fade.repeat(len(frames), 1))
    scales = {Conditions._fields: config.guidance, ("beats",): config.beat_guidance, ("style",): config.style_guidance}
    branches = [(1 - scale, conditions.without(*names)) for names, scale in scales.items()]
    branches.append((1 - sum(weight for weight, _ in branches), conditions))

    def encode(given: Conditions, batch: Tensor) -> Context:
        return model.encode(given.map(lambda values: values[batch]))

    batches = [
        (weight, batch, encode(given, batch))
        for weight, given in branches
        if weight
        for batch in frames.split(WINDOWS_PER_BATCH)
    ]

    def denoise(noisy: Rows, level: Tensor) -> Rows:
        total = torch.zeros_like(noisy)
        for weight, batch, context in batches:
            predicted = model.denoise(noisy[batch], level.expand(len(batch)), context)
            total.index_add_(0, batch.flatten(), (predicted * fade).flatten(0, 1), alpha=weight)
        return total / coverage

    return denoise


def coloured_noise(first: Rows, second: Rows, colour: Float[Tensor, "time features"]) -> Rows:
    """A mix of two draws, turned by angles that depend smoothly on `colour`.

    It is white noise whatever the colour is, so no dance is favoured. With a song's harmony and timbre as the colour,
    another song gets other moves from the same seed, while another encoding of the same song gets nearly the same.
    """
    mixing = torch.randn(colour.shape[1], first.shape[1], generator=torch.Generator().manual_seed(0)).to(first.device)
    angles = colour @ mixing * COLOUR_RAD / math.sqrt(colour.shape[1])
    return first * angles.cos() + second * angles.sin()


@torch.inference_mode()
def sample(
    model: DanceModel,
    conditions: Conditions,
    config: SamplingConfig,
    seed: int,
    *,
    kept: Rows | None = None,
    loop: bool = False,
    colour: Float[Tensor, "time features"] | None = None,
    progress: Progress | None = None,
) -> Rows:
    """Normalised rows for conditions without a batch axis. Values of `kept` that are not NaN are pasted in.

    `colour` is anything that should have a dance of its own under the same seed; see `coloured_noise`.
    """
    length, device = len(conditions.beats), model.codec.scale.device
    padding = 0 if loop else max(model.config.window_frames - length, 0)

    def pad(values: Tensor) -> Tensor:
        return torch.nn.functional.pad(values.to(device), (0, 0, 0, padding), value=torch.nan)

    denoise = _windowed_denoiser(model, conditions.map(pad), config, loop=loop)
    pasted = None if kept is None else model.codec.normalise(pad(kept))
    generator = torch.Generator().manual_seed(seed)  # on the CPU, so that a seed means the same on every device

    def draw_noise() -> Rows:
        return torch.randn(length + padding, model.codec.channels, generator=generator).to(device)

    levels = 1 - torch.linspace(0, 1, config.steps + 1, device=device) ** config.early_focus
    signals, noises = SCHEDULES[model.config.schedule](levels)
    noisy = draw_noise() if colour is None else coloured_noise(draw_noise(), draw_noise(), pad(colour).nan_to_num())
    for step in range(config.steps):
        clean = denoise(noisy, levels[step])
        clean = clean if pasted is None else torch.where(pasted.isnan(), clean, pasted)
        noise = (noisy - signals[step] * clean) / noises[step]
        if config.fresh_noise:
            noise = math.sqrt(1 - config.fresh_noise) * noise + math.sqrt(config.fresh_noise) * draw_noise()
        noisy = signals[step + 1] * clean + noises[step + 1] * noise
        if progress:
            progress(step + 1, config.steps)
    return clean[:length]
