"""How close rendered frames are to real ones, beside two controls that know nothing of the dance."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat

import cv2
import numpy as np
from jaxtyping import Float
from skimage.metrics import structural_similarity

from dance_common import InputError
from dance_common.frechet import frechet_distance
from disco_core.features import Describer, Difference
from disco_core.person.blazepose import Image
from disco_core.person.tracking import track
from disco_core.pose.editing import torso_length
from disco_core.pose.keypoints import Pose

Frames = Callable[[], Iterator[Image]]
"""Each call goes through a clip again, so that none is held in memory."""
Scores = dict[str, float]

RENDERED, PHOTO, MEAN_FRAME = "rendered", "unmoving photo", "mean frame"
DANCER_MARGIN = 0.5  # in torso lengths beyond the keypoints
STILL_GREY_LEVELS = 2
IDENTICAL_DB = 100.0


def psnr(mean_squared_error: float) -> float:
    return min(10 * np.log10(255**2 / mean_squared_error), IDENTICAL_DB) if mean_squared_error else IDENTICAL_DB


def ssim(first: Image, second: Image) -> float:
    """On grey pictures, with a 7-pixel window, as DISCO's authors measure it."""
    return float(structural_similarity(*(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (first, second))))


def mean_frame(frames: Iterator[Image]) -> Image:
    total, count = next(frames).astype(np.float64), 1
    for frame in frames:
        total += frame
        count += 1
    return np.round(total / count).astype(np.uint8)


def dancer_boxes(poses: Pose) -> list[tuple[slice, ...]]:
    """The rows and columns around the dancer in each frame; none where nobody is."""
    if not np.isfinite(poses).any():
        return [(slice(0), slice(0))] * len(poses)
    margin, boxes = DANCER_MARGIN * torso_length(poses), []
    for pose in poses:
        seen = pose[np.isfinite(pose[:, 0]), ::-1]
        ends = (seen.min(axis=0) - margin, seen.max(axis=0) + margin + 1) if len(seen) else np.zeros((2, 2))
        boxes.append(tuple(map(slice, *np.clip(ends, 0, None).astype(int))))
    return boxes


def pose_error(found: Pose, given: Pose) -> Scores:
    """As a share of the body's height, from the highest keypoint to the lowest; and the share of frames that count."""
    wanted = np.isfinite(given).any(axis=(1, 2))
    apart = np.linalg.norm(found - given, axis=-1)[wanted]
    if not np.isfinite(apart).any():
        return {"person_found": 0.0} if wanted.any() else {}
    height = np.median(np.nanmax(given[wanted, :, 1], axis=1) - np.nanmin(given[wanted, :, 1], axis=1))
    return {"pose_error": float(np.nanmean(apart) / height), "person_found": np.isfinite(apart).any(axis=1).mean()}


def pixel_scores(made: Iterator[Image], real: Iterator[Image], poses: Pose, lpips: Difference | None = None) -> Scores:
    """Errors are in grey levels, and are pooled over the clip before any decibels are taken."""
    sums: dict[str, Float[np.ndarray, " 2"]] = defaultdict(lambda: np.zeros(2))
    before = None

    def add(name: str, values: np.ndarray | float) -> None:
        sums[name] += np.sum(values, dtype=float), np.size(values)

    for one, other, box in zip(made, real, dancer_boxes(poses), strict=False):
        errors = cv2.absdiff(one, other).astype(np.float32)
        add("l1", errors)
        add("mse", errors**2)
        add("dancer_mse", errors[box] ** 2)
        add("ssim", ssim(one, other))
        if lpips:
            add("lpips", lpips(one, other))
        if before:
            still = cv2.absdiff(other, before[1]).max(axis=2) <= STILL_GREY_LEVELS
            add("flicker", cv2.absdiff(one, before[0])[box][still[box]])
        before = one, other
    means = {name: total / count for name, (total, count) in sums.items() if count}
    decibels = {name.replace("mse", "psnr"): psnr(value) for name, value in means.items() if name.endswith("mse")}
    return decibels | {name: value for name, value in means.items() if name != "mse"}


@dataclass
class Comparison:
    """Gathers clips. Fréchet distances are taken over all of them, and the other scores are means of theirs."""

    describers: Mapping[str, Describer] = field(default_factory=dict)
    lpips: Difference | None = None

    def __post_init__(self) -> None:
        self._scores: dict[str, list[Scores]] = defaultdict(list)
        self._features: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)

    def add(
        self,
        made: Frames,
        real: Frames,
        photo: Image | None = None,
        poses: Pose | None = None,
        whole_clip: Frames | None = None,
    ) -> None:
        """By default, the photo is the real clip's first frame, and the poses are those found in it.

        If only some frames are scored, the mean frame is still the `whole_clip`'s: that of two would be half of each.
        """
        poses = np.array(list(track(real()))) if poses is None else poses
        if (rendered := sum(1 for _ in made())) != (count := len(poses)):
            raise InputError(f"There are {rendered} rendered frames for {count} real ones; give clips of one length.")
        stills = {PHOTO: next(real()) if photo is None else photo, MEAN_FRAME: mean_frame((whole_clip or real)())}
        self._score(RENDERED, made, np.array(list(track(made()))), real, poses)
        for row, still in stills.items():
            self._score(row, partial(repeat, still, count), next(track([still]))[None], real, poses)
        self._describe("real", real)

    def _score(self, row: str, frames: Frames, found: Pose, real: Frames, poses: Pose) -> None:
        self._scores[row].append(pixel_scores(frames(), real(), poses, self.lpips) | pose_error(found, poses))
        self._describe(row, frames)

    def _describe(self, row: str, frames: Frames) -> None:
        for name, describer in self.describers.items():
            self._features[row, name].extend(describer(frames()))

    def table(self) -> dict[str, Scores]:
        rows = {}
        for row, clips in self._scores.items():
            names = dict.fromkeys(name for clip in clips for name in clip)
            rows[row] = {name: float(np.mean([clip[name] for clip in clips if name in clip])) for name in names}
            for name in self.describers:
                if len(real := self._features["real", name]) > 1:
                    rows[row][name] = frechet_distance(
                        np.array(self._features[row, name], float), np.array(real, float)
                    )
        return rows
