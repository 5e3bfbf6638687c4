"""Sharing a score among an image's regions."""

import numpy as np
import pytest
from PIL import Image

from core.detectors.heat_map import heat_map


def test_the_region_that_decides_a_score_gets_it_and_the_shares_add_up():
    pixels = np.full((100, 100, 3), 128, np.uint8)
    pixels[22:38:2, 62:78] = 255
    image = Image.fromarray(pixels)

    def score(images):
        return np.array([np.abs(np.diff(np.asarray(copy, float), axis=0)).mean() ** 2 - 1 for copy in images])

    [logit] = score([image])
    pushes = heat_map(image, (0, 0, 100, 100), logit, score)
    row, column = np.array(np.unravel_index(pushes.argmax(), pushes.shape)) * 100 / 128
    assert 20 < row < 40 and 60 < column < 80
    assert pushes.mean() == pytest.approx(logit, rel=0.01)
