"""Edits that training, audits and benchmarks share. Each takes an RGB image and returns a new one."""

import io
from itertools import product
from typing import Any

from PIL import Image

LONGEST_SIDES = {"JPEG": 65_500, "WEBP": 16_383}  # what libjpeg and libwebp can write
BLOCK = 16  # both formats code squares of this side


def bare(image: Image.Image) -> Image.Image:
    """The same pixels, shared and not copied, without the file or its metadata."""
    image.load()
    plain = image._new(image.im)
    plain.info = {}
    return plain


def encode(image: Image.Image, format: str, **options: Any) -> bytes:
    """The image as a file's bytes, without any of its source's metadata."""
    saved = io.BytesIO()
    bare(image).save(saved, format, **options)
    return saved.getvalue()


def recompress(image: Image.Image, format: str, quality: int, min_side: int | None = None) -> Image.Image:
    """The pixels after one pass through a lossy format. An image too long for the format passes in tiles.

    With `min_side`, a JPEG comes back at the reduced size that the loader would give its file.
    """
    if max(image.size) <= LONGEST_SIDES[format]:
        copy = Image.open(io.BytesIO(encode(image, format, quality=quality)))
        if min_side:
            copy.draft(None, (min_side, min_side))
        return copy.convert("RGB")
    side, whole = LONGEST_SIDES[format] // BLOCK * BLOCK, Image.new("RGB", image.size)
    for left, top in product(range(0, image.width, side), range(0, image.height, side)):
        tile = image.crop((left, top, min(left + side, image.width), min(top + side, image.height)))
        whole.paste(recompress(tile, format, quality), (left, top))
    return whole


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    return recompress(image, "JPEG", quality)


def scale(image: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(image.width * factor)), max(1, round(image.height * factor))
    return image.resize(size, Image.Resampling.LANCZOS)


def shrink(image: Image.Image, long_side: int) -> Image.Image:
    """At most `long_side` pixels each way; never enlarged."""
    return scale(image, min(1.0, long_side / max(image.size)))


def crop(image: Image.Image, share: float, x: float = 0.5, y: float = 0.5) -> Image.Image:
    """Keep `share` of each side. `x` and `y` place the window, from 0 (left, top) to 1."""
    width, height = max(1, round(image.width * share)), max(1, round(image.height * share))
    left, top = round((image.width - width) * x), round((image.height - height) * y)
    return image.crop((left, top, left + width, top + height))
