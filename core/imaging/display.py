"""Bytes for a browser to show: the untouched pixels, or a thumbnail."""

from PIL import ExifTags

from core.imaging.edits import encode, shrink
from core.imaging.loader import decode

THUMBNAIL_SIDE = 320


def original(data: bytes) -> tuple[bytes, str]:
    """The loader's pixels with no further loss, and their media type.

    A plain JPEG goes as it is. Anything else goes as a PNG of what the loader sees, which is what models see.
    """
    picture = decode(data, min_side=1)
    turned = picture.exif and picture.exif.get(ExifTags.Base.Orientation, 1) != 1
    arithmetic = b"\xff\xc9\x00\x11" in data or b"\xff\xca\x00\x11" in data  # browsers cannot decode these
    if picture.format == "JPEG" and picture.subsampling and not (turned or arithmetic or picture.corrected):
        return data, "image/jpeg"
    if picture.image.size != (picture.width, picture.height):
        picture = decode(data)
    return encode(picture.image, "PNG", compress_level=1), "image/png"


def thumbnail(data: bytes) -> tuple[bytes, str]:
    """A small picture for grids. One that is small already keeps its pixels."""
    image = decode(data, min_side=THUMBNAIL_SIDE).image
    if max(image.size) <= THUMBNAIL_SIDE // 2:
        return encode(image, "PNG"), "image/png"
    return encode(shrink(image, THUMBNAIL_SIDE), "JPEG", quality=90, subsampling=0), "image/jpeg"
