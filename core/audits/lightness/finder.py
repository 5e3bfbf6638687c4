"""Finding the largest frontal face in a picture, with the cascades of scikit-image and OpenCV.

An LBP cascade proposes candidates. It compares neighbouring pixels only, so exposure does not affect it.
Three Haar cascades then check each candidate in an equalised crop, since they skip areas of low contrast.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from core.audits.lightness.skin import Box
from core.stats.estimate import Array

VERSION = 2
"""Stored with each result. Raise it when results change, and every picture is examined again."""
SMALLEST_FACE = 64
# A larger picture is searched at this long side, where a face must still be SMALLEST_FACE.
SEARCH_SIDE = 1024
# Overlapping detections, summed over the four cascades. Chosen on the tuning half of benchmarks/faces.py.
VOTES_ALONE, VOTES_WITH_AN_EYE = 35, 15

_WINDOW = 24  # the LBP cascade's own size
_LBP_STEP = 1.07  # between searched sizes; the usual 1.1 misses some faces under 130 px
_MARGIN = 0.3  # of a candidate's width, kept on each side of it
_HAAR = ("frontalface_default", "frontalface_alt", "frontalface_alt2")


def find_face(image: Image.Image) -> Box | None:
    """The largest face, as fractions of the picture."""
    if min(image.size) < SMALLEST_FACE:
        return None
    grey, zoom = image.convert("L"), _WINDOW / SMALLEST_FACE
    small = grey.resize((round(grey.width * zoom), round(grey.height * zoom)), Image.Resampling.BOX)
    for square, votes in _detect(_lbp_cascade(), np.asarray(small), _WINDOW, _LBP_STEP):
        if _is_face(grey, candidate := square / zoom, votes):
            left, top, right, bottom = np.clip(candidate / (image.size * 2), 0, 1).tolist()
            return left, top, right, bottom
    return None


def _is_face(grey: Image.Image, candidate: Array, lbp_votes: int) -> bool:
    margin = _MARGIN * (candidate[2] - candidate[0])
    crop = grey.crop(tuple(candidate + margin * np.array([-1, -1, 1, 1])))
    pixels = _equalised(crop, 64)
    haar_votes = sum(
        max((count for _, count in _detect(_haar_cascade(name), pixels, 28)), default=0) for name in _HAAR
    )
    votes = lbp_votes + haar_votes
    return haar_votes > 0 and (votes >= VOTES_ALONE or (votes >= VOTES_WITH_AN_EYE and _has_eye(crop)))


def _has_eye(crop: Image.Image) -> bool:
    upper_face = _equalised(crop, 176)[45:100, 35:141]
    return bool(_detect(_haar_cascade("eye"), upper_face, 20))


def _equalised(crop: Image.Image, side: int) -> Array:
    """The crop resized, with the histogram of its centre made flat, so that every face has one contrast."""
    pixels = np.asarray(crop.resize((side, side), Image.Resampling.BOX))
    centre = np.sort(pixels[side // 4 : -side // 4, side // 4 : -side // 4], axis=None)
    levels = np.searchsorted(centre, np.arange(256)) * 255 // len(centre)
    return np.asarray(levels[pixels], np.uint8)


def _detect(cascade: Any, pixels: Array, smallest: int, step: float = 1.1) -> list[tuple[Array, int]]:
    """Each box in pixels with its count of overlapping detections, the largest first."""
    squares, counts = cascade.detectMultiScale2(pixels, step, 1, minSize=(smallest, smallest))
    found = sorted(zip(np.reshape(squares, (-1, 4)).tolist(), counts, strict=True), key=_largest_first)
    return [(np.array([x, y, x + side, y + side]), int(count)) for (x, y, side, _), count in found]


def _largest_first(detection: tuple[list[int], int]) -> tuple[int, list[int]]:
    """OpenCV's threads return boxes in any order, so position breaks a tie."""
    return -detection[0][2], detection[0]


@cache
def _haar_cascade(name: str) -> Any:
    import cv2.data

    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_{name}.xml")


@cache
def _lbp_cascade() -> Any:
    import cv2
    from skimage.data import lbp_frontal_face_cascade_filename

    path = Path(lbp_frontal_face_cascade_filename())  # type: ignore[no-untyped-call]
    # scikit-image's file misspells one tag, which OpenCV needs.
    text = path.read_text().replace("featuhreParams", "featureParams")
    storage, cascade = cv2.FileStorage(text, cv2.FILE_STORAGE_MEMORY), cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade
