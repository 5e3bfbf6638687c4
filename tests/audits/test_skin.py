import numpy as np
import pytest
from PIL import Image, ImageDraw

from core.audits.lightness.skin import lightness, regions

FACE = (0.2, 0.1, 0.7, 0.9)


@pytest.mark.parametrize(
    ("colour", "expected"),
    [
        ((0, 0, 0), 0),
        ((5, 5, 5), 1.37),
        ((119, 119, 119), 50.03),
        ((255, 255, 255), 100),
        ((255, 0, 0), 53.24),
        ((0, 255, 0), 87.73),
        ((0, 0, 255), 32.30),
    ],
)
def test_patches_of_known_colour_give_their_lightness(colour, expected):
    assert lightness(Image.new("RGB", (200, 100), colour), FACE) == pytest.approx(expected, abs=0.02)


def test_only_the_three_regions_count_each_by_its_area():
    image = Image.new("RGB", (200, 200), "red")
    draw = ImageDraw.Draw(image)
    draw.rectangle((86, 72, 113, 83), "white")
    draw.rectangle((68, 100, 87, 117), "black")
    draw.rectangle((112, 100, 131, 117), "black")
    face = (0.25, 0.25, 0.75, 0.75)
    assert np.allclose(regions(face)[0], (0.43, 0.36, 0.57, 0.42))
    assert lightness(image, face) == pytest.approx(100 * 28 * 12 / (28 * 12 + 2 * 20 * 18))
