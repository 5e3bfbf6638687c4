"""What a JPEG's quantisation tables say about how it was saved."""

import io
from functools import cache, lru_cache

from PIL import Image, JpegImagePlugin


@cache
def _standard_tables() -> dict[int, list[int]]:
    """The luminance table that libjpeg writes at each quality."""
    tables = {}
    for quality in range(1, 101):
        saved = io.BytesIO()
        Image.new("L", (1, 1)).save(saved, "JPEG", quality=quality)
        saved.seek(0)
        tables[quality] = list(JpegImagePlugin.JpegImageFile(saved).quantization[0])
    return tables


@lru_cache(maxsize=1024)
def estimate_quality(luminance_table: tuple[int, ...]) -> int:
    """The libjpeg quality whose table is nearest: exact for most software, an estimate for cameras."""
    tables = _standard_tables()
    return min(tables, key=lambda q: sum(abs(a - b) for a, b in zip(tables[q], luminance_table, strict=True)))
