import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from core.imaging import display
from core.imaging.hashes import fingerprint
from core.imaging.loader import decode

# Linear RGB to XYZ under D50, as the profiles that Apple, Adobe and Kodak publish give it; and the gamma.
SRGB = [[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]]
SPACES = {
    "Display P3": (
        [[0.51512, 0.29198, 0.1571], [0.2412, 0.69225, 0.06657], [-0.00105, 0.04189, 0.78407]],
        2.2,
    ),
    "Adobe RGB": (
        [[0.60974, 0.20528, 0.14919], [0.31111, 0.62567, 0.06322], [0.01947, 0.06087, 0.74457]],
        2.2,
    ),
    "ProPhoto": ([[0.79767, 0.13519, 0.03134], [0.28804, 0.71188, 0.00009], [0, 0, 0.82491]], 1.8),
}
TO_BT2020 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)  # BT.2087
BUILT_IN = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def icc_profile(tags, space=b"RGB "):
    table, body = b"", b""
    for name, content in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(content))
        body += content
    rest = BUILT_IN[4:16] + space + BUILT_IN[20:128] + struct.pack(">I", len(tags)) + table + body
    return struct.pack(">I", 4 + len(rest)) + rest


def curve(gamma):
    return b"para" + bytes(8) + struct.pack(">i", round(gamma * 65536))


def matrix_profile(matrix, gamma, **more):
    tags = {name.encode(): content for name, content in more.items()}
    for letter, column in zip((b"r", b"g", b"b"), np.transpose(matrix), strict=True):
        tags[letter + b"XYZ"] = b"XYZ " + bytes(4) + np.rint(column * 65536).astype(">i4").tobytes()
        tags[letter + b"TRC"] = curve(gamma)
    return icc_profile(tags)


def light_of(image):
    signal = np.asarray(image) / 255
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def from_signal(signal):
    return Image.fromarray(np.rint(255 * signal).astype(np.uint8))


def in_space(image, name):
    matrix, gamma = SPACES[name]
    light = light_of(image) @ np.linalg.solve(matrix, SRGB).T
    return from_signal(light.clip(0, 1) ** (1 / gamma)), matrix_profile(matrix, gamma)


def as_pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return from_signal(((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32))


def png_with_code_points(image, primaries, transfer):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
    return saved(image, "PNG", pnginfo=chunks)


def error(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second)).mean()


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP", "HEIF"])
def test_a_wide_gamut_file_gives_the_displayed_colours(photo, name, format):
    original = photo(1)
    stored, profile = in_space(original, name)
    options = {"quality": 100, "subsampling": "4:4:4", "lossless": True} if format != "TIFF" else {}
    picture = decode(saved(stored, format, icc_profile=profile, **options))
    assert error(picture.image, original) < 1.5 < 3 < error(stored, original)
    assert picture.corrected
    assert not picture.image.info  # a copy that is saved must not carry the old profile


def test_a_profile_is_applied_before_transparency_and_to_palettes(photo):
    stored, profile = in_space(photo(1), "ProPhoto")
    palette = stored.quantize()
    expected = decode(saved(palette.convert("RGB"), "PNG", icc_profile=profile)).image
    assert decode(saved(palette, "PNG", icc_profile=profile)).image.tobytes() == expected.tobytes()
    clear = palette.convert("RGBA")
    clear.putpixel((0, 0), (9, 9, 9, 0))
    expected.putpixel((0, 0), (255, 255, 255))
    assert decode(saved(clear, "PNG", icc_profile=profile)).image.tobytes() == expected.tobytes()


def test_a_grey_profile_is_applied():
    linear = icc_profile({b"kTRC": curve(1)}, b"GRAY")
    picture = decode(saved(Image.new("L", (4, 4), 55), "PNG", icc_profile=linear))
    assert picture.image.getpixel((0, 0)) == pytest.approx((128, 128, 128), abs=1)


@pytest.mark.parametrize("profile", [BUILT_IN, BUILT_IN[:200], b"no profile"], ids=["sRGB", "cut", "text"])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_srgb_damaged_and_mismatched_profiles_change_nothing(photo, profile, mode):
    image = photo(1).convert(mode)
    picture = decode(saved(image, "JPEG", icc_profile=profile))
    assert picture.image.tobytes() == decode(saved(image, "JPEG")).image.tobytes()
    assert not picture.corrected


@pytest.mark.parametrize("way", ["PNG", "HEIF", "AVIF", "profile"])
def test_pq_gives_the_picture_that_it_was_made_from(photo, way):
    original = photo(1).point(lambda level: level * 0.85)
    stored = as_pq(light_of(original) @ TO_BT2020.T)
    if way == "PNG":
        data = png_with_code_points(stored, 9, 16)
    elif way == "HEIF":
        data = saved(stored, way, quality=-1, chroma=444, color_primaries=9, transfer_characteristics=16)
    elif way == "AVIF":
        plain = saved(stored, way, quality=100, subsampling="4:4:4", speed=10)
        data = plain.replace(b"nclx\0\x01\0\x0d", b"nclx\0\x09\0\x10")
    else:
        tag = b"cicp" + bytes([0, 0, 0, 0, 9, 16, 0, 1])
        data = saved(stored, "PNG", icc_profile=matrix_profile(SRGB, 2.2, cicp=tag))
    assert error(decode(data).image, original) < 3 < 15 < error(stored, original)


def test_hdr_highlights_stay_apart():
    greys = np.repeat([[[0.5], [1], [2], [5]]], 3, axis=2)
    levels = np.asarray(decode(png_with_code_points(as_pq(greys), 9, 16)).image)[0, :, 0].tolist()
    assert levels[0] == pytest.approx(188, abs=2)
    assert levels == sorted(set(levels))


def test_hlg_and_display_p3_code_points():
    # BT.2408 puts an 18% grey card at 38% of the HLG signal, or 26 cd/m2.
    grey = decode(png_with_code_points(Image.new("RGB", (1, 1), (97, 97, 97)), 9, 18)).image
    assert light_of(grey).mean() == pytest.approx(26 / 203, abs=0.005)
    red = decode(png_with_code_points(Image.new("RGB", (1, 1), (234, 51, 35)), 12, 13)).image
    assert red.getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=2)


def test_a_reviewer_sees_the_colours_that_a_model_sees(photo):
    stored, profile = in_space(photo(1), "Adobe RGB")
    data = saved(stored, "JPEG", icc_profile=profile)
    shown = Image.open(io.BytesIO(display.original(data)[0]))
    assert shown.tobytes() == decode(data).image.tobytes()


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_few_bits_in_sixteen_are_visible(white):
    ramp = np.rint(np.array([[0, 0.4, 1]]) * white).astype(np.uint16)
    assert np.asarray(decode(saved(Image.fromarray(ramp), "TIFF")).image)[0, :, 0].tolist() == [0, 102, 255]


def test_a_dark_picture_widened_to_sixteen_bits_stays_dark():
    dark = np.array([[0, 257, 3 * 257]], np.uint16)
    assert np.asarray(decode(saved(Image.fromarray(dark), "PNG")).image)[0, :, 0].tolist() == [0, 1, 3]


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_white_ink_on_nothing_is_visible(mode):
    logo = Image.new("RGBA", (40, 40), (0, 0, 0, 0))
    assert fingerprint(decode(saved(logo.convert(mode), "PNG")).image).blank
    logo.paste("white", (10, 10, 30, 20))
    image = decode(saved(logo.convert(mode), "PNG")).image
    assert (image.getpixel((0, 0)), image.getpixel((15, 15))) == ((0, 0, 0), (255, 255, 255))
