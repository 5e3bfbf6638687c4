"""The one loader. Hashing, training, scoring and display all see the picture that this gives."""

import io
import math
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from core.errors import UnreadableImageError
from core.imaging import code_points, extra_formats, png
from core.imaging.containers import read_bytes
from core.imaging.edits import bare
from core.imaging.formats import TIFF_STARTS
from core.imaging.jpeg import estimate_quality
from core.imaging.pixels import to_srgb
from core.imaging.repair import repaired_copies

MAX_PIXELS = 200_000_000
# Naming the formats keeps Pillow's other plug-ins, one of which runs Ghostscript, away from users' files.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIF")
TOO_MANY_PIXELS = "over the limit of 200 megapixels"
NOT_AN_IMAGE = "not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF, BMP, JPEG XL or DNG image"
# What makes a picture upright, by its EXIF orientation. `exif_transpose` fails on many cameras' other tags.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this and refuses above twice this
PngImagePlugin.MAX_TEXT_CHUNK = 16 << 20  # ComfyUI's workflows outgrow Pillow's 1 MB
# Pillow keeps this many freed blocks of up to 16 MB. New memory costs a large JPEG a third of its decoding.
Image.core.set_blocks_max(8)  # type: ignore[attr-defined]
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class DecodedImage:
    """A decoded image and the facts about its file."""

    image: Image.Image
    """Upright 8-bit sRGB without transparency or metadata; the first frame of an animation."""
    format: str
    width: int
    """As displayed, at full size, even where `image` was decoded smaller."""
    height: int
    lossless: bool
    jpeg_quality: int | None = None
    jpeg_tables: str | None = None
    """A checksum of the quantisation tables."""
    subsampling: str | None = None
    exif: Image.Exif | None = None
    info: dict[Any, Any] | None = None
    corrected: bool = False
    """Whether the tones differ from the stored ones: by a colour profile, HDR, bit depth or white ink."""
    min_side: int | None = None
    """The side that the caller allowed a JPEG to be reduced to."""


def load(path: str, min_side: int | None = None) -> DecodedImage:
    """Read and decode a file or a container's member."""
    return decode(read_bytes(path), min_side)


def decode(data: bytes, min_side: int | None = None, *, convert_colours: bool = True) -> DecodedImage:
    """Decode an image, or raise `UnreadableImageError` with the reason.

    With `min_side`, a JPEG may come out at 1/2, 1/4 or 1/8 scale, no side under that: several times faster.
    Without `convert_colours`, RGB values stay as they are stored.
    """
    if not data:
        raise UnreadableImageError("empty file")
    try:
        return _decode_or_repair(data, min_side, convert_colours)
    except UnreadableImageError:
        raise
    except Image.DecompressionBombError:
        raise UnreadableImageError(TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise UnreadableImageError(_why_unidentified(data)) from None
    except MemoryError:
        raise UnreadableImageError("cannot be read: not enough memory") from None
    except Exception as error:  # decoders raise many types on damaged input
        cause = "truncated file" if "truncated" in str(error).lower() else f"damaged file: {error}"
        raise UnreadableImageError(cause) from None


def size(data: bytes) -> tuple[int, int]:
    """The stored width and height, from the header alone. Raises `UnreadableImageError` with the reason."""
    for copy in chain([data], repaired_copies(data)):
        with suppress(Exception):  # decoders raise many types on damaged input
            if extra := extra_formats.extra_format(copy):
                return extra_formats.size(extra, copy)
            return Image.open(io.BytesIO(copy), formats=FORMATS).size
    return decode(data).image.size  # which fails at the same header, and names the cause


def short_side(data: bytes) -> int:
    return min(size(data))


def _open(data: bytes) -> tuple[Image.Image, str, bool]:
    """The image, its format, and whether it is lossless."""
    if extra := extra_formats.extra_format(data):
        if math.prod(extra_formats.size(extra, data)) > MAX_PIXELS:
            raise UnreadableImageError(TOO_MANY_PIXELS)
        image, lossless = extra_formats.read(extra, data)
        return image, extra, lossless
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    name = "JPEG" if image.format == "MPO" else image.format or ""  # a JPEG with a second picture behind it
    return png.decode(data, image) if name == "PNG" else image, name, _is_lossless(name, image, data)


def _decode_or_repair(data: bytes, min_side: int | None, convert_colours: bool) -> DecodedImage:
    try:
        return _decode(data, min_side, convert_colours)
    except (Image.DecompressionBombError, MemoryError):
        raise
    except Exception:
        for copy in repaired_copies(data):
            with suppress(Exception):
                if copy != data:
                    return _decode(copy, min_side, convert_colours)
        raise


def _decode(data: bytes, min_side: int | None, convert_colours: bool) -> DecodedImage:
    image, name, lossless = _open(data)
    width, height = image.size
    quality = tables = subsampling = None
    is_jpeg = image.format in ("JPEG", "MPO")  # or one that was repacked as JPEG XL
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        if quantization := [tuple(table) for table in image.quantization.values()]:
            quality = estimate_quality(quantization[0])
            tables = f"{zlib.crc32(np.array(quantization, '<u2').tobytes()):08x}"
        subsampling = {0: "4:4:4", 1: "4:2:2", 2: "4:2:0"}.get(JpegImagePlugin.get_sampling(image))
        image.decodermaxblock = len(data)  # libjpeg leaves its fast path near the end of each block
        if min_side:
            image.draft(None, (min_side, min_side))
    image.load()
    info, (exif, orientation) = image.info, _exif(image)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    if not is_jpeg:
        width, height = image.size
    elif orientation in (5, 6, 7, 8):
        width, height = height, width
    profile = info.get("icc_profile") if convert_colours or image.mode == "CMYK" else None
    named = code_points.read(name, data, info) if convert_colours else None
    image, corrected = to_srgb(image, profile, named)
    image = bare(image)
    return DecodedImage(
        image, name, width, height, lossless, quality, tables, subsampling, exif, info, corrected, min_side
    )


def _exif(image: Image.Image) -> tuple[Image.Exif | None, int]:
    """The EXIF block and its orientation. Damaged metadata must not cost the user a good picture."""
    try:
        exif = image.getexif()
        return exif or None, exif.get(ExifTags.Base.Orientation, 1)
    except Exception:  # the parser raises many types on damaged input
        return None, 1


def _is_lossless(name: str, image: Image.Image, data: bytes) -> bool:
    if name == "WEBP":
        return b"VP8 " not in data
    if name == "TIFF":
        return "jpeg" not in image.info.get("compression", "")
    return name in ("PNG", "GIF", "BMP")


def _why_unidentified(data: bytes) -> str:
    if data.startswith(TIFF_STARTS):
        return "a TIFF that is damaged, or whose sample format or compression is not supported"
    if data.startswith((b"\xff\xd8", b"\x89PNG", b"GIF8", b"RIFF")):
        return "truncated or damaged header"
    if data.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the image; run `git lfs pull`"
    return NOT_AN_IMAGE
