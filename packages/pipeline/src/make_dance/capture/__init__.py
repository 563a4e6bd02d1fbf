"""A dance copied from a video."""

from dataclasses import replace
from itertools import islice

import numpy as np

from beatit_core.motion import rotations as rot
from beatit_core.motion.motion import Motion
from dance_common import InputError
from make_dance.body.figure import Figure, load_figure
from make_dance.capture.sightings import Sightings, watch
from make_dance.capture.tracking import track_body
from make_dance.media.clip import Clip
from make_dance.media.photo import Photo
from make_dance.progress import Report, counted

WINDOW_FRAMES, OVERLAP_FRAMES = 900, 30


def _track_in_windows(figure: Figure, seen: Sightings, fps: float, report: Report) -> Motion:
    count = len(seen.points)
    rotations, root = np.zeros((count, 24, 3, 3)), np.zeros((count, 3))
    starts = range(0, max(count - OVERLAP_FRAMES, 1), WINDOW_FRAMES - OVERLAP_FRAMES)
    for start in counted(starts, len(starts), "Copying the dance", report):
        window = slice(start, start + WINDOW_FRAMES)
        part = track_body(figure, seen.cut(window), fps)
        share = np.minimum(np.arange(len(part)) / OVERLAP_FRAMES + (start == 0), 1)[:, None]
        root[window] += share * (part.root - root[window])
        rotations[window] += share[..., None, None] * (part.rotations - rotations[window])
    return replace(figure.pose, rotations=rot.orthonormalise(rotations), root=root, fps=fps)


def copy_dance(clip: Clip, start: float, seconds: float | None, report: Report) -> Motion:
    """The largest person's movement, on their own bones and at the clip's rate. The camera is taken to stand still."""
    first, length = round(start * clip.fps), clip.count_frames()
    if first >= length:
        raise InputError(f"{clip.path}: it is {float(length / clip.fps):.1f} s long; give an earlier --start.")
    last = length if seconds is None else min(first + max(round(seconds * clip.fps), 1), length)
    seen = watch(counted(islice(clip.frames(), first, last), last - first, "Watching the video", report))
    if seen is None:
        raise InputError(f"{clip.path}: nobody was found in it; give a video in which one person is clearly seen.")
    performer = load_figure(Photo(clip.path, next(islice(clip.frames(), first + seen.first_clear_view, None)), None))
    return _track_in_windows(performer, seen, float(clip.fps), report)
