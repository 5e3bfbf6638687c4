import numpy as np
import pytest
from PIL import Image, ImageEnhance
from skimage import data

from core.audits.lightness.finder import find_face

ASTRONAUT = Image.fromarray(data.astronaut())
EYES_AND_MOUTH = (203, 101), (247, 103), (224, 146)


def darkened(image, brightness):
    return ImageEnhance.Brightness(image).enhance(brightness)


@pytest.mark.parametrize("brightness", [1, 0.5, 0.25, 0.12])
def test_a_face_is_found_however_dark_the_picture_is(brightness):
    left, top, right, bottom = np.array(find_face(darkened(ASTRONAUT, brightness))) * 512
    assert all(left < x < right and top < y < bottom for x, y in EYES_AND_MOUTH)
    assert right - left < 130


@pytest.mark.parametrize(
    "name", ["coffee", "cat", "rocket", "coins", "brick", "gravel", "retina", "page", "hubble_deep_field"]
)
def test_things_and_animals_are_not_faces(name):
    image = Image.fromarray(getattr(data, name)()).convert("RGB")
    image.thumbnail((768, 768))
    assert [find_face(darkened(image, brightness)) for brightness in (1, 0.4)] == [None, None]


def test_the_largest_face_is_taken_and_a_tiny_one_is_not():
    portrait, image = ASTRONAUT.crop((125, 20, 325, 220)), Image.new("RGB", (700, 320), "grey")
    image.paste(portrait.resize((80, 80)), (0, 0))
    assert find_face(image) is None
    image.paste(portrait, (100, 0))
    assert 100 < find_face(image)[0] * 700 < 300
    image.paste(portrait.resize((300, 300)), (400, 10))
    assert 400 < find_face(image)[0] * 700 < 700


@pytest.mark.parametrize("size", [(63, 500), (64, 64), (64, 1024)])
def test_a_small_or_blank_picture_has_no_face(size):
    assert find_face(Image.new("RGB", size)) is None
