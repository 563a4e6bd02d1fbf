"""The paper's plot: a dance's speed against its beats."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from beatit_core.motion import rhythm
from beatit_core.motion.motion import Motion
from dance_common import InputError
from dance_common.files import atomic_write

ROW_S, MOST_ROWS = 10, 30


def write_speed_plot(motion: Motion, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise InputError(
            f"{path}: plots need matplotlib; run pip install '.[preview]' in the project's folder."
        ) from error
    speed = rhythm.joint_speed(motion.joints, motion.fps)
    times, smooth = (
        (np.arange(len(speed)) + 0.5) / motion.fps,
        gaussian_filter1d(speed, rhythm.SPEED_SMOOTHING_S * motion.fps),
    )
    pauses, span = rhythm.pause_times(speed, motion.fps), min(max(ROW_S, motion.duration / MOST_ROWS), motion.duration)
    starts = np.arange(0, motion.duration - 1e-6, span)
    figure = Figure((12, 0.8 + 1.7 * len(starts)), layout="constrained")
    for start, axes in zip(starts, figure.subplots(len(starts), squeeze=False, sharey=True)[:, 0], strict=True):
        axes.vlines(
            motion.beats, 0, 1, transform=axes.get_xaxis_transform(), color="tab:orange", linestyle="--", label="beats"
        )
        axes.plot(times, speed, color="0.75", linewidth=0.8, label="mean joint speed")
        axes.plot(times, smooth, label="smoothed")
        axes.plot(pauses, np.interp(pauses, times, smooth), "o", color="tab:green", markersize=4, label="pauses")
        axes.set(xlim=(start, start + span), ylabel="m/s")
    axes.set(xlabel="seconds", ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    with atomic_write(path) as partial:
        figure.savefig(partial)
