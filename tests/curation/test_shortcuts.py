import numpy as np
import pytest

from core.curation.shortcuts.audit import (
    audit_properties,
    audit_shortcuts,
    metadata_baseline,
    stored_shortcuts,
)
from core.curation.shortcuts.baseline import cross_validated
from core.curation.shortcuts.properties import manifest_properties
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.decisions import decide
from core.manifest.filters import count_images
from core.manifest.results import Stored
from core.reporting.shortcuts import bin_filter, sentence


@pytest.fixture
def biased(workspace, image_tree, tmp_path):
    """Reals are JPEGs of two sizes; fakes are PNGs of the same two."""
    for seed, size in enumerate([(40, 40), (48, 40)]):
        image_tree(tmp_path / f"images/real/{seed}", {"x": 20}, size, "jpg", seed)
        image_tree(tmp_path / f"images/fake/g{seed}", {"x": 20}, size, "png", seed + 2)
    ingest(workspace, [tmp_path / "images"])
    split(workspace)
    return workspace


def test_format_is_exposed_and_size_is_not(biased, query):
    audit = audit_shortcuts(biased)
    assert {"format", "jpeg_quality", "jpeg_tables", "subsampling"} <= set(audit.found)
    assert not {"width", "height", "shape", "has_exif"} & set(audit.found)
    test = [picture for (picture,) in query(biased, "SELECT picture_id FROM images WHERE split = 'test'")]
    assert audit.together.value == metadata_baseline(biased)(test).value == 1


def test_every_bar_leads_to_its_images(biased):
    for found in audit_shortcuts(biased).properties:
        for label in ("real", "fake"):
            linked = [count_images(biased, bin_filter(found.name, b, label)) for b in found.distribution.bins]
            assert linked == found.distribution.of_class(label)
            assert sum(linked) == 40


def test_the_audit_is_kept_until_a_label_changes(biased, query):
    audit = audit_shortcuts(biased)
    assert stored_shortcuts(biased) == Stored(audit, current=True)
    decide(
        biased, dict(query(biased, "SELECT id, picture_id FROM images LIMIT 1")), "exclude", "first", "test"
    )
    assert stored_shortcuts(biased) == Stored(audit, current=False)
    assert audit_shortcuts(biased).images == 79


def test_shuffled_labels_show_no_shortcut(workspace, shared):
    ingest(workspace, [shared / "field"])
    table = manifest_properties(workspace)
    assert {"width", "height", "shape"} == set(audit_properties(table).found)
    for seed in range(3):
        shuffled = table.assign(fake=np.random.default_rng(seed).permutation(table["fake"]))
        assert not audit_properties(shuffled).shortcut


def test_copies_of_one_image_cannot_vouch_for_each_other(biased):
    table = manifest_properties(biased)[["key", "group", "fake"]].assign(
        width=np.random.default_rng(0).permutation(80)
    )
    copies = table.loc[table.index.repeat(12)].reset_index(drop=True)
    assert cross_validated(copies.assign(group=copies.index))[1].value > 0.8
    assert cross_validated(copies)[1].value < 0.65


def test_too_few_images_say_so(workspace, image_tree, tmp_path):
    assert "Too few" in sentence(audit_shortcuts(workspace))
    ingest(workspace, [image_tree(tmp_path / "images", {"real": 3, "fake": 1})])
    assert "Too few" in sentence(audit_shortcuts(workspace))
    assert metadata_baseline(workspace)([1, 2, 3, 4]) is None
