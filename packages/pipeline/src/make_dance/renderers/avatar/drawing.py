"""Draw a textured, shaded mesh over a frame, with four samples a pixel."""

import numpy as np
from jaxtyping import Float, Int

from make_dance.media.video import Frame
from make_dance.stage.jit import compiled
from make_dance.stage.raster import NOTHING, fit_planes, rasterise


@compiled
def _shade(
    frame: Frame, seen: Int[np.ndarray, "2*height 2*width"], planes: Float[np.ndarray, "faces 3 3"], atlas: Frame
) -> None:
    for row in range(frame.shape[0]):
        for column in range(frame.shape[1]):
            first = seen[2 * row, 2 * column]
            whole = (
                first
                == seen[2 * row, 2 * column + 1]
                == seen[2 * row + 1, 2 * column]
                == seen[2 * row + 1, 2 * column + 1]
            )
            if whole and first == NOTHING:
                continue
            red = green = blue = bare = 0.0
            samples = 1 if whole else 4
            for sample in range(samples):
                face = seen[2 * row + sample // 2, 2 * column + sample % 2]
                if face == NOTHING:
                    bare += 1
                    continue
                x = 2 * column + (1.0 if whole else sample % 2 + 0.5)
                y = 2 * row + (1.0 if whole else sample // 2 + 0.5)
                u = min(
                    max(planes[face, 0, 0] * x + planes[face, 0, 1] * y + planes[face, 0, 2] - 0.5, 0),
                    atlas.shape[1] - 1.001,
                )
                v = min(
                    max(planes[face, 1, 0] * x + planes[face, 1, 1] * y + planes[face, 1, 2] - 0.5, 0),
                    atlas.shape[0] - 1.001,
                )
                light = planes[face, 2, 0] * x + planes[face, 2, 1] * y + planes[face, 2, 2]
                left, top = int(u), int(v)
                for down, down_share in ((top, 1 - (v - top)), (top + 1, v - top)):
                    for across, share in ((left, 1 - (u - left)), (left + 1, u - left)):
                        weight = light * down_share * share
                        red += weight * atlas[down, across, 0]
                        green += weight * atlas[down, across, 1]
                        blue += weight * atlas[down, across, 2]
            for channel, value in enumerate((red, green, blue)):
                frame[row, column, channel] = min(
                    max((value + bare * frame[row, column, channel]) / samples + 0.5, 0), 255
                )


def draw_mesh(
    frame: Frame,
    pixels: Float[np.ndarray, "vertices 3"],
    faces: Int[np.ndarray, "faces 3"],
    values: Float[np.ndarray, "faces 3 3"],
    atlas: Frame,
) -> None:
    """`values` holds each corner's place in the atlas and its brightness. Only the mesh's own box is touched."""
    size = frame.shape[1::-1]
    low = np.clip(pixels[:, :2].min(axis=0), 0, size).astype(int)
    high = np.clip(pixels[:, :2].max(axis=0) + 1, 0, size).astype(int)
    corners = ((pixels - [*low, 0]) * [2, 2, 1])[faces]
    seen = rasterise(corners, *(2 * (high - low)))
    _shade(frame[low[1] : high[1], low[0] : high[0]], seen, fit_planes(corners, values), atlas)
