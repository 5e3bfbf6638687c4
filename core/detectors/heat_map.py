"""Sharing an image's score among its regions, for a detector that has no answer at each place."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from core.detectors.protocol import Floats
from core.features.frames import Box

GRID, MAP_SIDE = 5, 128


def heat_map(
    image: Image.Image, box: Box, logit: float, score: Callable[[Iterator[Image.Image]], Floats]
) -> NDArray[np.float32]:
    """Each region's push towards fake. Its mean within `box` is `logit`, and it is zero outside.

    The regions are blurred one after another, and each is given the change that it makes. A second pass in
    the opposite order cancels most of the order's effect. The blurred image's own score is spread evenly.
    """
    order = np.random.default_rng(0).permutation(GRID**2)
    pushes = np.zeros(GRID**2)
    for turn in (order, order[::-1]):
        logits = score(_blurred_in_turn(image, box, turn))
        pushes[turn] += (logits[-1] - GRID**2 * np.diff(logits, prepend=logit)) / 2
    scale = MAP_SIDE / max(image.size)
    canvas = Image.new("F", [max(1, round(side * scale)) for side in image.size])
    left, top, right, bottom = (round(edge * scale) for edge in box)
    grid = Image.fromarray(pushes.reshape(GRID, GRID).astype(np.float32))
    canvas.paste(
        grid.resize((max(1, right - left), max(1, bottom - top)), Image.Resampling.BILINEAR), (left, top)
    )
    return np.asarray(canvas)


def _blurred_in_turn(image: Image.Image, box: Box, order: NDArray[np.int64]) -> Iterator[Image.Image]:
    xs, ys = (np.linspace(box[i], box[i + 2], GRID + 1).round().astype(int).tolist() for i in (0, 1))
    regions = [(left, top, right, bottom) for top, bottom in pairwise(ys) for left, right in pairwise(xs)]
    blurred = image.filter(ImageFilter.GaussianBlur(min(box[2] - box[0], box[3] - box[1]) / GRID / 4))
    for index in order:
        image = image.copy()
        image.paste(blurred.crop(regions[index]), regions[index])
        yield image
