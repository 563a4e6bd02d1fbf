"""EDGE's light music features at 60 fps: onset strength, 20 MFCC, 12 CENS chroma, a peak flag and a beat flag."""

import numpy as np
import soxr
from jaxtyping import Float
from scipy.fft import dct
from scipy.ndimage import convolve1d, gaussian_filter1d, maximum_filter1d, uniform_filter1d

from beatit_core.music.spectra import (
    FEATURE_FPS,
    HOP,
    SAMPLE_RATE,
    Samples,
    filtered_spectrogram,
    mel_filters,
    triangular_filters,
)

FEATURES, CHROMA, BEAT_FLAG = 35, slice(21, 33), 34
MEL_BANDS, DYNAMIC_RANGE_DB = 128, 80
LOUDNESS_SMOOTHING_S, LOUD_PERCENTILE = 1.0, 85
ONSET_DELAY_FRAMES = 3  # librosa's, which the training features have
PEAK_RISE = 0.07  # above the local mean, as a share of the strongest onset
CHROMA_DOWNSAMPLING, LOWEST_C_HZ, OCTAVES = 4, 32.703, 6
CENS_STEPS, CENS_SMOOTHING_FRAMES = (0.05, 0.1, 0.2, 0.4), 41
LARGEST_DEVIATIONS = 5

Features = Float[np.ndarray, "frames features"]


def _chroma(samples: Samples) -> Float[np.ndarray, "frames 12"]:
    rate = SAMPLE_RATE // CHROMA_DOWNSAMPLING
    semitones = triangular_filters(LOWEST_C_HZ * 2 ** (np.arange(-1, 12 * OCTAVES + 1) / 12), 2048, rate)
    filters = (semitones / np.sqrt(np.maximum(semitones.sum(0), 1))).reshape(-1, OCTAVES, 12).sum(axis=1)
    energy = filtered_spectrogram(
        soxr.resample(samples, SAMPLE_RATE, rate), HOP // CHROMA_DOWNSAMPLING, filters, power=1
    )
    levels = np.digitize(energy / (energy.sum(axis=1, keepdims=True) + 1e-9), CENS_STEPS).astype(np.float32)
    smooth = convolve1d(levels, np.hanning(CENS_SMOOTHING_FRAMES + 2), axis=0, mode="constant")
    return smooth / (np.linalg.norm(smooth, axis=1, keepdims=True) + 1e-9)


def beat_flags(beats: Float[np.ndarray, " beats"], frames: int) -> np.ndarray:
    return np.isin(np.arange(frames), (beats * FEATURE_FPS).round())


def music_features(samples: Samples, beats: Float[np.ndarray, " beats"]) -> Features:
    """From mono samples at `SAMPLE_RATE`, and beats in seconds."""
    decibels = 10 * np.log10(
        np.maximum(filtered_spectrogram(samples, HOP, mel_filters(MEL_BANDS, 2048), power=2), 1e-10)
    )
    decibels = np.maximum(decibels, decibels.max() - DYNAMIC_RANGE_DB)
    frames = len(decibels)
    onsets = np.pad(np.diff(decibels, axis=0).clip(min=0).mean(axis=1), (ONSET_DELAY_FRAMES, 0))[:frames]
    peaks = (onsets == maximum_filter1d(onsets, 3)) & (onsets > uniform_filter1d(onsets, 13) + PEAK_RISE * onsets.max())
    chroma = _chroma(samples)
    chroma = chroma[np.minimum(np.arange(frames), len(chroma) - 1)]
    mfcc = dct(decibels, norm="ortho")[:, :20]
    return np.column_stack([onsets, mfcc, chroma, peaks, beat_flags(beats, frames)]).astype(np.float32)


def loudness_of(features: Features) -> Float[np.ndarray, " frames"]:
    """As `Song.loudness_db`, for music that is known only by its features: the first MFCC is the mean level."""
    if features.shape[1] != FEATURES:
        return np.zeros(len(features))
    decibels = gaussian_filter1d(features[:, 1] / np.sqrt(MEL_BANDS), LOUDNESS_SMOOTHING_S * FEATURE_FPS)
    return decibels - np.percentile(decibels, LOUD_PERCENTILE)


def standardise(features: Features) -> Features:
    """Take out the song's own level and timbre, and average pairs of frames, so that 30 fps misses no flag."""
    smooth = uniform_filter1d(features, 2, axis=0)
    return np.clip((smooth - smooth.mean(0)) / (smooth.std(0) + 1e-4), -LARGEST_DEVIATIONS, LARGEST_DEVIATIONS)
