import io
import struct
import zlib

import pytest
from PIL import Image, PngImagePlugin

from core.errors import UnreadableImageError
from core.imaging.loader import decode, size

JPEGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True, "quality": 95}]


def saved(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("min_side", [None, 8])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(photo, options, min_side):
    for seed in range(5):
        data = saved(photo(seed, 48), "JPEG", **options)
        for cut in (data[:-2], data[:-1]):
            assert decode(cut, min_side).image.tobytes() == decode(data, min_side).image.tobytes()


@pytest.mark.parametrize("options", JPEGS[:3])
def test_a_jpeg_that_lacks_rows_is_refused_wherever_it_was_cut(photo, options):
    data = saved(photo(1, 32), "JPEG", **options)
    for length in range(data.index(b"\xff\xda") + 20, len(data) - 6):
        with pytest.raises(UnreadableImageError, match=r"truncated|damaged"):
            decode(data[:length])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (b"eXIf", b"MM\0*\0"),
        (b"eXIf", b"nonsense"),
        (b"pHYs", b"\0"),
        (b"gAMA", b""),
        (b"iCCP", b"name\0\x07"),
        (b"zTXt", b"workflow\0\0" + zlib.compress(bytes(17 << 20))),
    ],
    ids=lambda value: str(value[:4]),
)
def test_odd_png_metadata_never_costs_the_picture(photo, name, content):
    plain = saved(image := photo(1), "PNG")
    chunk = struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))
    assert decode(odd := plain[:33] + chunk + plain[33:]).image.tobytes() == image.tobytes()
    assert size(odd) == image.size


@pytest.mark.parametrize("content", [b"\xe2ICC_PROFILE\0", b"\xe1Exif\0\0MM\0*\0", b"\xe2MPF\0II*\0\x08"])
def test_odd_jpeg_metadata_never_costs_the_picture(photo, content):
    plain = saved(photo(1), "JPEG")
    segment = b"\xff" + content[:1] + struct.pack(">H", len(content) + 1) + content[1:]
    assert decode(plain[:2] + segment + plain[2:]).image.tobytes() == decode(plain).image.tobytes()


def test_a_large_workflow_is_kept(photo):
    text = PngImagePlugin.PngInfo()
    text.add_text("workflow", "n" * (3 << 20), zip=True)
    assert len(decode(saved(photo(1), "PNG", pnginfo=text)).info["workflow"]) == 3 << 20


def test_a_png_with_damaged_pixels_is_still_refused():
    data = saved(Image.effect_noise((64, 64), 50), "PNG")
    with pytest.raises(UnreadableImageError, match=r"truncated|damaged"):
        decode(data[:60] + data[900:])
