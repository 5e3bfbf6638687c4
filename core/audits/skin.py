"""Apparent lightness: the mean CIE L* of the forehead and cheeks of the largest face in a picture."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from core.stats.estimate import Array

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of whatever holds it."""

REGIONS: tuple[Box, ...] = ((0.36, 0.22, 0.64, 0.34), (0.18, 0.50, 0.38, 0.68), (0.62, 0.50, 0.82, 0.68))
SMALLEST_FACE = 64
# A larger picture is searched at this long side, where a face must still be SMALLEST_FACE.
SEARCH_SIDE = 1024
_WINDOW = 24  # the cascade's own size
_MARGIN = 0.35  # of a candidate's width, searched on each side of it
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])  # of linear sRGB


def find_face(image: Image.Image) -> Box | None:
    """The largest frontal face, by the published Haar settings: scale 1.1, five neighbours, 64 px.

    A coarse and lenient pass first picks the places worth that search, which then takes 40% of the time.
    """
    import cv2

    grey, shrink = np.asarray(image.convert("L")), SMALLEST_FACE / _WINDOW
    if min(grey.shape) < SMALLEST_FACE:
        return None
    small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    for x, y, side, _ in _largest_first(_cascade().detectMultiScale(small, 1.15, 1), shrink):
        left, top = (max(0, int(start - _MARGIN * side)) for start in (x, y))
        around = grey[top : int(y + side + _MARGIN * side), left : int(x + side + _MARGIN * side)]
        least = max(SMALLEST_FACE, int(0.6 * side))
        for x, y, side, _ in _largest_first(
            _cascade().detectMultiScale(around, 1.1, 5, minSize=(least, least))
        ):
            left, top, (width, height) = left + int(x), top + int(y), image.size
            return left / width, top / height, (left + side) / width, (top + side) / height
    return None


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
    return np.where(luminance > 216 / 24389, 116 * np.cbrt(luminance) - 16, 24389 / 27 * luminance)


def _largest_first(found: Any, scale: float = 1.0) -> list[list[float]]:
    return sorted(([float(v) * scale for v in box] for box in found), key=lambda box: (-box[2], box))


@cache
def _cascade() -> Any:
    import cv2.data

    return cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
