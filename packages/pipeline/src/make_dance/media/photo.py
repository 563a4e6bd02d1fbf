"""Photos in, as upright 8-bit sRGB with no metadata."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from jaxtyping import Float, UInt8
from PIL import Image, ImageCms, ImageOps

from dance_common import InputError
from dance_common.files import PathLike, existing_file

LONGEST_SIDE_PX = 3840  # larger photos are shrunk on reading
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP")
BACKDROP_GREY = 200  # behind transparent pixels, whose hidden colours can be anything

pillow_heif.register_heif_opener()


@dataclass(frozen=True)
class Photo:
    path: Path
    pixels: UInt8[np.ndarray, "height width 3"]
    alpha: Float[np.ndarray, "height width"] | None

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


def _to_srgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
    colours = image if image.mode == "CMYK" else image.convert("RGBA").convert("RGB")
    if profile := image.info.get("icc_profile"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return (
                ImageCms.profileToProfile(colours, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or colours
            )
        except (ImageCms.PyCMSError, OSError):
            pass  # a damaged or mismatched profile: viewers show the plain values too
    return colours.convert("RGB")


def _decode(file: Path) -> Image.Image:
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        Image.open(file, formats=FORMATS) as stored,
    ):
        stored.draft(None, (LONGEST_SIDE_PX // 2, LONGEST_SIDE_PX // 2))
        return ImageOps.exif_transpose(stored)


def is_picture(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in FORMATS


def read_photo(path: PathLike) -> Photo:
    file = existing_file(path, "picture")
    try:
        image = _decode(file)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{file}: it has more than {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} megapixels; shrink it."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"{file}: not a picture, or damaged; give a JPEG, PNG, HEIC, WebP or AVIF file.") from error
    limit = (LONGEST_SIDE_PX, LONGEST_SIDE_PX)
    colours = _to_srgb(image)
    opacity = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    colours.thumbnail(limit)
    if opacity is None or np.asarray(opacity).min() == 255:
        return Photo(file, np.array(colours), None)
    opacity = opacity.resize(colours.size)
    flattened = Image.composite(colours, Image.new("RGB", colours.size, (BACKDROP_GREY,) * 3), opacity)
    return Photo(file, np.array(flattened), np.asarray(opacity, np.float32) / 255)
