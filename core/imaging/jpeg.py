"""What a JPEG's quantisation tables say about how it was saved."""

import io
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin


@cache
def _standard_tables() -> NDArray[np.int64]:
    """The luminance tables that libjpeg writes at qualities 1 to 100. It scales the one of quality 50."""
    saved = io.BytesIO()
    Image.new("L", (1, 1)).save(saved, "JPEG", quality=50)
    saved.seek(0)
    percents = [5000 // quality if quality < 50 else 200 - 2 * quality for quality in range(1, 101)]
    scaled = np.outer(percents, JpegImagePlugin.JpegImageFile(saved).quantization[0])
    return np.asarray(np.clip((scaled + 50) // 100, 1, 255))


@lru_cache(maxsize=1024)
def estimate_quality(luminance_table: tuple[int, ...]) -> int:
    """The libjpeg quality whose table is nearest: exact for most software, an estimate for cameras."""
    return int(np.abs(_standard_tables() - luminance_table).sum(axis=1).argmin()) + 1
