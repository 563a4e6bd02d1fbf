"""Draw a textured, shaded mesh over a frame, with four samples a pixel, and see-through sheets over that."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, UInt8

from make_dance.media.video import Frame
from make_dance.stage.jit import compiled
from make_dance.stage.raster import NOTHING, fit_planes, on_plane, rasterise_with_depth

ONE_SURFACE_M = 0.02  # samples of a pixel that lie this close in depth are shaded once


@dataclass(frozen=True)
class Drawn:
    """What was drawn in the mesh's own box of the frame."""

    box: Frame
    corner_px: Int[np.ndarray, " 2"]
    faces: Int[np.ndarray, "2*height 2*width"]
    depths: Float[np.ndarray, "2*height 2*width"]
    outline: UInt8[np.ndarray, "height width"]
    """1 where one surface ends in front of another, or of the background."""


@compiled
def _texel(picture: UInt8[np.ndarray, "height width 4"], u: float, v: float) -> tuple[float, float, float, float]:
    u, v = min(max(u - 0.5, 0), picture.shape[1] - 1.001), min(max(v - 0.5, 0), picture.shape[0] - 1.001)
    left, top = int(u), int(v)
    red = green = blue = last = 0.0
    for row, row_share in ((top, 1 - (v - top)), (top + 1, v - top)):
        for column, share in ((left, row_share * (1 - (u - left))), (left + 1, row_share * (u - left))):
            red += share * picture[row, column, 0]
            green += share * picture[row, column, 1]
            blue += share * picture[row, column, 2]
            last += share * picture[row, column, picture.shape[2] - 1]
    return red, green, blue, last


@compiled
def _shade(
    box: Frame,
    seen: Int[np.ndarray, "2*height 2*width"],
    depths: Float[np.ndarray, "2*height 2*width"],
    planes: Float[np.ndarray, "faces 3 3"],
    atlas: Frame,
) -> UInt8[np.ndarray, "height width"]:
    outline = np.zeros(box.shape[:2], np.uint8)
    for row in range(box.shape[0]):
        upper, lower = depths[2 * row], depths[2 * row + 1]
        for column in range(box.shape[1]):
            four = upper[2 * column], upper[2 * column + 1], lower[2 * column], lower[2 * column + 1]
            whole = max(four) - min(four) < ONE_SURFACE_M
            if whole and seen[2 * row, 2 * column] == NOTHING:
                continue
            if not whole or abs(upper[max(2 * column - 1, 0)] - four[0]) > ONE_SURFACE_M:
                outline[row, column] = 1
            red = green = blue = bare = 0.0
            samples = 1 if whole else 4
            for sample in range(samples):
                face = seen[2 * row + sample // 2, 2 * column + sample % 2]
                if face == NOTHING:
                    bare += 1
                    continue
                x = 2 * column + (1.0 if whole else sample % 2 + 0.5)
                y = 2 * row + (1.0 if whole else sample // 2 + 0.5)
                colour = _texel(atlas, on_plane(planes, face, 0, x, y), on_plane(planes, face, 1, x, y))
                light = on_plane(planes, face, 2, x, y)
                red, green, blue = red + light * colour[0], green + light * colour[1], blue + light * colour[2]
            for channel, value in enumerate((red, green, blue)):
                box[row, column, channel] = min(max((value + bare * box[row, column, channel]) / samples + 0.5, 0), 255)
    return outline


def _bounds(pixels: Float[np.ndarray, "vertices 3"], size: tuple[int, ...], margin_px: float) -> tuple[np.ndarray, ...]:
    low, high = pixels[:, :2].min(axis=0) - margin_px, pixels[:, :2].max(axis=0) + 1 + margin_px
    return np.clip(low, 0, size).astype(int), np.clip(high, 0, size).astype(int)


def draw_mesh(
    frame: Frame,
    pixels: Float[np.ndarray, "vertices 3"],
    faces: Int[np.ndarray, "faces 3"],
    values: Float[np.ndarray, "faces 3 3"],
    atlas: Frame,
    margin_px: float = 0,
) -> Drawn:
    """`values` holds each corner's place in the atlas and its brightness. Only the mesh's own box is touched."""
    low, high = _bounds(pixels, frame.shape[1::-1], margin_px)
    corners = ((pixels - [*low, 0]) * [2, 2, 1]).take(faces, axis=0)
    box, (seen, depths) = frame[low[1] : high[1], low[0] : high[0]], rasterise_with_depth(corners, *(2 * (high - low)))
    return Drawn(box, low, seen, depths, _shade(box, seen, depths, fit_planes(corners, values), atlas))


@compiled
def _overlay(
    box: Frame,
    seen: Int[np.ndarray, "height width"],
    depths: Float[np.ndarray, "height width"],
    planes: Float[np.ndarray, "faces 3 3"],
    picture: UInt8[np.ndarray, "rows columns 4"],
    mesh_faces: Int[np.ndarray, "2*height 2*width"],
    mesh_depths: Float[np.ndarray, "2*height 2*width"],
    giving_way_m: Float[np.ndarray, " mesh_faces"],
) -> None:
    for row in range(box.shape[0]):
        for column in range(box.shape[1]):
            face, x, y = seen[row, column], column + 0.5, row + 0.5
            if face == NOTHING:
                continue
            unhidden = 0.0
            for sample in range(4):
                place = 2 * row + sample // 2, 2 * column + sample % 2
                if depths[row, column] < mesh_depths[place] + giving_way_m[mesh_faces[place]]:
                    unhidden += 0.25
            red, green, blue, alpha = _texel(picture, on_plane(planes, face, 0, x, y), on_plane(planes, face, 1, x, y))
            share = unhidden * alpha / 255 * min(max(on_plane(planes, face, 2, x, y), 0), 1)
            for channel, value in enumerate((red, green, blue)):
                box[row, column, channel] = share * value + (1 - share) * box[row, column, channel] + 0.5


def draw_sheet(
    drawn: Drawn,
    pixels: Float[np.ndarray, "vertices 3"],
    faces: Int[np.ndarray, "faces 3"],
    values: Float[np.ndarray, "vertices 3"],
    picture: UInt8[np.ndarray, "rows columns 4"],
    giving_way_m: Float[np.ndarray, " mesh_faces"],
) -> None:
    """`values` holds each vertex's place in the picture and its opacity.

    A face of the mesh hides the sheet only where it is nearer by more than its `giving_way_m`.
    """
    pixels = pixels - [*drawn.corner_px, 0]
    low, high = _bounds(pixels, drawn.box.shape[1::-1], 0)
    corners = (pixels - [*low, 0]).take(faces, axis=0)
    doubled = np.s_[2 * low[1] : 2 * high[1], 2 * low[0] : 2 * high[0]]
    _overlay(
        drawn.box[low[1] : high[1], low[0] : high[0]],
        *rasterise_with_depth(corners, *(high - low)),
        fit_planes(corners, values.take(faces, axis=0)),
        picture,
        drawn.faces[doubled],
        drawn.depths[doubled],
        giving_way_m,
    )
