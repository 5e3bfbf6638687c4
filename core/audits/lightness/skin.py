"""Apparent lightness: the mean CIE L* of the forehead and cheeks of a face."""

import numpy as np
from PIL import Image

from core.stats.estimate import Array

Box = tuple[float, float, float, float]
"""Left, top, right and bottom; unless in pixels, as fractions of the picture or face that holds it."""

REGIONS: tuple[Box, ...] = ((0.36, 0.22, 0.64, 0.34), (0.18, 0.50, 0.38, 0.68), (0.62, 0.50, 0.82, 0.68))
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])  # of linear sRGB


def regions(face: Box) -> list[Box]:
    """The sampled regions, as fractions of the picture."""
    x, y, width, height = face[0], face[1], face[2] - face[0], face[3] - face[1]
    return [(x + a * width, y + b * height, x + c * width, y + d * height) for a, b, c, d in REGIONS]


def lightness(image: Image.Image, face: Box) -> float:
    """The mean L*, from 0 to 100, of the regions' pixels pooled."""
    boxes = np.rint(np.array(regions(face)) * (image.size * 2)).astype(int).tolist()
    return float(l_star(np.concatenate([np.asarray(image.crop(box)).reshape(-1, 3) for box in boxes])).mean())


def l_star(pixels: Array) -> Array:
    """CIE L* of 8-bit sRGB pixels."""
    values = pixels / 255
    luminance = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4) @ _LUMINANCE
    return np.asarray(
        np.where(luminance > 216 / 24389, 116 * np.cbrt(luminance) - 16, 24389 / 27 * luminance)
    )
