"""The avatar's texture: what the photo shows, and believable cloth, skin and hair for what it does not."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial import KDTree

from beatit_core.motion import rotations as rot
from beatit_core.motion.skeleton import Joint
from make_dance.body.cache import remembered
from make_dance.body.figure import Figure
from make_dance.body.mannequin import KEYPOINT_ROWS, Body
from make_dance.body.silhouette import sample
from make_dance.renderers.avatar.charts import Chart, Part, unwrap
from make_dance.renderers.avatar.sighting import ARM_PARTS, PhotoView, Sighting
from make_dance.stage.inpaint import Mask, Picture, fill_smoothly, fill_with_patches, grow

Colour = Float[np.ndarray, " 3"]
TWINS = {Part.LEFT_ARM: Part.RIGHT_ARM, Part.LEFT_LEG: Part.RIGHT_LEG, Part.LEFT_FOOT: Part.RIGHT_FOOT}
TWINS |= {right: left for left, right in TWINS.items()}
CHEEK_RADIUS_M, HAIRLINE_ABOVE_NOSE_M, NAPE_BELOW_NOSE_M = 0.065, 0.1, 0.06
HAIR_ANGLES_RAD = (1.3, 1.8)  # round the head, unseen skin gives way to hair between these
SKIN_LIKENESS = 0.22  # the largest difference in colour between a hand and the face, as a share of their brightness
HAND_TO_FACE_BRIGHTNESS = 0.9
TEXELS_PER_PHOTO_PIXEL, TEXELS_PER_M = 1.5, (350, 700)
UNSEEN_LEGS = np.array([34.0, 37.0, 48.0])  # dark trousers and shoes go with anything
NEUTRAL_GREY = np.full(3, 100.0)
PRINT_ANGLE_RAD = 0.5  # the middle of the chest has the print, the buttons or the open jacket, which a back has not
WELL_SEEN_ROW = 0.08  # the share of a row that must be seen for it to be continued from itself
ALIKE_HUE, ALIKE_BRIGHTNESS, DARK_GREY_LEVELS = 0.2, 0.45, 25  # the first two are logarithms of ratios
NECKLINE_M = 0.115  # this near the neck there is skin, hair or a collar, none of which goes on over the shoulders
SHADED_SKIN = np.array([0.85, 1.1, 1.2], np.float32)  # skin turns redder in its creases
CREASE_M, CREASE_DARKNESS = 0.022, 0.5
HALF_HIDDEN = 0.5  # a limb that is seen this much less than its twin takes the twin's texture
CLOTH_ROW_COST = 6000
SEAM_RINGS = 3  # of triangles, over which neighbouring charts fade into each other where the photo shows neither


@dataclass(frozen=True)
class Texture:
    atlas: UInt8[np.ndarray, "height width 3"]
    corners: Float[np.ndarray, "faces 3 2"]
    """In the atlas's pixels."""
    pixels_per_m: float

    def at_most(self, pixels_per_m: float) -> "Texture":
        own = np.array(self.atlas.shape[1::-1])
        size = np.ceil(own * min(pixels_per_m / self.pixels_per_m, 1)).astype(int)
        atlas = cv2.resize(self.atlas, size, interpolation=cv2.INTER_AREA)
        return Texture(atlas, self.corners * size / own, min(pixels_per_m, self.pixels_per_m))


def _median(colours: Picture, where: Mask, otherwise: Colour) -> Colour:
    return np.median(colours[where], axis=0) if where.any() else otherwise


def _like_skin(colours: Picture, skin: Colour) -> Mask:
    """Alike in hue, and not far off in brightness: hands are lit otherwise than the face."""
    level = colours.mean(axis=-1) + 10
    hue = np.linalg.norm((colours + 10) / level[..., None] - (skin + 10) / (skin.mean() + 10), axis=-1)
    return (hue < SKIN_LIKENESS) & (np.abs(np.log(level / (skin.mean() + 10))) < 0.5)


def _row_colours(colours: Picture, known: Mask) -> Float[np.ndarray, "height 1 3"]:
    """Each row's median, continued through the rows of which too little is known."""
    counts = known.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(known[..., None], colours, 255), axis=1)
    typical = np.take_along_axis(ordered, counts[..., None] // 2, axis=1)
    typical = fill_smoothly(typical, np.minimum(counts / (WELL_SEEN_ROW * known.shape[1]), 1))
    return cv2.GaussianBlur(typical, (0, 0), len(known) / 120)


def _alike(one: Picture, other: Picture) -> Mask:
    """The same stuff, perhaps in another light."""
    ratios = np.log((one + DARK_GREY_LEVELS) / (other + DARK_GREY_LEVELS))
    return (np.ptp(ratios, axis=-1) < ALIKE_HUE) & (np.abs(ratios.mean(axis=-1)) < ALIKE_BRIGHTNESS)


def _clearness(limb: Sighting) -> float:
    return float(limb.seen.mean() + 2 * (limb.seen & limb.apart).mean())


def _with_twin(own: Sighting, twin: Sighting, *, is_arm: bool) -> tuple[Picture, Mask]:
    """Rows of which the photo shows next to nothing come from the other limb, mirrored."""
    size = own.seen.shape[::-1]
    colours, seen = (cv2.resize(values[:, ::-1].astype(np.float32), size) for values in (twin.colours, twin.seen))
    if _clearness(own) < HALF_HIDDEN * _clearness(twin):  # the little that is seen is probably whatever hides it
        return colours, seen > 0.99
    kept = own.seen
    if is_arm and _clearness(own) < _clearness(twin):  # sleeves match, so where they seem not to, the fit is off
        agreeing = _alike(_row_colours(own.colours, kept), _row_colours(colours, seen > 0.99))
        kept = kept & (agreeing | (seen.mean(axis=1, keepdims=True) < WELL_SEEN_ROW / 2))
    borrowed = (seen > 0.99) & (kept.mean(axis=1, keepdims=True) < WELL_SEEN_ROW / 2) & ~kept
    return np.where(borrowed[..., None], colours, own.colours), kept | borrowed


def _paint_head(head: Sighting, body: Body, skin: Colour) -> Picture:
    nose_height, heights = body.points[KEYPOINT_ROWS][0, 1], head.bind_points[..., 1]
    crown = head.seen & (heights > nose_height + HAIRLINE_ABOVE_NOSE_M)
    hair = _median(head.colours, crown, skin / 3)
    behind = np.interp(np.abs(head.angles), HAIR_ANGLES_RAD, (0, 1)) * np.clip(
        (heights - nose_height + NAPE_BELOW_NOSE_M) / 0.03, 0, 1
    )
    hairy = (
        ((behind > 0.9) | (heights > nose_height + HAIRLINE_ABOVE_NOSE_M))
        & head.used
        & ~grow(head.seen, len(heights) / 40)
    )
    guess = fill_smoothly(np.where(hairy[..., None], hair, head.colours), head.seen | hairy)
    strands = (
        head.seen
        & (np.linalg.norm(head.colours - hair, axis=-1) < 0.6 * np.linalg.norm(skin - hair))
        & (crown | (behind > 0))
    )
    return fill_with_patches(guess, hairy, strands, row_cost=0)


def _bridge_bands(colours: Picture, seen: Mask, fronting: Mask) -> tuple[Picture, Mask]:
    """Crossed arms hide whole rows. Those are continued from above and below, which keeps plackets and stripes."""
    between = np.maximum.accumulate(seen) & np.maximum.accumulate(seen[::-1])[::-1]
    band = (seen.sum(axis=1) < fronting.sum(axis=1) / 2)[:, None] & fronting & between & ~seen
    if not band.any():
        return colours, seen
    turned, known, hole = (np.ascontiguousarray(values.swapaxes(0, 1)) for values in (colours, seen, band))
    bridged = fill_with_patches(fill_smoothly(turned, known, sideways=4), hole, known, CLOTH_ROW_COST)
    return np.ascontiguousarray(bridged.swapaxes(0, 1)), seen | band


def _skin_colour(head: Sighting, arms: list[Sighting], body: Body) -> Colour:
    """The hands' own colour where they are seen and bare; else the cheeks', less the glasses, beard and shadows."""
    from_nose = head.bind_points - body.points[KEYPOINT_ROWS][0]
    cheeks = (np.linalg.norm(from_nose, axis=-1) < CHEEK_RADIUS_M) & (np.abs(from_nose[..., 1]) < CHEEK_RADIUS_M / 4)
    hands = np.concatenate([arm.colours[arm.seen & (arm.hand > 0.5)] for arm in arms])
    face = np.concatenate([head.colours[head.seen & cheeks], hands[::4]])
    if not len(face):
        return _median(head.colours, head.seen, NEUTRAL_GREY)
    warmth = face[:, 0] - face[:, 2]
    typical = np.median(face[warmth >= np.percentile(warmth, 40)], axis=0)
    bare = _like_skin(hands, typical)
    return _median(hands, bare & (bare.sum() > len(bare) / 2), typical * HAND_TO_FACE_BRIGHTNESS)


def _paint_cloth(body: Body, part: Part, sighting: Sighting, colours: Picture, seen: Mask, plain: Colour) -> Picture:
    if not seen.any():
        return np.broadcast_to(plain if part == Part.TORSO or part in ARM_PARTS else UNSEEN_LEGS, colours.shape)
    if part not in ARM_PARTS:
        colours, seen = _bridge_bands(colours, seen, sighting.fronting)
    sources = spreading = seen
    if part == Part.TORSO:
        from_neck = (sighting.bind_points - body.joints[Joint.NECK]) * [1, 0.7, 0.7]
        spreading = seen & (np.linalg.norm(from_neck, axis=-1) > NECKLINE_M)
        sides = spreading & (np.abs(sighting.angles) > PRINT_ANGLE_RAD)
        sources = sides if sides.sum() > seen.sum() / 4 else spreading
    # The rim of what is seen is shaded and fringed, so the far side starts from each row's typical colour instead.
    typical = _row_colours(colours, sources)
    guess = fill_smoothly(np.where(spreading[..., None], colours, typical), spreading | ~grow(seen, len(seen) / 25))
    guess = np.where(seen[..., None], colours, guess)
    if part in (Part.LEFT_FOOT, Part.RIGHT_FOOT):
        return guess
    return fill_with_patches(guess, ~seen, sources, CLOTH_ROW_COST)


def _crease_shade(body: Body) -> Float[np.ndarray, " vertices"]:
    """Darker between the fingers, where less light reaches."""
    rows = np.flatnonzero(body.share(Joint.LEFT_WRIST, Joint.RIGHT_WRIST) > 0.2)
    points, shade = body.vertices[rows], np.ones(len(body.vertices))
    pairs = KDTree(points).query_pairs(CREASE_M, output_type="ndarray")
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    overhang = (rot.unit(points[other] - points[own]) * body.normals[rows[own]]).sum(axis=1).clip(min=0)
    hidden = np.bincount(own, overhang, len(rows)) / np.bincount(own, minlength=len(rows)).clip(min=1)
    shade[rows] -= CREASE_DARKNESS * np.tanh(4 * hidden)
    return shade


def _hide_seams(
    body: Body, charts: dict[Part, Chart], sightings: dict[Part, Sighting], painted: dict[Part, Picture]
) -> dict[Part, Picture]:
    count = len(body.vertices)
    colours, corners, charts_met = np.zeros((count, 3)), np.zeros(count), np.zeros(count)
    for part, chart in charts.items():
        vertices = body.faces[chart.faces]
        np.add.at(colours, vertices, sample(painted[part], chart.corners))
        np.add.at(corners, vertices, 1)
        charts_met[np.unique(vertices)] += 1
    values = np.column_stack([colours / corners[:, None], 2.5 * (charts_met > 1)])
    neighbours = body.neighbours / body.neighbours.sum(axis=1)[:, None]
    for _ in range(SEAM_RINGS):
        values = (values + neighbours @ values) / 2
    blended = {}
    for part, chart in charts.items():
        spread, seen = chart.spread(values[body.faces[chart.faces]]), sightings[part].seen
        share = (np.minimum(spread[..., 3], 1) * (1 - np.minimum(2 * cv2.blur(seen.astype(np.float32), (9, 9)), 1)))[
            ..., None
        ]
        blended[part] = painted[part] + share * (spread[..., :3] - painted[part])
    return blended


def paint(figure: Figure, pixels_per_m: float) -> Texture:
    body = figure.body
    view, charts = PhotoView(figure, pixels_per_m), unwrap(body, pixels_per_m)
    sightings = {part: view.sight(part, chart) for part, chart in charts.items()}
    head, torso = sightings[Part.HEAD], sightings[Part.TORSO]
    plain = _median(torso.colours, torso.seen, NEUTRAL_GREY)
    skin = _skin_colour(head, [sightings[part] for part in ARM_PARTS], body)
    painted = {Part.HEAD: _paint_head(head, body, skin)}
    for part, sighting in sightings.items():
        if part == Part.HEAD:
            continue
        colours, seen = (
            _with_twin(sighting, sightings[TWINS[part]], is_arm=part in ARM_PARTS)
            if part in TWINS
            else (sighting.colours, sighting.seen)
        )
        painted[part] = _paint_cloth(body, part, sighting, colours, seen & (sighting.hand < 0.4), plain)
        if part in ARM_PARTS:  # fingers never line up with the photo's, so hands are plain skin, shaped by the light
            shade = charts[part].spread(_crease_shade(body)[body.faces[charts[part].faces]])
            hand, shade = np.split(fill_smoothly(np.dstack([sighting.hand, shade]), sighting.used, sideways=5), 2, -1)
            above = _median(painted[part], sighting.used & (np.abs(sighting.hand - 0.2) < 0.15), skin)
            abruptness = 1.5 if _like_skin(above, skin) else 12  # a bare wrist fades into the hand, but a cuff ends
            share = np.clip(0.5 + abruptness * (hand - 0.45), 0, 1)
            painted[part] = painted[part] + share * (skin * shade**SHADED_SKIN - painted[part])

    painted = _hide_seams(body, charts, sightings, painted)
    tops = np.cumsum([0, *(len(picture) for picture in painted.values())])
    atlas = np.zeros((tops[-1], max(picture.shape[1] for picture in painted.values()), 3), np.uint8)
    corners = np.zeros((len(body.faces), 3, 2))
    for top, (part, picture) in zip(tops, painted.items(), strict=False):
        atlas[top : top + len(picture), : picture.shape[1]] = picture.round().clip(0, 255)
        corners[charts[part].faces] = charts[part].corners + np.array([0, top])
    return Texture(atlas, corners, pixels_per_m)


@lru_cache(maxsize=1)
def texture_of(figure: Figure) -> Texture:
    density = float(np.clip(TEXELS_PER_PHOTO_PIXEL * figure.portrait.camera.pixels_per_m, *TEXELS_PER_M))
    arrays = remembered("texture", figure.fingerprint, lambda: vars(paint(figure, density)))
    return Texture(arrays["atlas"], arrays["corners"], density)
