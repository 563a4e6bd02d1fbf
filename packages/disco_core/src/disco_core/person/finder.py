"""The main person in a picture: keypoints and a matte."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from jaxtyping import Bool, Float

from disco_core.person import blazepose
from disco_core.person.blazepose import LANDMARK_COUNT, Image, Reading, Region

DETECTION_THRESHOLD, PRESENCE_THRESHOLD = 0.6, 0.9  # a coffee cup passes the usual 0.5
STEADY_RADII = 0.045  # how far the points may move when the crop is mirrored; on animals and things they jump
MOST_CANDIDATES = 8
ZOOMS = (0.92, 1.0, 1.1)  # each is read mirrored too; averaging steadies the points and sharpens the matte
MATTE_RADIUS_PX = 640  # the matte is refined with the body's circle no larger than this
GUIDE_WINDOW, GUIDE_CONTRAST = 0.014, 1e-3  # the first is a share of the body's radius


class Landmark(IntEnum):
    """The BlazePose points that are used."""

    NOSE = 0
    LEFT_EYE = 2
    RIGHT_EYE = 5
    LEFT_EAR = 7
    RIGHT_EAR = 8
    LEFT_SHOULDER = 11
    RIGHT_SHOULDER = 12
    LEFT_ELBOW = 13
    RIGHT_ELBOW = 14
    LEFT_WRIST = 15
    RIGHT_WRIST = 16
    LEFT_INDEX = 19
    RIGHT_INDEX = 20
    LEFT_HIP = 23
    RIGHT_HIP = 24
    LEFT_KNEE = 25
    RIGHT_KNEE = 26
    LEFT_ANKLE = 27
    RIGHT_ANKLE = 28
    LEFT_HEEL = 29
    RIGHT_HEEL = 30
    LEFT_TOE = 31
    RIGHT_TOE = 32


@dataclass(frozen=True)
class Person:
    points: Float[np.ndarray, "33 2"]
    """Pixels from the picture's top left corner. Points beyond its edge are guesses."""
    visibility: Float[np.ndarray, " 33"]
    metric: Float[np.ndarray, "33 3"]
    """Metres from the hips: right, down and away from the camera."""
    matte: Float[np.ndarray, "height width"]

    @property
    def in_picture(self) -> Bool[np.ndarray, " 33"]:
        return np.minimum(self.points, self.matte.shape[::-1] - self.points).min(axis=1) >= 0


def _confirmed(image: Image, regions: list[Region]) -> list[Reading]:
    readings = (
        blazepose.read(image, blazepose.read(image, one).region) for one in regions[:MOST_CANDIDATES] if one.radius > 1
    )
    return [reading for reading in readings if reading.presence > PRESENCE_THRESHOLD]


def _is_steady(image: Image, reading: Reading) -> bool:
    mirrored = blazepose.read(image, reading.region, mirror=True)
    moves = np.linalg.norm(mirrored.points - reading.points, axis=1)[: Landmark.LEFT_KNEE]
    return bool(np.median(moves) < STEADY_RADII * reading.region.radius)


def _candidates(image: Image) -> list[Reading]:
    """Look at the whole picture, and at overlapping tiles if that finds nobody: the detector misses small people."""
    size = np.array(image.shape[1::-1], float)
    if whole := _confirmed(image, blazepose.detect(image, size / 2, size.max(), DETECTION_THRESHOLD)):
        return [reading for reading in whole if _is_steady(image, reading)] or whole  # people who overlap are unsteady
    tiles = [size * (across, down) for across in (0.25, 0.5, 0.75) for down in (0.25, 0.5, 0.75)]
    regions = [one for tile in tiles for one in blazepose.detect(image, tile, size.max() / 2, DETECTION_THRESHOLD)]
    return [reading for reading in _confirmed(image, regions) if _is_steady(image, reading)]


def _matte(image: Image, readings: list[Reading], radius: float) -> Float[np.ndarray, "height width"]:
    """The network's coarse matte, moved onto the picture's own edges by a guided filter."""
    size = np.array(image.shape[1::-1])
    scale = min(MATTE_RADIUS_PX / radius, 1.0)
    small = cv2.resize(image, np.maximum(size * scale, 1).round().astype(int), interpolation=cv2.INTER_AREA)
    coarse = np.zeros(small.shape[:2], np.float32)
    for reading in readings:
        to_small = reading.crop_to_image * scale
        to_small[:, 2] += to_small[:, :2].sum(axis=1) / 2 - 0.5
        coarse += cv2.warpAffine(reading.matte, to_small, small.shape[1::-1]) / len(readings)
    window = max(round(GUIDE_WINDOW * radius * scale), 2)
    for _ in range(2):
        guided = cv2.ximgproc.guidedFilter(small, coarse, window, GUIDE_CONTRAST * 255**2)
        coarse = np.clip((guided - 0.5) * 1.8 + 0.5, 0, 1)
    return cv2.resize(coarse, image.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def locate_all(image: Image) -> list[Region]:
    """Where everyone is, the largest first."""
    return sorted((candidate.region for candidate in _candidates(image)), key=lambda region: -region.radius)


def locate(image: Image) -> Region | None:
    """Where the largest person is, if there is anyone."""
    return max((candidate.region for candidate in _candidates(image)), key=lambda region: region.radius, default=None)


def find_person(image: Image) -> Person | None:
    """The largest person in an RGB picture, if there is anyone."""
    regions = locate_all(image)
    return read_person(image, regions, 0) if regions else None


def read_person(image: Image, regions: list[Region], index: int) -> Person:
    """One of the people at `regions`."""
    region = regions[index]
    readings = [blazepose.read(image, region, zoom, mirror=mirror) for zoom in ZOOMS for mirror in (False, True)]
    # In a group, some readings take a neighbour's limbs. Only those that agree with the most typical one are kept.
    apart = np.array([[np.linalg.norm(a.points - b.points, axis=1).mean() for a in readings] for b in readings])
    agreeing = apart[np.median(apart, axis=1).argmin()] < 2 * STEADY_RADII * region.radius
    readings = [reading for reading, agrees in zip(readings, agreeing, strict=True) if agrees]
    points, visibility, metric = (
        np.median([getattr(reading, name)[:LANDMARK_COUNT] for reading in readings], axis=0)
        for name in ("points", "visibility", "metric")
    )
    return Person(points, visibility, metric, _matte(image, readings, region.radius))
