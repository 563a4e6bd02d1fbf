"""The background plate: the photo without its person, or another picture, at the video's size."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from make_dance.body.figure import Figure
from make_dance.media.photo import Photo
from make_dance.stage.camera import Size, window_of
from make_dance.stage.framing import Framing
from make_dance.stage.inpaint import Mask, fill_smoothly, fill_with_patches, grow

Plate = UInt8[np.ndarray, "height width 3"]
HALO_M = 0.045  # hair, blur and compression carry a person's colours this far beyond their matte
FOOT_SHADOW_M = (0.22, 0.07)  # half-axes of the patch of floor that is cleared around each foot
LARGEST_WORKING_PX = 1_300_000
ROW_COST = 2500
PLAIN_GREY_LEVELS = (2.0, 5.0)  # around the hole, detail below the first is a plain backdrop; above the second, a scene
BLUR_SHARE = 0.02  # of the frame's longer side
FAR_OUTSIDE_SHARE = 0.12  # of the same; this far beyond the photo's edge its mirror image has faded to a blur
BORDER_GREY_LEVELS, THICKEST_BORDER = 4, 0.2


def _blurred(picture: np.ndarray, radius_px: float) -> np.ndarray:
    shrink = max(radius_px / 3, 1)
    size = np.array(picture.shape[1::-1])
    small = cv2.resize(picture, np.maximum(size / shrink, 1).astype(int), interpolation=cv2.INTER_AREA)
    return cv2.resize(
        cv2.GaussianBlur(small, (0, 0), radius_px / shrink), picture.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )


def picture_box(image: Plate) -> tuple[slice, slice]:
    """The rows and columns inside any black or white bars, as screenshots and letterboxed pictures have."""
    grey, box = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), []
    for lines in (grey, grey.T):
        level = lines.mean(axis=1)
        bar = (lines.std(axis=1) < BORDER_GREY_LEVELS) & (np.abs(level - 127.5) > 105)
        sides = []
        for flags, means in ((bar, level), (bar[::-1], level[::-1])):
            run = int((flags & (np.abs(means - means[0]) < BORDER_GREY_LEVELS)).argmin())
            is_bar = 0 < run < THICKEST_BORDER * len(lines) and abs(means[run + 2] - means[0]) > 25
            sides.append(run + 2 if is_bar else 0)
        box.append(slice(sides[0], len(lines) - sides[1]))
    return box[0], box[1]


def _person_mask(figure: Figure) -> Mask:
    portrait = figure.portrait
    metre, mask = portrait.camera.pixels_per_m, (portrait.matte > 0.1).astype(np.uint8)
    for side in ("left", "right"):
        sole = portrait.point(f"{side}_heel", f"{side}_toe")
        cv2.ellipse(
            mask, sole.astype(int).tolist(), [round(axis * metre) for axis in FOOT_SHADOW_M], 0, 0, 360, 1, cv2.FILLED
        )
        hand = portrait.point(f"{side}_index")  # the matte often misses fingers
        cv2.circle(mask, hand.astype(int).tolist(), round(1.5 * HALO_M * metre), 1, cv2.FILLED)
    return grow(mask > 0, max(HALO_M * metre, 2))


def _mirrored_inward(picture: np.ndarray, hole: Mask) -> np.ndarray:
    """Each row's gaps, filled with a cross-fade of the reflections of what lies on either side."""
    width = hole.shape[1]
    columns = np.arange(width)
    left = np.maximum.accumulate(np.where(hole, -1, columns), axis=1)
    right = np.minimum.accumulate(np.where(hole, width, columns)[:, ::-1], axis=1)[:, ::-1]
    smooth = fill_smoothly(picture, ~hole, sideways=4)
    from_left, from_right = (
        np.take_along_axis(smooth, (2 * edge - columns).clip(0, width - 1)[..., None], 1) for edge in (left, right)
    )
    share = np.select([left < 0, right == width], [1, 0], (columns - left) / np.maximum(right - left, 1))[..., None]
    return np.where(hole[..., None], from_left + (from_right - from_left) * np.clip(3 * share - 1, 0, 1), picture)


def _shrunk(picture: np.ndarray, scale: float) -> np.ndarray:
    height, width = (max(round(side * min(scale, 1)), 1) for side in picture.shape[:2])
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def paint_out(image: Plate, unwanted: Mask, detail: float) -> Plate:
    """The picture without what is `unwanted`, at no more than `detail` times its own resolution."""
    sharp = _shrunk(image, detail)
    height, width = sharp.shape[:2]
    picture = _shrunk(sharp, np.sqrt(LARGEST_WORKING_PX / (width * height))).astype(np.float32)
    size = picture.shape[1::-1]
    hole = cv2.resize(unwanted.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
    if hole.all():
        return _blurred(sharp, max(width, height) / 4)

    filled = smooth = fill_smoothly(picture, ~hole, sideways=2)
    surround = grow(hole, max(size) / 30) & ~hole
    detail_levels = np.abs(smooth - _blurred(smooth, max(size) / 100))[surround].mean()
    if busy := float(np.interp(detail_levels, PLAIN_GREY_LEVELS, (0, 1))):
        filled = smooth + busy * (fill_with_patches(_mirrored_inward(picture, hole), hole, ~hole, ROW_COST) - smooth)
    share = cv2.resize(hole.astype(np.float32), (width, height))[..., None]
    filled = cv2.resize(filled, (width, height), interpolation=cv2.INTER_CUBIC)
    return (sharp + share * (filled - sharp)).round().clip(0, 255).astype(np.uint8)


def photo_plate(figure: Figure, framing: Framing) -> Plate:
    """Where the frame reaches beyond the photo, the photo is mirrored, and blurs with distance."""
    empty = paint_out(figure.portrait.image, _person_mask(figure), framing.scale)
    size, shrunk = framing.camera.size, empty.shape[1] / figure.portrait.image.shape[1]
    rows, columns = picture_box(empty)
    corner, scale = framing.corner_px * shrunk - (columns.start, rows.start), framing.scale / shrunk
    empty = empty[rows, columns]
    plate = window_of(empty, corner, scale, size, cv2.BORDER_REFLECT)
    beyond = [
        np.maximum(np.abs(np.arange(pixels) + (start - side / 2) * scale) - side * scale / 2, 0)
        for pixels, start, side in zip(size, corner, empty.shape[1::-1], strict=True)
    ]
    fade: Float[np.ndarray, "height width"] = np.hypot(beyond[0], beyond[1][:, None]) / (FAR_OUTSIDE_SHARE * max(size))
    fade = np.minimum(fade, 1).astype(np.float32)
    return cv2.blendLinear(_blurred(plate, BLUR_SHARE * max(size)), plate, fade, 1 - fade)


def blurred_plate(figure: Figure, framing: Framing) -> Plate:
    return _blurred(photo_plate(figure, framing), BLUR_SHARE * max(framing.camera.size))


def picture_plate(picture: Photo, size: Size) -> Plate:
    """Another picture, scaled to cover the frame, with its bottom, where a floor is likeliest, kept."""
    scale = max(np.array(size) / picture.size)
    corner = (np.array(picture.size) - np.array(size) / scale) * (0.5, 1)
    return window_of(picture.pixels, corner, scale, size, cv2.BORDER_REFLECT)
