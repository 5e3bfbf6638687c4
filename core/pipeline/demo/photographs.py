"""Crops of the public-domain and CC0 photographs that scikit-image ships."""

import random
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from core.imaging.loader import load

SIDE = 80  # above the size at which `auto` turns to its small-image recipe
PHOTOGRAPHS = {
    "everyday": ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "camera.png", "coins.png"),
    "textures": ("grass.png", "gravel.png"),
    "science": ("hubble_deep_field.jpg", "ihc.png", "retina.jpg"),
}
MOST_OF_ONE = 90
MIN_CONTRAST = 4  # grey levels of deviation; flatter crops show nothing to judge


def crops(chance: random.Random) -> list[tuple[str, Image.Image]]:
    """Crops that do not overlap, so that only planted copies are duplicates; shuffled, with their source."""
    package = find_spec("skimage")
    assert package and package.origin
    found = []
    for source, names in PHOTOGRAPHS.items():
        for name in names:
            image = load(str(Path(package.origin).parent / "data" / name)).image
            corners = product(*(range(0, length - SIDE + 1, SIDE) for length in image.size))
            tiles = [image.crop((x, y, x + SIDE, y + SIDE)) for x, y in corners]
            tiles.sort(key=_contrast, reverse=True)
            found += [(source, tile) for tile in tiles[:MOST_OF_ONE] if _contrast(tile) > MIN_CONTRAST]
    chance.shuffle(found)
    return found


def _contrast(image: Image.Image) -> float:
    return float(np.asarray(image.convert("L")).std())
