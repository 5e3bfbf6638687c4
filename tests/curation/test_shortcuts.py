import numpy as np
import pytest

from core.curation.shortcuts.audit import (
    audit_shortcuts,
    audit_traits,
    bin_filter,
    shortcut_baseline,
    stored_audit,
)
from core.curation.shortcuts.baseline import cross_validated
from core.curation.shortcuts.properties import manifest_traits
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.decisions import decide
from core.manifest.filters import count_images


@pytest.fixture
def biased(workspace, image_tree, tmp_path):
    """Reals are JPEGs of two sizes; fakes are PNGs of the same two."""
    for seed, size in enumerate([(40, 40), (48, 40)]):
        image_tree(tmp_path / f"images/real/{seed}", {"x": 20}, size, "jpg", seed)
        image_tree(tmp_path / f"images/fake/g{seed}", {"x": 20}, size, "png", seed + 2)
    ingest(workspace, [tmp_path / "images"])
    split(workspace)
    return workspace


def test_format_is_exposed_and_size_is_not(biased):
    audit = audit_shortcuts(biased)
    assert {"format", "jpeg_quality", "jpeg_tables", "subsampling"} <= set(audit.found)
    assert not {"width", "height", "shape", "has_exif"} & set(audit.found)
    assert audit.together.value == shortcut_baseline(biased).value == 1


def test_every_bar_leads_to_its_images(biased):
    for trait in audit_shortcuts(biased).traits:
        for label in ("real", "fake"):
            linked = [count_images(biased, bin_filter(trait.name, b, label)) for b in trait.distribution.bins]
            assert linked == trait.distribution.of_class(label)
            assert sum(linked) == 40


def test_the_audit_is_kept_until_a_label_changes(biased, query):
    audit = audit_shortcuts(biased)
    assert stored_audit(biased, current=True) == audit
    decide(
        biased, dict(query(biased, "SELECT id, picture_id FROM images LIMIT 1")), "exclude", "first", "test"
    )
    assert stored_audit(biased, current=True) is None
    assert audit_shortcuts(biased).images == 79


def test_a_held_out_generator_is_measured_against_test_reals(biased, query):
    split(biased, ["g0"])
    ((reals,),) = query(biased, "SELECT count(*) FROM images WHERE split = 'test' AND label = 'real'")
    assert shortcut_baseline(biased, "test_g0").count == 20 + reals
    assert shortcut_baseline(biased, "test_absent") is None


def test_shuffled_labels_show_no_shortcut(workspace, shared):
    ingest(workspace, [shared / "field"])
    table = manifest_traits(workspace)
    assert {"width", "height", "shape"} == set(audit_traits(table).found)
    for seed in range(3):
        shuffled = table.assign(fake=np.random.default_rng(seed).permutation(table["fake"]))
        assert not audit_traits(shuffled).shortcut


def test_copies_of_one_image_cannot_vouch_for_each_other(biased):
    table = manifest_traits(biased)[["key", "group", "fake"]].assign(
        width=np.random.default_rng(0).permutation(80)
    )
    copies = table.loc[table.index.repeat(12)].reset_index(drop=True)
    assert cross_validated(copies.assign(group=copies.index))[1].value > 0.8
    assert cross_validated(copies)[1].value < 0.65


def test_too_few_images_say_so(workspace, image_tree, tmp_path):
    assert "Too few" in audit_shortcuts(workspace).sentence
    ingest(workspace, [image_tree(tmp_path / "images", {"real": 3, "fake": 1})])
    assert "Too few" in audit_shortcuts(workspace).sentence
    assert shortcut_baseline(workspace) is None
