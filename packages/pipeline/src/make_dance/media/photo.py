"""Photos in, as upright 8-bit sRGB with no metadata."""

import io
import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from jaxtyping import Float, UInt8
from PIL import ExifTags, Image, ImageCms, ImageFilter, UnidentifiedImageError

from dance_common import InputError
from dance_common.files import PathLike, existing_file

LONGEST_SIDE_PX = 3840  # larger photos are shrunk on reading
MOST_MEGAPIXELS, LARGEST_PICTURE_MB = 210, 500  # phones reach 200 megapixels
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP")
BACKDROP_GREY = 200  # behind transparent pixels, whose hidden colours can be anything
UPRIGHTING = {  # by EXIF orientation; Pillow's own function also rewrites the tags, and fails on damaged ones
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
DISPLAY_P3 = 12  # ITU-T H.273's code for its primaries
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]])  # in linear light

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow refuses twice this, and has no way to say so for one file
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_MEGAPIXELS * 10**6 // 2)


@dataclass(frozen=True)
class Photo:
    path: Path
    pixels: UInt8[np.ndarray, "height width 3"]
    alpha: Float[np.ndarray, "height width"] | None

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


def _p3_to_srgb(colours: Image.Image) -> Image.Image:
    def convert(*coded: float) -> tuple[float, ...]:
        light = [value / 12.92 if value < 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in coded]
        mixed = (P3_TO_SRGB @ light).tolist()
        return tuple(12.92 * value if value < 0.0031308 else 1.055 * value ** (1 / 2.4) - 0.055 for value in mixed)

    return colours.filter(ImageFilter.Color3DLUT.generate(33, convert))


def _to_srgb(image: Image.Image, notes: Mapping[Any, Any]) -> Image.Image:
    """A file names its colours with an ICC profile or, in some HEIC files, with a code."""
    colours = image.convert(image.mode.removesuffix("A"))
    if profile := notes.get("icc_profile"):
        with suppress(ImageCms.PyCMSError, OSError):  # damaged or mismatched: viewers show the plain values too
            source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
            colours = ImageCms.profileToProfile(colours, source, target, outputMode="RGB") or colours
    elif notes.get("nclx_profile", {}).get("color_primaries") == DISPLAY_P3:
        colours = _p3_to_srgb(colours.convert("RGB"))
    return colours.convert("RGB")


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """As L, LA, RGB, RGBA or CMYK. Pillow would clip deep greys instead of scaling them."""
    if image.mode == "F" or image.mode.startswith("I"):
        greys = np.asarray(image)
        levels = np.nan_to_num(greys).clip(0, 1) * 255 if image.mode == "F" else greys >> 8
        return Image.fromarray(levels.astype(np.uint8))
    base = image.mode if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode = base + "A" * image.has_transparency_data
    return image if image.mode == mode else image.convert(mode)


def _decode(file: Path) -> tuple[Image.Image, Image.Image | None]:
    """The colours and any opacity. Shrinking comes first, since each later step copies the picture."""
    with warnings.catch_warnings(action="ignore"), Image.open(file, formats=FORMATS) as stored:
        if stored.width * stored.height > MOST_MEGAPIXELS * 10**6:
            raise Image.DecompressionBombError
        stored.draft(None, (LONGEST_SIDE_PX // 2, LONGEST_SIDE_PX // 2))
        stored.load()
        try:
            turn = UPRIGHTING.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
        except (SyntaxError, ValueError, TypeError, struct.error):
            turn = None  # damaged tags do not spoil the picture
        image = _in_eight_bits(stored)
        image.thumbnail((LONGEST_SIDE_PX, LONGEST_SIDE_PX))
        image = image if turn is None else image.transpose(turn)
        return _to_srgb(image, stored.info), image.getchannel("A") if image.mode.endswith("A") else None


def is_picture(path: Path) -> bool:
    """By its contents, whatever its name says. An animated GIF is a video."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as stored:
            return not (stored.format == "GIF" and getattr(stored, "is_animated", False))
    except Exception as error:
        return not isinstance(error, UnidentifiedImageError)  # else it is a picture, whose fault reading will name


def read_photo(path: PathLike) -> Photo:
    file = existing_file(path, "picture", LARGEST_PICTURE_MB)
    try:
        colours, opacity = _decode(file)
    except Image.DecompressionBombError as error:
        raise InputError(f"{file}: it has more than {MOST_MEGAPIXELS} megapixels; shrink it.") from error
    except Exception as error:  # on a damaged file, the decoders can raise nearly anything
        raise InputError(f"{file}: not a picture, or damaged; give a JPEG, PNG, HEIC, WebP or AVIF file.") from error
    if opacity is None or np.asarray(opacity).min() == 255:
        return Photo(file, np.array(colours), None)
    flattened = Image.composite(colours, Image.new("RGB", colours.size, (BACKDROP_GREY,) * 3), opacity)
    return Photo(file, np.array(flattened), np.asarray(opacity, np.float32) / 255)
