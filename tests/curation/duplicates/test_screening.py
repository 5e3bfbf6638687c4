import numpy as np
import pytest

from core.curation.duplicates.poses import Pose, Window
from core.curation.duplicates.screening import screen


def thumbnail(image):
    return np.asarray(image.convert("L").resize((32, 32)))


@pytest.mark.parametrize("seed", range(5))
def test_a_crop_passes_when_its_window_is_a_little_off_and_another_picture_does_not(photo, seed):
    whole = photo(seed, 200)
    pictures = [whole, whole.crop((20, 40, 170, 190)).rotate(-90), photo(seed + 10, 200)]
    pose = Pose(Window(0.12, 0.17, 0.77, 0.77), turn=1)
    thumbnails = dict(enumerate(map(thumbnail, pictures)))
    assert screen([(0, 2, pose), (0, 1, pose)], thumbnails) == [(0, 1, pose)]
