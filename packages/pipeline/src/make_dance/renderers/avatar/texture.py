"""The avatar's texture: what the photo shows, and believable cloth, skin and hair for what it does not."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from make_dance.body.figure import Figure
from make_dance.body.mannequin import KEYPOINT_ROWS, Body
from make_dance.renderers.avatar.charts import Part, unwrap
from make_dance.renderers.avatar.sighting import ARM_PARTS, PhotoView, Sighting
from make_dance.stage.inpaint import Mask, Picture, fill_smoothly, fill_with_patches, grow

Colour = Float[np.ndarray, " 3"]
TWINS = {Part.LEFT_ARM: Part.RIGHT_ARM, Part.LEFT_LEG: Part.RIGHT_LEG, Part.LEFT_FOOT: Part.RIGHT_FOOT}
TWINS |= {right: left for left, right in TWINS.items()}
CHEEK_RADIUS_M, HAIRLINE_ABOVE_NOSE_M, NAPE_BELOW_NOSE_M = 0.045, 0.1, 0.06
HAIR_ANGLES_RAD = (1.3, 1.8)  # round the head, unseen skin gives way to hair between these
SKIN_LIKENESS = 0.22  # the largest difference in colour between a hand and the face, as a share of their brightness
PRINT_ANGLE_RAD = 0.5  # the middle of the chest has the print, the buttons or the open jacket, which a back has not
WELL_SEEN_ROW = 0.08  # the share of a row that must be seen for it to be continued from itself
CLOTH_ROW_COST = 12_000


@dataclass(frozen=True)
class Texture:
    atlas: UInt8[np.ndarray, "height width 3"]
    corners: Float[np.ndarray, "faces 3 2"]
    """In the atlas's pixels."""


def _median(colours: Picture, where: Mask, otherwise: Colour) -> Colour:
    return np.median(colours[where], axis=0) if where.any() else otherwise


def _like_skin(colours: Picture, skin: Colour) -> Mask:
    """Alike in hue, and not far off in brightness: hands are lit otherwise than the face."""
    level = colours.mean(axis=-1) + 10
    hue = np.linalg.norm((colours + 10) / level[..., None] - (skin + 10) / (skin.mean() + 10), axis=-1)
    return (hue < SKIN_LIKENESS) & (np.abs(np.log(level / (skin.mean() + 10))) < 0.5)


def _with_twin(own: Sighting, twin: Sighting) -> tuple[Picture, Mask]:
    """Rows of which the photo shows next to nothing come from the other limb, mirrored."""
    size = own.seen.shape[::-1]
    colours, seen = (cv2.resize(values[:, ::-1].astype(np.float32), size) for values in (twin.colours, twin.seen))
    lacking = own.seen.mean(axis=1) < WELL_SEEN_ROW / 2
    borrowed = (seen > 0.99) & lacking[:, None] & ~own.seen
    return np.where(borrowed[..., None], colours, own.colours), own.seen | borrowed


def _paint_head(head: Sighting, body: Body, skin: Colour) -> Picture:
    nose_height, heights = body.points[KEYPOINT_ROWS][0, 1], head.bind_points[..., 1]
    crown = head.seen & (heights > nose_height + HAIRLINE_ABOVE_NOSE_M)
    hair = _median(head.colours, crown, skin / 3)
    behind = np.interp(np.abs(head.angles), HAIR_ANGLES_RAD, (0, 1)) * np.clip((heights - nose_height + NAPE_BELOW_NOSE_M) / 0.03, 0, 1)
    hairy = (behind > 0.9) & head.used & ~grow(head.seen, len(heights) / 25)
    guess = fill_smoothly(np.where(hairy[..., None], hair, head.colours), head.seen | hairy)
    strands = head.seen & (np.linalg.norm(head.colours - hair, axis=-1) < 0.6 * np.linalg.norm(skin - hair)) & (crown | (behind > 0))
    return fill_with_patches(guess, hairy, strands, row_cost=0)


def _paint_cloth(part: Part, sighting: Sighting, colours: Picture, seen: Mask, plain: Colour) -> Picture:
    if not seen.any():
        return np.broadcast_to(plain, colours.shape)
    sources = seen
    if part == Part.TORSO:
        sides = seen & (np.abs(sighting.angles) > PRINT_ANGLE_RAD)
        sources = sides if sides.sum() > seen.sum() / 4 else seen
    guess = np.where(seen[..., None], colours, fill_smoothly(colours, sources, sideways=5))
    guess = fill_smoothly(guess, seen | ~grow(seen, len(seen) / 30))
    if part in (Part.LEFT_FOOT, Part.RIGHT_FOOT):
        return guess
    return fill_with_patches(guess, ~seen, sources, CLOTH_ROW_COST)


def paint(figure: Figure, pixels_per_m: float) -> Texture:
    body = figure.body
    view, charts = PhotoView(figure, pixels_per_m), unwrap(body, pixels_per_m)
    sightings = {part: view.sight(part, chart) for part, chart in charts.items()}
    head, torso = sightings[Part.HEAD], sightings[Part.TORSO]
    plain = _median(torso.colours, torso.seen, np.full(3, 100.0))
    cheeks = np.linalg.norm(head.bind_points - body.points[KEYPOINT_ROWS][0], axis=-1) < CHEEK_RADIUS_M
    face = _median(head.colours, head.seen & cheeks, _median(head.colours, head.seen, plain))
    hands = np.concatenate([(arm := sightings[part]).colours[arm.seen & (arm.hand > 0.5)] for part in ARM_PARTS])
    bare = _like_skin(hands, face)
    skin = _median(hands, bare & (bare.sum() > len(bare) / 4), face)

    painted = {Part.HEAD: _paint_head(head, body, face)}
    for part, sighting in sightings.items():
        if part == Part.HEAD:
            continue
        colours, seen = _with_twin(sighting, sightings[TWINS[part]]) if part in TWINS else (sighting.colours, sighting.seen)
        # Fingers never line up with the photo's, so hands are plain skin, shaped by the light.
        hand = np.clip(2 * fill_smoothly(sighting.hand[..., None], sighting.used, sideways=5) - 0.5, 0, 1)
        cloth = _paint_cloth(part, sighting, colours, seen & (hand[..., 0] < 0.5), plain)
        painted[part] = cloth + hand * (skin - cloth)

    tops = np.cumsum([0, *(len(picture) for picture in painted.values())])
    atlas = np.zeros((tops[-1], max(picture.shape[1] for picture in painted.values()), 3), np.uint8)
    corners = np.zeros((len(body.faces), 3, 2))
    for top, (part, picture) in zip(tops, painted.items(), strict=False):
        atlas[top : top + len(picture), : picture.shape[1]] = picture.round().clip(0, 255)
        corners[charts[part].faces] = charts[part].corners + np.array([0, top])
    return Texture(atlas, corners)
