"""Training examples: randomly cut, retimed and mirrored clips, each with a random subset of its conditions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.utils.data import Dataset

from beatit_core.model.codec import CODECS
from beatit_core.model.conditions import Conditions, beat_condition, unknown
from beatit_core.model.config import STYLES, ModelConfig
from beatit_core.motion import rhythm
from beatit_core.motion.contacts import detect_contacts
from beatit_core.motion.motion import FPS, Motion
from beatit_core.motion.skeleton import Y_UP_TO_Z_UP, Joint
from beatit_core.music.features import CHROMA, FEATURES, standardise
from beatit_core.music.spectra import FEATURE_FPS
from beatit_core.training.config import TrainingConfig
from beatit_core.training.recordings import Recording
from dance_common import InputError

MARGIN_FRAMES = 15  # cut beyond each end, so that pauses just outside the clip count
GLITCH_M_S = 18  # no dancer's joint is this fast: the capture failed
JITTER_SMOOTHING_S = 0.02
TRAIT_SMOOTHING_S = 0.8
ACCENT_WARP = (0.35, 0.95)  # how far the clock slows on a beat; 1 would stop it
HALF_TIME_SHARE = 0.12
SLOWEST_ACCENTS_S = 1.15  # half time is only danced up to this gap


class Example(NamedTuple):
    rows: Float[Tensor, "*batch time channels"]
    conditions: Conditions


@dataclass(frozen=True)
class _Source:
    """A recording, prepared once for quick cutting."""

    motion: Motion
    contacts: Float[np.ndarray, "time 4"]
    accents: Float[np.ndarray, " beats"]
    """The music's beats, moved to where this dancer tends to be slowest."""
    music_lead_s: float
    music: Float[np.ndarray, "music_frames features"] | None
    style: Float[Tensor, " styles"]


def _prepare(recording: Recording) -> _Source:
    fps = recording.motion.fps
    motion = recording.motion.smoothed(JITTER_SMOOTHING_S)
    motion = replace(motion, rotations=motion.rotations.astype(np.float32))
    beats, lead = recording.beats, 0.0
    if len(beats) > 1:
        speed = rhythm.joint_speed(motion.joints, fps)
        phase = np.interp((np.arange(len(speed)) + 0.5) / fps, beats, np.arange(len(beats)))
        slowest = np.angle(((speed.mean() - speed) * np.exp(2j * np.pi * phase)).sum()) / (2 * np.pi)
        lead = slowest * np.median(np.diff(beats))
    style = torch.eye(len(STYLES))[STYLES.index(recording.style)] if recording.style else unknown(1, len(STYLES))[0]
    music = None if recording.music is None else standardise(recording.music)
    return _Source(motion, detect_contacts(motion), beats + lead, lead, music, style)


def _has_glitch(motion: Motion) -> bool:
    return bool(np.linalg.norm(np.diff(motion.joints, axis=0), axis=-1).max(initial=0) * motion.fps > GLITCH_M_S)


def accent_warp(times: Float[np.ndarray, " frames"], beats: Float[np.ndarray, " beats"], depth: float) -> np.ndarray:
    """A clock that agrees with `times` on every beat, but slows down there and hurries in between."""
    phase = np.interp(times, beats, np.arange(len(beats)))
    gap = np.diff(beats)[np.minimum(phase.astype(int), len(beats) - 2)]
    return times - depth * gap / (2 * np.pi) * np.sin(2 * np.pi * phase)


def _interpolate(values: np.ndarray, frames: Float[np.ndarray, " count"]) -> np.ndarray:
    frames = np.clip(frames, 0, len(values) - 1.001)
    before = frames.astype(int)
    share = (frames - before).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[before + 1] * share


def measure_traits(motion: Motion, speed: np.ndarray, pauses: np.ndarray) -> Float[np.ndarray, "time 3"]:
    """See `conditions.TRAITS`."""
    cosine = ((motion.rotations[:, [Joint.PELVIS, Joint.CHEST]] * Y_UP_TO_Z_UP).sum(axis=(-1, -2)) - 1) / 2
    turning = np.arccos(cosine.clip(-1, 1)).mean(axis=1)
    accent = np.full(len(motion), rhythm.accent_depth(speed, pauses, FPS))
    traits = np.stack([np.append(speed, speed[-1]), accent, turning], axis=1)
    return gaussian_filter1d(traits, TRAIT_SMOOTHING_S * FPS, axis=0, truncate=2.5)


class Clips(Dataset[Example]):
    """Example `index` depends on the seed, the epoch and the index alone, so a resumed run sees what it would have."""

    def __init__(self, recordings: list[Recording], model: ModelConfig, training: TrainingConfig) -> None:
        self.model, self.training = model, training
        self.epoch = 0
        clip_s = model.window_frames / FPS * training.augmentation.fastest_tempo
        usable = [one for one in recordings if one.motion.duration >= clip_s and not _has_glitch(one.motion)]
        if not usable:
            raise InputError(f"No dance is {clip_s:.1f} s long and free of jumps in the capture; add longer ones.")
        widths = {one.music.shape[1] for one in usable if one.music is not None}
        if widths - {model.music_width}:
            raise InputError(
                f"The music has {max(widths)} values a frame; add --set dance_model.music_width={max(widths)}."
            )
        self.sources = [_prepare(one) for one in usable]
        # Counting starting points favours the long freestyle dances over the short ones that repeat a single move.
        starts = np.array([source.motion.duration - clip_s / 2 for source in self.sources])
        self.shares = starts / starts.sum()

    def __len__(self) -> int:
        training = self.training
        return training.checkpoint_steps * training.batch_size * training.devices * training.nodes

    def __getitem__(self, index: int) -> Example:
        random = np.random.default_rng([self.training.seed, self.epoch, index])
        source, length = self.sources[random.choice(len(self.sources), p=self.shares)], self.model.window_frames
        times, warped = self._draw_times(source, random)
        frames = warped * source.motion.fps
        motion = Motion(_interpolate(source.motion.rotations, frames), _interpolate(source.motion.root, frames))
        contacts = _interpolate(source.contacts, frames)
        if random.random() < self.training.augmentation.mirrored_share:
            motion, contacts = motion.mirrored(), contacts[:, [1, 0, 3, 2]]

        inner = slice(MARGIN_FRAMES, MARGIN_FRAMES + length)
        speed = rhythm.joint_speed(motion.joints, FPS)
        pauses = rhythm.pause_times(speed, FPS)
        rows = CODECS[self.model.encoding].pack(motion, contacts)[inner]
        conditions = Conditions(
            music=self._music(source, times[inner], random),
            # As in the paper, the model is told the dance's own pauses rather than the music's beats.
            beats=beat_condition(pauses * FPS - MARGIN_FRAMES, length),
            keyframes=rows.where(torch.from_numpy(self._draw_keyframes(random))[:, None], torch.nan),
            style=source.style.expand(length, -1),
            traits=torch.from_numpy(measure_traits(motion, speed, pauses)[inner]).float(),
        )
        return Example(rows, self._withhold(conditions, random))

    def _draw_times(self, source: _Source, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For each frame, its time in the music and its time in the recorded dance."""
        augmentation, length = self.training.augmentation, self.model.window_frames
        tempo = np.exp(random.uniform(np.log(augmentation.slowest_tempo), np.log(augmentation.fastest_tempo)))
        start = random.uniform(0, source.motion.duration - length / FPS * tempo)
        times = start + np.arange(-MARGIN_FRAMES, length + MARGIN_FRAMES) / FPS * tempo
        if len(source.accents) < 4 or random.random() >= augmentation.accented_share:
            return times, times
        gap = np.median(np.diff(source.accents))
        accents = np.r_[source.accents[0] - gap, source.accents, source.accents[-1] + gap]
        if random.random() < HALF_TIME_SHARE and 2 * gap / tempo < SLOWEST_ACCENTS_S:
            accents = accents[random.integers(2) :: 2]
        return times, accent_warp(times, accents, random.uniform(*ACCENT_WARP))

    def _music(self, source: _Source, times: np.ndarray, random: np.random.Generator) -> Float[Tensor, "time features"]:
        if source.music is None:
            return unknown(len(times), self.model.music_width)
        frames = (times - source.music_lead_s) * FEATURE_FPS
        music = _interpolate(source.music, frames)
        if noise := self.training.augmentation.music_noise:
            if music.shape[1] == FEATURES:
                music[:, CHROMA] = np.roll(music[:, CHROMA], random.integers(12), axis=1)
            music += random.uniform(0, noise) * (random.normal(size=music.shape) + random.normal(size=music.shape[1]))
        music[frames > len(source.music)] = np.nan
        return torch.from_numpy(music)

    def _draw_keyframes(self, random: np.random.Generator) -> Bool[np.ndarray, " time"]:
        length = self.model.window_frames
        frames = np.arange(length)
        if random.random() >= self.training.augmentation.sparse_keyframe_share:
            return np.isin(frames, random.permutation(length)[: max(round(random.uniform(0.01, 0.3) * length), 1)])
        if random.random() < 0.5:
            return np.isin(frames, random.integers(length, size=random.integers(1, 5)))
        # A known beginning, ending or both, as in continuing or redoing a dance.
        head, tail = random.integers(1, length // 2, size=2) * [(1, 0), (0, 1), (1, 1)][random.integers(3)]
        return (frames < head) | (frames >= length - tail)

    def _withhold(self, conditions: Conditions, random: np.random.Generator) -> Conditions:
        dropout = self.training.dropout
        if random.random() < dropout.everything:
            return conditions.without(*Conditions._fields)
        traits = conditions.traits.masked_fill(torch.from_numpy(random.random(3) < dropout.traits), torch.nan)
        names = [name for name in ("music", "beats", "keyframes", "style") if random.random() < getattr(dropout, name)]
        return conditions._replace(traits=traits).without(*names)
