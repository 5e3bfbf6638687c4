import io
import struct
import zlib

import imagehash
import numpy as np
import pytest
from PIL import Image, ImageOps

from core.errors import UnreadableImageError
from core.imaging import display, edits
from core.imaging.hashes import fingerprint, pixel_hash
from core.imaging.loader import decode, load


def saved(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def distance(first, second):
    return (int(fingerprint(first).phash, 16) ^ int(fingerprint(second).phash, 16)).bit_count()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"])
def test_every_format_gives_the_picture(photo, format):
    original = photo(1, (96, 64))
    picture = decode(saved(original, format))
    assert (picture.format, picture.width, picture.height, picture.image.mode) == (format, 96, 64, "RGB")
    assert picture.lossless == (format in ("PNG", "TIFF", "GIF", "BMP"))
    assert np.abs(np.asarray(picture.image, int) - np.asarray(original)).mean() < 8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(photo, format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(photo(2, (256, 128)), format, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    assert decode(data).image.tobytes() == expected.tobytes()
    small = decode(data, min_side=32)
    assert (small.width, small.height) == ((128, 256) if orientation > 4 else (256, 128))


def test_jpeg_quality_is_recovered():
    image, qualities = Image.new("RGB", (8, 8)), list(range(1, 101))
    assert [decode(saved(image, "JPEG", quality=quality)).jpeg_quality for quality in qualities] == qualities


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_png_is_the_same_picture_whichever_decoder_reads_it(mode):
    pixels = np.random.default_rng(0).integers(0, 256, (21, 37, len(mode)), np.uint8)
    plain = saved(Image.fromarray(pixels), "PNG")
    text = b"tEXtparameters\0late"
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    late_text = plain[:-12] + chunk + plain[-12:]
    bad_checksum = plain[:-16] + b"\0\0\0\0" + plain[-12:]
    expected = decode(saved(Image.fromarray(pixels), "TIFF")).image
    assert [decode(data).image for data in (plain, late_text, bad_checksum)] == [expected] * 3
    assert decode(late_text).info["parameters"] == "late"


def test_sixteen_bit_grey_keeps_its_tones():
    ramp = np.array([[0, 257 * 100, 65535]], np.uint16)
    assert np.asarray(decode(saved(Image.fromarray(ramp), "PNG")).image)[0, :, 0].tolist() == [0, 100, 255]


def test_pixels_hidden_by_transparency_stay_hidden():
    image = Image.new("RGBA", (2, 1), (255, 0, 0, 0))
    image.putpixel((1, 0), (0, 0, 255, 255))
    assert np.asarray(decode(saved(image, "PNG")).image).tolist() == [[[255, 255, 255], [0, 0, 255]]]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
@pytest.mark.parametrize("min_side", [None, 16])
def test_half_a_file_is_refused(photo, format, min_side):
    data = saved(photo(4, 256), format)
    with pytest.raises(UnreadableImageError, match=r"truncated|damaged"):
        decode(data[: len(data) // 2], min_side)


@pytest.mark.parametrize(
    ("data", "reason"), [(b"", "empty"), (b"<html>", "not a JPEG"), (b"%!PS-Adobe", "not a")]
)
def test_what_is_no_image_gets_a_reason(data, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", 20_000, 10_001)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UnreadableImageError, match="200 megapixels"):
        decode(bytes(data))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_100_megapixel_photo_loads():
    picture = decode(saved(Image.new("L", (12_000, 8_400), 90), "JPEG"), min_side=64)
    assert (picture.width, picture.height) == (12_000, 8_400)


@pytest.mark.parametrize("seed", range(10))
def test_phash_agrees_with_imagehash(photo, seed):
    image = photo(seed, (120, 90))
    assert fingerprint(image).phash == str(imagehash.phash(image))


@pytest.mark.parametrize("size", [(96, 64), (1100, 1000)])
def test_the_pixel_hash_ignores_the_encoding_and_sees_one_pixel(photo, size):
    image = photo(1, size)
    files = saved(image, "PNG"), saved(image, "BMP"), saved(image.convert("RGBA"), "TIFF", description="tag")
    assert {pixel_hash(decode(data).image) for data in files} == {before := pixel_hash(image)}
    assert pixel_hash(Image.frombytes("RGB", size[::-1], image.tobytes())) != before
    red, green, blue = image.getpixel((-1, -1))
    image.putpixel((-1, -1), (red, green, blue ^ 1))
    assert pixel_hash(image) != before


def test_only_flat_images_are_blank():
    page = Image.new("RGB", (800, 800), "white")
    assert fingerprint(edits.jpeg(Image.new("RGB", (50, 50), "teal"), 60)).blank
    page.putpixel((400, 400), (0, 0, 0))
    assert not fingerprint(page).blank


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_the_displayed_original_has_the_loaders_pixels(photo, format):
    data = saved(photo(5, (1600, 40)), format)
    assert decode(display.original(data)[0]).image.tobytes() == decode(data).image.tobytes()


def test_public_sample_files_all_load_but_two_exotic_tiffs(shared):
    failed = set()
    for path in (shared / "formats").glob("*/*"):
        try:
            load(str(path))
        except UnreadableImageError:
            failed.add(path.name)
    assert failed == {"hpredict_cmyk.tiff", "rgb32f_bw.tiff"}


@pytest.mark.parametrize("pattern", ["exif-orientation/*", "avif/kimono*"])
def test_turned_and_mirrored_files_display_alike(shared, pattern):
    first, *others = (load(str(path)).image for path in (shared / "formats").glob(pattern))
    assert others
    assert all(other.size == first.size and distance(first, other) <= 4 for other in others)
