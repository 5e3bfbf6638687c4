"""Apparent lightness: the mean CIE L* of the forehead and cheeks of the largest face in a picture."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from core.stats.estimate import Array

Box = tuple[float, float, float, float]
"""Left, top, right and bottom; unless in pixels, as fractions of whatever holds it."""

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
    A second cascade must agree, since the first alone takes food and windows for faces.
    """
    grey, (width, height) = image.convert("L"), image.size
    if min(width, height) < SMALLEST_FACE:
        return None
    for place in _search("default", grey, (0, 0, width, height), _WINDOW / SMALLEST_FACE, 1.15, 1, _WINDOW):
        least = max(SMALLEST_FACE, 0.6 * (place[2] - place[0]))
        for left, top, right, bottom in _search("default", grey, _around(place), 1, 1.1, 5, least):
            zoom = 2 * _WINDOW / (right - left)
            if _search("alt2", grey, _around((left, top, right, bottom)), zoom, 1.1, 3, 1.25 * _WINDOW):
                return left / width, top / height, right / width, bottom / height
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
    return np.asarray(
        np.where(luminance > 216 / 24389, 116 * np.cbrt(luminance) - 16, 24389 / 27 * luminance)
    )


def _around(box: Box) -> Box:
    margin = _MARGIN * (box[2] - box[0])
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def _search(
    cascade: str, grey: Image.Image, within: Box, zoom: float, step: float, neighbours: int, least: float
) -> list[Box]:
    """What a cascade finds in a part of the picture, scaled by `zoom`: in pixels, the largest first."""
    left, top, right, bottom = np.clip(within, 0, grey.size * 2).astype(int).tolist()
    size = round((right - left) * zoom), round((bottom - top) * zoom)
    part = np.asarray(grey.resize(size, Image.Resampling.BOX, (left, top, right, bottom)))
    found = _cascade(cascade).detectMultiScale(part, step, neighbours, minSize=(int(least), int(least)))
    squares = sorted((np.reshape(found, (-1, 4)) / zoom).tolist(), key=lambda square: (-square[2], square))
    return [(left + x, top + y, left + x + side, top + y + side) for x, y, side, _ in squares]


@cache
def _cascade(name: str) -> Any:
    import cv2.data

    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_{name}.xml")
