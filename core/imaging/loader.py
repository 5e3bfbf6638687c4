"""The one loader. Hashing, training, scoring and display all see the picture that this gives."""

import io
import warnings
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

from core.errors import UnreadableImageError
from core.imaging.containers import read_bytes
from core.imaging.jpeg import estimate_quality

MAX_PIXELS = 200_000_000
# Naming the formats keeps Pillow's other plug-ins, one of which runs Ghostscript, away from users' files.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIF")
TOO_MANY_PIXELS = "over the limit of 200 megapixels"
NOT_AN_IMAGE = "not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF or BMP image"

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this and refuses above twice this
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class DecodedImage:
    """A decoded image and the facts about its file."""

    image: Image.Image
    """Upright 8-bit RGB, transparency flattened on white; the first frame of an animation."""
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


def load(path: str, min_side: int | None = None) -> DecodedImage:
    """Read and decode a file or a container's member."""
    return decode(read_bytes(path), min_side)


def decode(data: bytes, min_side: int | None = None) -> DecodedImage:
    """Decode an image, or raise `UnreadableImageError` with the reason.

    With `min_side`, a JPEG may come out at 1/2, 1/4 or 1/8 scale, no side under that: several times faster.
    """
    if not data:
        raise UnreadableImageError("empty file")
    try:
        return _decode(data, min_side)
    except Image.DecompressionBombError:
        raise UnreadableImageError(TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise UnreadableImageError(_why_unidentified(data)) from None
    except MemoryError:
        raise UnreadableImageError("cannot be read: not enough memory") from None
    except Exception as error:  # decoders raise many types on damaged input
        cause = "truncated file" if "truncated" in str(error).lower() else f"damaged file: {error}"
        raise UnreadableImageError(cause) from None


def _decode(data: bytes, min_side: int | None) -> DecodedImage:
    image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
    name, (width, height) = image.format or "", image.size
    quality = tables = subsampling = None
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        name = "JPEG"  # cameras' MPO is a JPEG with a second picture behind it
        if quantization := [tuple(table) for table in image.quantization.values()]:
            quality = estimate_quality(quantization[0])
            tables = f"{zlib.crc32(np.array(quantization, '<u2').tobytes()):08x}"
        subsampling = {0: "4:4:4", 1: "4:2:2", 2: "4:2:0"}.get(JpegImagePlugin.get_sampling(image))
        if min_side:
            image.draft(None, (min_side, min_side))
    lossless = _is_lossless(name, image, data)
    image.load()
    exif = _exif(image)
    if exif and exif.get(ExifTags.Base.Orientation, 1) != 1:
        if exif[ExifTags.Base.Orientation] in (5, 6, 7, 8):
            width, height = height, width
        image = _upright(image, exif[ExifTags.Base.Orientation])
    if name != "JPEG":
        width, height = image.size
    return DecodedImage(
        _to_rgb(image), name, width, height, lossless, quality, tables, subsampling, exif, image.info
    )


def _exif(image: Image.Image) -> Image.Exif | None:
    """Damaged metadata must not cost the user a good picture."""
    try:
        return image.getexif() or None
    except (SyntaxError, ValueError, OSError):
        return None


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    # `exif_transpose` also rewrites the EXIF block, which fails on many cameras' tags; give it only this one.
    bare = image.copy()
    bare.info = {}
    bare.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(bare, in_place=True)
    bare.info = image.info
    return bare


def _is_lossless(name: str, image: Image.Image, data: bytes) -> bool:
    if name == "WEBP":
        return b"VP8 " not in data
    if name == "TIFF":
        return "jpeg" not in image.info.get("compression", "")
    return name in ("PNG", "GIF", "BMP")


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        top = 1.0 if image.mode == "F" else 65535.0
        grey = np.rint(np.nan_to_num(values) * np.float32(255 / max(top, float(np.nanmax(values)))))
        grey[values == image.info.get("transparency", np.nan)] = 255
        image = Image.fromarray(grey.clip(0, 255).astype(np.uint8))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    elif image.has_transparency_data:
        colours = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(colours, mask=colours)
    return image if image.mode == "RGB" else image.convert("RGB")


def _why_unidentified(data: bytes) -> str:
    if data.startswith((b"II*\0", b"MM\0*")):
        return "a TIFF that is damaged, or whose sample format or compression is not supported"
    if data.startswith((b"\xff\xd8", b"\x89PNG", b"GIF8", b"RIFF")):
        return "truncated or damaged header"
    if data.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the image; run `git lfs pull`"
    return NOT_AN_IMAGE
