"""What `auto` sees of a picture."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from core.features import presets
from core.features.extractor import Editing
from core.features.frames import inside_frame
from core.imaging import edits


@pytest.mark.parametrize("border", [(40, 40), (0, 90), (120, 0)], ids=["frame", "letterbox", "pillarbox"])
@pytest.mark.parametrize("colour", ["white", "black", "gold"])
def test_a_plain_frame_is_trimmed(photo, border, colour):
    framed = edits.jpeg(ImageOps.expand(photo(0, (400, 300)), border, colour), 85)
    x, y = border
    assert inside_frame(framed) == pytest.approx((x, y, x + 400, y + 300), abs=8)


def test_a_plain_sky_or_a_plain_picture_is_kept(photo):
    assert inside_frame(ImageOps.expand(photo(0, 200), (0, 100, 0, 0), "skyblue")) == (0, 0, 200, 300)
    assert inside_frame(Image.new("RGB", (1, 7))) == (0, 0, 1, 7)


def test_auto_sees_the_ends_of_a_wide_picture(photo):
    wide = photo(0, (600, 200))
    changed = wide.copy()
    changed.paste(photo(1, (100, 200)))
    assert not np.array_equal(presets.AUTO.views(wide), presets.AUTO.views(changed))


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 2), (301, 173)])
def test_any_shape_has_an_edited_copy(photo, size):
    editing = Editing(backbones=presets.AUTO.backbones)
    assert {editing.views(photo(seed, size))[0].shape for seed in range(12)} == {(176, 176, 3)}
