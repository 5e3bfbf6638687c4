"""JPEG XL and DNG, whose decoders come with the `formats` extra."""

import io
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from PIL import ExifTags, Image

from core.errors import UnreadableImageError
from core.imaging import jxl
from core.imaging.formats import JXL_STARTS, TIFF_STARTS


def extra_format(data: bytes) -> str | None:
    """`JXL` or `DNG`. Pillow would read a DNG as a TIFF, and give its small preview."""
    if data.startswith(JXL_STARTS):
        return "JXL"
    return "DNG" if data.startswith(TIFF_STARTS) and ExifTags.Base.DNGVersion in _tags(data) else None


def size(format: str, data: bytes) -> tuple[int, int]:
    """The stored width and height, without decoding."""
    if format == "JXL":
        return jxl.read_header(data)[:2]
    with _library("rawpy", "DNG").imread(io.BytesIO(data)) as raw:
        return raw.sizes.width, raw.sizes.height


def read(format: str, data: bytes) -> tuple[Image.Image, bool]:
    """The picture and whether it is lossless. It has an EXIF orientation only if it is not upright yet."""
    return _read_jxl(data) if format == "JXL" else (_develop(data), True)


def _read_jxl(data: bytes) -> tuple[Image.Image, bool]:
    # The package's Pillow plug-in fails with Pillow 13, so its decoder is called directly.
    repacked, facts, content, profile, boxes = _library("pillow_jxl", "JPEG XL").Decoder(num_threads=0)(data)
    if repacked:
        return Image.open(io.BytesIO(content), formats=["JPEG"]), False
    mode = facts.mode.replace("F;16", "F")  # the decoder widens these samples
    image = Image.frombytes(mode, (facts.width, facts.height), content)
    metadata = {box.box_type: bytes(box.data) for box in boxes}
    image.info = {"icc_profile": bytes(profile), "xmp": metadata.get(b"xml ", b"")}
    _copy_text_tags(metadata.get(b"Exif", b"")[4:], image)  # after the box's four-byte offset
    return image, jxl.read_header(data).lossless


def _develop(data: bytes) -> Image.Image:
    with _library("rawpy", "DNG").imread(io.BytesIO(data)) as raw:
        image = Image.fromarray(raw.postprocess(use_camera_wb=True).squeeze())
    _copy_text_tags(data, image)
    return image


def _copy_text_tags(tiff: bytes, image: Image.Image) -> None:
    """The camera, the software and the like. The other tags describe the stored pixels, and not these."""
    with suppress(Exception):  # the parser raises many types on damaged input
        image.getexif().update({tag: text for tag, text in _tags(tiff).items() if isinstance(text, str)})


def _tags(data: bytes) -> Image.Exif:
    tags = Image.Exif()
    with suppress(Exception):  # the TIFF decoder names the damage
        tags.load(data)
    return tags


def _library(module: str, format: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        # Ingest tries a file that "cannot be read" again at each scan.
        raise UnreadableImageError(
            f"cannot be read: {format} needs Fauxlens installed with its `formats` extra"
        ) from None
