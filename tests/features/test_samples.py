import pytest

from core.features.samples import Sample, equalised
from core.imaging.loader import load


@pytest.mark.parametrize("min_side", [None, 30, 60, 100, 200])
def test_a_png_gives_the_pixels_of_its_jpeg_at_every_scale(photo, tmp_path, min_side):
    image = photo(1, (300, 250))
    image.save(png := str(tmp_path / "a.png"))
    image.save(jpeg := str(tmp_path / "a.jpg"), quality=80)
    samples = Sample(png, 250), Sample.of(load(png)), Sample(jpeg, 250)
    assert len({equalised(sample.load(min_side), 80).tobytes() for sample in samples}) == 1
