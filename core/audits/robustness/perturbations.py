"""What happens to an image on its way to a detector, each kind at several strengths from the mildest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from core.imaging import edits


@dataclass(frozen=True)
class Perturbation:
    title: str
    apply: Callable[[Image.Image, Any], Image.Image | bytes]
    """It gives a lossy file, or pixels that are scored as if they were saved as PNG."""
    strengths: tuple[Any, ...] = ()


def _saved(image: Image.Image, quality: int, format: str = "JPEG") -> bytes:
    return edits.encode(edits.shrink(image, edits.LONGEST_SIDES[format]), format, quality=quality)


def _noise(image: Image.Image, deviation: int) -> Image.Image:
    pixels = np.random.default_rng(0).standard_normal((image.height, image.width, 3), np.float32)
    pixels *= deviation
    pixels += np.asarray(image)
    return Image.fromarray(np.rint(pixels, out=pixels).clip(0, 255, out=pixels).astype(np.uint8))


def _colour(image: Image.Image, name: str) -> Image.Image:
    if name == "vivid":
        return ImageEnhance.Contrast(ImageEnhance.Color(image).enhance(1.5)).enhance(1.15)
    if name == "warm":
        return image.convert("RGB", (1.1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.85, 0))
    return image.convert("L").convert("RGB")


def _shared(image: Image.Image, route: str) -> Image.Image | bytes:
    if route == "taken":  # scaled to fit a window, with some of the page around it
        shown = edits.scale(edits.shrink(image, 1350), 0.8)
        return ImageOps.expand(shown, max(1, min(shown.size) // 20), "white")
    if route == "posted":
        return _saved(edits.shrink(image, 1080), 80)
    posted = edits.jpeg(edits.shrink(image, 1080), 80)
    return _saved(edits.recompress(edits.scale(edits.crop(posted, 0.95), 0.75), "WEBP", 75), 70)


def _square(image: Image.Image, side: int) -> Image.Image:
    return ImageOps.fit(image, (side, side), Image.Resampling.LANCZOS)


PERTURBATIONS = {
    "jpeg": Perturbation("JPEG quality", _saved, (90, 70, 50, 30)),
    "webp": Perturbation("WebP quality", partial(_saved, format="WEBP"), (80, 50, 20)),
    "resize": Perturbation("Resized to", edits.scale, (0.75, 0.5, 0.25)),
    "blur": Perturbation(
        "Blur radius", lambda image, px: image.filter(ImageFilter.GaussianBlur(px)), (0.5, 1, 2)
    ),
    "noise": Perturbation("Noise deviation", _noise, (2, 5, 10)),
    "crop": Perturbation("Cropped to", edits.crop, (0.9, 0.7, 0.5)),
    "colour": Perturbation("Colour filter", _colour, ("warm", "vivid", "grey")),
    "screenshot": Perturbation("Screenshot", _shared, ("taken",)),
    "social": Perturbation("Social media", _shared, ("posted", "reposted")),
}
# These give both classes the same kind of file. Their strengths come from the images.
CONVERSIONS = {
    "as-png": Perturbation("All as", lambda image, _: image),
    "as-jpeg": Perturbation("All as JPEG of quality", _saved),
    "as-square": Perturbation("All as square PNG of side", _square),
}
ALL_PERTURBATIONS = PERTURBATIONS | CONVERSIONS
