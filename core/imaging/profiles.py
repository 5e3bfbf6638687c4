"""Conversion to sRGB through a file's ICC profile."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

# Published sRGB profiles differ from each other by up to this many levels. Display P3 differs by over 100.
SRGB_TOLERANCE = 3
_LEVELS = 0, 8, 32, 64, 128, 192, 255
_PROBES = {
    "L": np.array([_LEVELS], np.uint8),
    "RGB": np.array([list(product(_LEVELS, repeat=3))], np.uint8),
    "RGBA": np.array([list(product(_LEVELS, _LEVELS, _LEVELS, [255]))], np.uint8),
}


@lru_cache(maxsize=32)
def transform_for(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The transform to sRGB. None if the profile is sRGB already, is damaged, or is for other channels.

    A profile's name can be wrong, so sRGB is recognised by what the transform does to a grid of colours.
    """
    srgb, output = ImageCms.createProfile("sRGB"), "RGBA" if mode == "RGBA" else "RGB"
    try:
        # Without its one-pixel cache, a Little CMS transform can be shared by threads.
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), srgb, mode, output, flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None
    if mode not in _PROBES:
        return transform
    probe = Image.fromarray(_PROBES[mode])
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert(output))
    return transform if np.abs(change).max() > SRGB_TOLERANCE else None
