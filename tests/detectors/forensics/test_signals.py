import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage, stats

from core.audits import inspection
from core.detectors.forensics import drawing, frequency, geometry
from core.imaging.loader import DecodedImage

ROWS, COLUMNS = np.mgrid[:256, :256]


def test_a_grating_peaks_at_its_frequency_and_bends_the_spectrum():
    white = np.random.default_rng(0).normal(0, 20, (256, 256))
    noise = 128 + ndimage.gaussian_filter(white, 0.8, mode="wrap")  # falls with frequency, as a photo does
    rings = noise + 30 * np.cos(2 * np.pi * 40 * np.hypot(ROWS - 128, COLUMNS - 128) / 256)
    plain, patterned = (frequency.spectrum(image.clip(0, 255).astype(np.uint8)) for image in (noise, rings))
    assert np.argmax(patterned.profile[10:]) + 11 == pytest.approx(40, abs=1)
    assert patterned.curvature > plain.curvature


def test_the_residuals_kurtosis_is_scipys(photo):
    grey = np.asarray(photo(1, 128, fake=True).convert("L"))
    expected = grey - ndimage.gaussian_filter(grey.astype(float), 1.0, mode="mirror")
    assert frequency.residual(grey).kurtosis == pytest.approx(
        stats.kurtosis(expected, None, fisher=False), 1e-3
    )


def drawn(lines):
    image = Image.new("L", (400, 300), 255)
    for line in lines:
        ImageDraw.Draw(image).line(line, fill=0, width=3)
    return np.asarray(image)


@pytest.mark.parametrize("point", [(230, 70), (560, -90)])
def test_converging_lines_give_their_vanishing_point_even_out_of_frame(point):
    found = geometry.perspective(drawn([((x, 299), point) for x in range(-200, 400, 70)]))
    assert found.coherence == 1
    assert np.linalg.norm(found.points - point, axis=1).min() < 15


def test_many_lines_that_never_meet_are_incoherent_and_few_are_neutral():
    assert geometry.perspective(drawn([((0, y), (399, y)) for y in range(10, 300, 25)])).coherence == -1
    assert geometry.perspective(drawn([((0, 50), (399, 90))])).coherence == 0


def test_lines_that_cross_each_other_are_no_vanishing_point():
    spokes = np.array([[x, 0, 400 - x, 300] for x in range(0, 401, 50)], float)
    assert len(geometry._crossings(spokes)) == 0


@pytest.mark.parametrize("angle", [0.0, 1.0, -2.5])
def test_light_points_up_a_ramp(angle):
    ramp = 128 + 0.6 * ((COLUMNS - 128) * np.cos(angle) + (ROWS - 128) * np.sin(angle))
    light = geometry.light(ramp.astype(np.uint8))
    assert light.one_source
    assert light.direction == pytest.approx(angle, abs=0.05)


def test_light_from_all_sides_or_none_is_ambiguous():
    assert not geometry.light(np.hypot(ROWS - 128, COLUMNS - 128).astype(np.uint8)).one_source
    assert not geometry.light(np.full((64, 64), 200, np.uint8)).one_source


@settings(max_examples=25)
@given(st.integers(1, 900), st.integers(1, 90), st.sampled_from([1, 2, 256]))
def test_any_shape_or_flat_image_gives_finite_signals_and_drawings_or_none(width, height, levels):
    image = Image.fromarray(np.random.default_rng(0).integers(0, levels, (height, width, 3), np.uint8))
    found = inspection.signals(DecodedImage(image, "PNG", width, height, lossless=True))
    assert drawing.heat_map(image, np.zeros((4, 4), np.float32)).size == drawing.enlarged(image).size
    if found is None:
        assert min(width, height) < 19
        return
    assert np.isfinite([found.spectrum.curvature, found.residual.kurtosis, found.light.deviation]).all()
    assert max(drawing.lines_and_light(found.image, found.perspective, found.light).size) == drawing.SIDE
