"""Filtered spectrograms, computed in pieces so that memory does not grow with the song.

They follow librosa's definitions, and the tests hold them to it. librosa itself takes longer to import and compile
than the whole dance takes to make.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

SAMPLE_RATE = 30_720
FEATURE_FPS = 60
HOP = SAMPLE_RATE // FEATURE_FPS
FRAMES_PER_PIECE = 512
MEL_BREAK_HZ, MELS_AT_BREAK, MELS_PER_NEPER = 1000, 15, 27 / np.log(6.4)  # Slaney's scale: linear, then logarithmic

Samples = Float[np.ndarray, " samples"]
Filters = Float[np.ndarray, "bins bands"]


def triangular_filters(edges_hz: Float[np.ndarray, " bands+2"], size: int, sample_rate: int = SAMPLE_RATE) -> Filters:
    """Overlapping triangles of height 1 over the bins of an FFT of `size` samples."""
    bins = np.fft.rfftfreq(size, 1 / sample_rate)
    corners = sliding_window_view(edges_hz, 3)
    return np.stack([np.interp(bins, corner, [0, 1, 0]) for corner in corners], axis=1).astype(np.float32)


def mel_filters(bands: int, size: int, highest_hz: float = SAMPLE_RATE / 2) -> Filters:
    top = MELS_AT_BREAK + np.log(highest_hz / MEL_BREAK_HZ) * MELS_PER_NEPER
    mels = np.linspace(0, top, bands + 2)
    edges = MEL_BREAK_HZ * np.where(
        mels < MELS_AT_BREAK, mels / MELS_AT_BREAK, np.exp((mels - MELS_AT_BREAK) / MELS_PER_NEPER)
    )
    return triangular_filters(edges, size) * (2 / (edges[2:] - edges[:-2])).astype(np.float32)


def in_pieces(frames: Float[np.ndarray, "frames ..."]) -> Iterator[Float[np.ndarray, "piece ..."]]:
    return (frames[start : start + FRAMES_PER_PIECE] for start in range(0, len(frames), FRAMES_PER_PIECE))


def filtered_spectrogram(samples: Samples, hop: int, filters: Filters, power: int) -> Float[np.ndarray, "frames bands"]:
    """Frame i is centred on sample i * hop."""
    size = 2 * (len(filters) - 1)
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    bands = []
    for centres in in_pieces(np.arange(0, len(samples) + 1, hop)):
        first, last = centres[0] - size // 2, centres[-1] + size // 2
        padded = np.pad(samples[max(first, 0) : last], (max(-first, 0), max(last - len(samples), 0)))
        bands.append(np.abs(rfft(sliding_window_view(padded, size)[::hop] * window)) ** power @ filters)
    return np.concatenate(bands)
