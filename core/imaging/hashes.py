"""Perceptual fingerprints of a picture."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from PIL import Image

SKETCH_SIDE = 32
BLANK_RANGE = 4  # grey levels: what JPEG leaves on a flat colour
# The first eight rows of the type-II cosine transform, which is all that a pHash keeps.
_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE)


@dataclass(frozen=True)
class Fingerprint:
    phash: str
    """16 hex digits, as `imagehash.phash` writes them."""
    sketch: bytes
    """The picture squashed to 32x32 grey, for comparing pictures without reading the file again."""
    blank: bool


def fingerprint(image: Image.Image) -> Fingerprint:
    grey = image.convert("L").resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.LANCZOS, reducing_gap=4)
    pixels = np.frombuffer(grey.tobytes(), np.uint8).reshape(SKETCH_SIDE, SKETCH_SIDE)
    # Rounding keeps the zero coefficients of symmetric pictures from turning into noise bits.
    low = (_COSINES @ pixels @ _COSINES.T).round(6).ravel()
    bits = low > np.sort(low)[31:33].sum() / 2
    blank = int(pixels.max()) - int(pixels.min()) <= BLANK_RANGE and _is_flat(image)
    return Fingerprint(np.packbits(bits).tobytes().hex(), pixels.tobytes(), blank)


def _is_flat(image: Image.Image) -> bool:
    bands = cast(tuple[tuple[int, int], ...], image.getextrema())
    return all(high - low <= BLANK_RANGE for low, high in bands)
