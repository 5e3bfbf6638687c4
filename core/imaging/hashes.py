"""Perceptual fingerprints of a picture."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from blake3 import blake3
from PIL import Image

THUMBNAIL_SIDE = 32
STRIP_PIXELS = 1 << 20  # hashed at a time, so that a large picture is not copied whole
BLANK_RANGE = 4  # grey levels: what JPEG leaves on a flat colour
# The first eight rows of the type-II cosine transform, which is all that a pHash keeps.
_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE)


@dataclass(frozen=True)
class Fingerprint:
    phash: str
    """16 hex digits, as `imagehash.phash` writes them."""
    thumbnail: bytes
    """The picture squashed to 32x32 grey, for comparing pictures without reading the file again."""
    blank: bool


def fingerprint(image: Image.Image, reducing_gap: float = 2) -> Fingerprint:
    grey = image.convert("L").resize(
        (THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.LANCZOS, reducing_gap=reducing_gap
    )
    pixels = np.frombuffer(grey.tobytes(), np.uint8).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    # Rounding keeps the zero coefficients of symmetric pictures from turning into noise bits.
    low = (_COSINES @ pixels @ _COSINES.T).round(6).ravel()
    bits = low > np.sort(low)[31:33].sum() / 2
    blank = int(pixels.max()) - int(pixels.min()) <= BLANK_RANGE and _is_flat(image)
    return Fingerprint(np.packbits(bits).tobytes().hex(), pixels.tobytes(), blank)


def pixel_hash(image: Image.Image) -> str:
    """A hash of a picture's size and pixels. Metadata and lossless conversion leave it as it is.

    BLAKE3 is as hard to forge as SHA-256, and takes a third of the time.
    """
    digest = blake3(f"{image.width}x{image.height}".encode())
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        whole = rows >= image.height
        strip = image if whole else image.crop((0, top, image.width, min(top + rows, image.height)))
        digest.update(strip.tobytes())
    return digest.hexdigest()


def _is_flat(image: Image.Image) -> bool:
    bands = cast(tuple[tuple[int, int], ...], image.getextrema())
    return all(high - low <= BLANK_RANGE for low, high in bands)
