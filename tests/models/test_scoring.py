import pytest
from PIL import ExifTags, Image

from core.errors import UsageError
from core.models import registry
from core.models.scoring import score_images


def test_paths_and_pil_images_get_one_row_each_in_order(trained, photo, tmp_path):
    model, turned = registry.load(trained, None), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    photo(1, (70, 50), fake=True).save(jpeg := tmp_path / "turned.jpg", exif=turned)
    photo(2).convert("P").save(png := tmp_path / "palette.png", transparency=3)
    photo(3).convert("CMYK").save(tiff := tmp_path / "cmyk.tiff")
    (cut := tmp_path / "cut.png").write_bytes(png.read_bytes()[:2000])
    files = [jpeg, str(png), tiff, cut, jpeg]
    rows = list(score_images(model, [*files, tmp_path / "absent.jpg", tmp_path, *map(Image.open, files)]))
    by_path, by_image = ([row.probability for row in part] for part in (rows[:5], rows[7:]))
    assert by_path == pytest.approx(by_image, abs=1e-9)
    assert [row.probability is None for row in rows[:7]] == [False, False, False, True, False, True, True]
    assert [row.path for row in rows[:5]] == [row.path for row in rows[7:]] == list(map(str, files))
    assert len(set(by_path)) == 4
    with pytest.raises(UsageError, match="not int"):
        list(score_images(model, [7]))
