import io
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from core.datasets.ingest import ingest
from core.errors import UnreadableImageError
from core.imaging import loader
from core.imaging.edits import encode
from core.imaging.jxl import read_header
from core.imaging.loader import decode, short_side

pytest.importorskip("pillow_jxl")
pytest.importorskip("rawpy")
tifffile = pytest.importorskip("tifffile")

XYZ_TO_SRGB = 32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570


def dng(image, orientation=1):
    """As cameras write one: a small preview first, and the sensor's values behind a Bayer filter."""
    light, mosaic = (np.asarray(image) / 255) ** 2.2 * 65535, np.zeros(image.size[::-1], np.uint16)
    for (row, column), channel in np.ndenumerate([[0, 1], [1, 2]]):
        mosaic[row::2, column::2] = light[row::2, column::2, channel]
    matrix = [part for value in XYZ_TO_SRGB for part in (value, 10_000)]
    camera = [(271, "s", 0, "Maker"), (272, "s", 0, "Model"), (274, "H", 1, orientation)]
    colour = [(50706, "B", 4, (1, 4, 0, 0)), (50721, "2i", 9, matrix), (50728, "2I", 3, (1,) * 6)]
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as tiff:
        tiff.write(np.asarray(image.reduce(8)), subfiletype=1, subifds=1, extratags=camera + colour)
        tiff.write(
            mosaic, photometric="cfa", extratags=[(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        )
    return stream.getvalue()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
@pytest.mark.parametrize("size", [(64, 48), (601, 33)])
@pytest.mark.parametrize("lossless", [True, False])
def test_jpeg_xl_gives_its_picture_size_and_kind(photo, mode, size, lossless):
    image = photo(1, size).convert("L").convert(mode)
    data = encode(image, "JXL", lossless=lossless, use_container=mode == "RGBA", effort=1)
    picture, expected = decode(data), decode(encode(image, "PNG")).image
    assert read_header(data) == (*size, lossless)
    assert (picture.format, picture.image.size, picture.lossless) == ("JXL", size, lossless)
    assert np.abs(np.asarray(picture.image, int) - np.asarray(expected)).mean() <= (0 if lossless else 4)


def test_the_header_of_a_sixteen_bit_file():
    data = encode(Image.new("I;16", (160, 90), 30_000), "JXL", lossless=True, effort=1)
    assert read_header(data) == (160, 90, True)


def test_a_jpeg_repacked_as_jpeg_xl_is_the_same_picture(photo, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo(1, (64, 48)).save(jpeg := tmp_path / "a.jpg", exif=exif)
    with Image.open(jpeg) as image:
        image.save(repacked := tmp_path / "a.jxl", lossless_jpeg=True)
    picture = decode(repacked.read_bytes())
    assert (picture.format, picture.jpeg_quality) == ("JXL", 75)
    assert picture.image.tobytes() == decode(jpeg.read_bytes()).image.tobytes()
    assert (picture.width, picture.height, picture.lossless) == (48, 64, False)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_dng_gives_its_full_picture_and_not_its_preview(photo, orientation):
    original = photo(1, (128, 96))
    picture = decode(data := dng(original, orientation))
    original.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(original)
    assert (picture.format, picture.image.size, short_side(data)) == ("DNG", expected.size, 96)
    assert np.corrcoef(np.ravel(picture.image), np.ravel(expected))[0, 1] > 0.9
    assert picture.exif[272] == "Model"


@pytest.mark.parametrize("format", ["JXL", "DNG"])
def test_damaged_and_oversized_files_are_refused(photo, format, monkeypatch):
    data = dng(photo(1)) if format == "DNG" else encode(photo(1), "JXL", effort=1)
    with pytest.raises(UnreadableImageError, match=r"damaged|truncated"):
        decode(data[: len(data) // 2])
    monkeypatch.setattr(loader, "MAX_PIXELS", 1000)
    with pytest.raises(UnreadableImageError, match="megapixels"):
        decode(data)


def test_files_wait_for_the_extra_and_are_read_once_it_is_there(
    workspace, photo, tmp_path, query, monkeypatch
):
    (folder := tmp_path / "real").mkdir()
    (folder / "a.jxl").write_bytes(encode(photo(1), "JXL", effort=1))
    (folder / "b.DNG").write_bytes(dng(photo(2)))
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "pillow_jxl", None)
        without.setitem(sys.modules, "rawpy", None)
        ingest(workspace, [folder])
    assert query(workspace, "SELECT count(*) FROM v_images WHERE status LIKE '%`formats` extra'") == [(2,)]
    ingest(workspace)
    assert query(workspace, "SELECT status, format FROM v_images") == [("ok", "JXL"), ("ok", "DNG")]
