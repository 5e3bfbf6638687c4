"""From whatever a decoder gives to the 8-bit sRGB pixels that a viewer shows."""

from typing import cast

import numpy as np
from PIL import Image

from core.imaging import code_points, profiles
from core.imaging.code_points import CodePoints

# Cameras and scanners store 8, 10 or 12 bits in 16-bit samples. Read as 16 bits, those are all but black.
WHITE_LEVELS = 255, 1023, 4095, 65535
PALEST_INK = 240  # ink that is paler than this cannot be seen on white


def to_srgb(image: Image.Image, profile: object, named: CodePoints | None) -> tuple[Image.Image, bool]:
    """The RGB pixels, and whether their tones were corrected. The given image may be changed in place."""
    corrected = False
    if image.mode.startswith("I") or image.mode == "F":
        image, corrected = _eight_bit(image)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    channels = image.mode if image.mode in ("CMYK", "L") and mode == "RGB" else mode
    transform = profiles.transform_for(profile, channels) if isinstance(profile, bytes) else None
    if transform and channels != mode:
        return transform.apply(image), channels != "CMYK"
    image = image if image.mode == mode else image.convert(mode)
    if named:
        image, corrected = code_points.convert(image, named), True
    elif transform:
        image, corrected = transform.apply_in_place(image), True
    if mode == "RGB":
        return image, corrected
    flat, on_black = _flatten(image)
    return flat, corrected or on_black


def _eight_bit(image: Image.Image) -> tuple[Image.Image, bool]:
    """Grey levels from 16-bit, 32-bit or floating-point samples, and whether they used under 16 bits."""
    values = np.asarray(image)
    highest = float(np.nanmax(values))
    levels = (1.0,) if image.mode == "F" else WHITE_LEVELS
    white = next((level for level in levels if highest <= level), highest)
    # A dark 8-bit picture that was widened to 16 bits holds only multiples of 257.
    if (narrow := image.mode != "F" and white < 65535) and not (values % np.uint16(257)).any():
        white, narrow = 65535, False
    grey = np.nan_to_num(values) * np.float32(255 / white)
    grey[values == image.info.get("transparency", np.nan)] = 255
    return Image.fromarray(np.rint(grey, out=grey).clip(0, 255, out=grey).astype(np.uint8)), narrow


def _flatten(image: Image.Image) -> tuple[Image.Image, bool]:
    """The picture on white, or on black if only its transparency has a pattern; and whether on black."""
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    darkest = min(low for low, _ in cast(tuple[tuple[int, int], ...], flat.getextrema()))
    if darkest < PALEST_INK:
        return flat, False
    clearest, most_opaque = cast(tuple[int, int], image.getchannel("A").getextrema())
    if most_opaque - clearest <= 255 - PALEST_INK:
        return flat, False
    flat.paste("black", (0, 0, *flat.size))
    flat.paste(image, mask=image)
    return flat, True
