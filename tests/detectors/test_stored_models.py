"""Models and features that the first release stored. `stored/` holds folders that it wrote."""

import shutil
from pathlib import Path

import pytest

from core.errors import FauxlensError
from core.features import presets
from core.features.extractor import Extractor
from core.features.samples import Sample
from core.features.weights import PINNED
from core.imaging.loader import DecodedImage
from core.models import bundles, loading, registry

STORED = Path(__file__).with_name("stored")
# What that release gave for `photo(16)` to `photo(19)`, of which the odd ones are fake.
PROBABILITIES = {
    "auto": [0.2420, 0.7516, 0.2485, 0.7557],
    "ensemble": [0.2214, 0.6933, 0.2475, 0.7535],
    "named-backbone": [0.2431, 0.7418, 0.2632, 0.7521],
}
FIRST_AUTO = Extractor(backbones=[presets.DINOV2_BASE, presets.CLIP_BASE])
TOLERANCE = 0.02  # between bfloat16 and float32


@pytest.mark.parametrize("name", PROBABILITIES)
def test_a_stored_model_gives_the_same_scores(name, photo):
    pictures = [DecodedImage(photo(n, 96, n % 2), "PNG", 96, 96, lossless=True) for n in range(16, 20)]
    scores = bundles.read(STORED / name).score([Sample.of(picture) for picture in pictures])
    assert scores.probability == pytest.approx(PROBABILITIES[name], abs=TOLERANCE)
    assert {image.pixel_hash for image in bundles.read_images(STORED / name)} == {None}


def test_a_stored_model_gains_the_checksums_of_its_backbones_and_can_be_saved_again(tmp_path):
    card, tensors = bundles.read_parts(STORED / "auto")
    assert Extractor.model_validate(card.detector["extractor"]) == FIRST_AUTO
    bundles.write(tmp_path / "copy", card, tensors, bundles.read_images(STORED / "auto"))
    assert bundles.read(tmp_path / "copy").card == card


def test_an_edit_to_a_stored_models_second_backbone_is_refused(tmp_path):
    card = Path(shutil.copytree(STORED / "auto", tmp_path / "auto"), bundles.CARD)
    card.write_text(card.read_text().replace('"size": 176', '"size": 224'))
    with pytest.raises(FauxlensError, match=r"preprocessing is wrong: .*backbones\.1\.size is 224"):
        bundles.read(card.parent)


def test_cached_features_keep_their_names_unless_the_weights_differ():
    alone = Extractor(backbones=[presets.DINOV2_BASE])
    extractors = FIRST_AUTO, Extractor(backbones=[presets.DINOV2_BASE, presets.CLIP_LARGE]), alone
    stored = ["576d3bf0137abe5e", "72ddccb433aae8b8", "a44b0c75d59b8423"]
    assert [extractor.key for extractor in extractors] == stored
    other = presets.DINOV2_BASE.model_copy(update={"weights": PINNED["resnet18.tv_in1k"]})
    assert Extractor(backbones=[other]).key != alone.key


def test_the_starter_records_the_pixels_of_every_image():
    hashes = [image.pixel_hash for image in bundles.read_images(loading.STARTER_FOLDER)]
    assert all(hashes)
    assert len(set(hashes)) == registry.card(None, registry.STARTER).images["train"]
