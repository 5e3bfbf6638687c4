"""Models that start from the starter. Its backbone is replaced by a few pixel statistics, for speed."""

import shutil
from hashlib import sha256

import numpy as np
import pytest

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.detectors import heads, probe
from core.errors import UsageError
from core.models import loading, registry, starting
from core.models.challenge import challenge
from core.models.evaluation_set import split_counts
from core.models.training import has_current_images, train
from core.workspace import Workspace

COUNTS = {f"{name}/{origin}": 8 for name in ("train", "val", "test") for origin in ("real/mine", "fake/new")}


def left_out(workspace, model):
    return {split: n.left_out for split, n in split_counts(workspace, model).items() if n.left_out}


@pytest.fixture(autouse=True)
def public(image_tree, tmp_path, monkeypatch):
    """The folder of images that the starter of these tests was trained on."""

    def extract(_extractor, samples, *_):
        pixels = np.array([sample.load().image for sample in samples], np.float32).mean(3)
        return (pixels[:, ::4].mean(1) - pixels[:, 1::4].mean(1))[:, :8]

    monkeypatch.setattr(probe, "extract", extract)
    folder = image_tree(tmp_path / "public", {"real/stock": 20, "fake/old": 20}, seed=1)
    ingest(theirs := Workspace(tmp_path / "theirs"), [folder])
    split(theirs)
    made = theirs.models_dir / train(theirs, settings={"start": "scratch"}).model
    starter = made.rename(tmp_path / "starter")
    monkeypatch.setattr(loading, "STARTER_FOLDER", starter)
    return folder


def prepared(workspace, *folders):
    ingest(workspace, folders)
    split(workspace)
    return workspace


def test_a_model_takes_over_what_the_starter_has_seen_and_its_terms(workspace, image_tree, tmp_path):
    prepared(workspace, image_tree(tmp_path / "mine", COUNTS))
    started, scratch = (train(workspace, settings=given).model for given in ({}, {"start": "scratch"}))
    card = registry.card(workspace, started)
    assert (card.started_from, card.generators, card.sources) == (
        "starter",
        ["new", "old"],
        ["mine", "stock"],
    )
    assert "non-commercial" in card.notes
    assert has_current_images(workspace, started)
    card = registry.card(workspace, scratch)
    assert (card.started_from, card.generators, card.notes) == (None, ["new"], "")


def test_the_starters_images_measure_nothing_and_are_no_leak(workspace, image_tree, tmp_path, public):
    folder = image_tree(tmp_path / "mine", COUNTS)
    known = {image.sha256 for image in starting.inherited_images()}
    first = next(p for p in sorted(public.glob("fake/*/*")) if sha256(p.read_bytes()).hexdigest() in known)
    shutil.copy(first, folder / "test/fake/new/copy.jpg")
    prepared(workspace, folder)
    scratch, started = (train(workspace, settings=given).model for given in ({"start": "scratch"}, {}))
    assert (left_out(workspace, started), left_out(workspace, scratch)) == ({"test": 1}, {})
    assert "too few to tell" in challenge(workspace, started, scratch)[1]


def test_on_the_starters_own_images_a_model_is_trained_from_scratch(workspace, public):
    result = train(prepared(workspace, public))
    assert starting.TOO_MANY_KNOWN in result.notes
    assert registry.card(workspace, result.model).started_from is None
    assert not left_out(workspace, result.model)


def test_twenty_labels_are_enough(workspace, image_tree, tmp_path):
    result = train(prepared(workspace, image_tree(tmp_path / "mine", {"real": 10, "fake": 10})))
    card = registry.card(workspace, result.model)
    assert (result.val, result.champion, card.started_from) == (3, True, "starter")
    assert 0.45 < card.threshold < 0.55  # the three validation images alone would give 1/3 or 2/3


def test_another_head_cannot_start_from_the_starter(workspace, public):
    with pytest.raises(UsageError, match="can start from the starter"):
        train(prepared(workspace, public), settings={"start": "starter", "head": "logistic"})


def test_a_started_head_learns_the_new_sign_and_keeps_the_old_one():
    fake = np.arange(20) % 2 == 1
    features = np.random.default_rng(0).normal(0, 0.1, (20, 2)).astype(np.float32)
    features[:, 1] += fake
    table = heads.TrainingTable(features, fake, fake.astype(str), np.zeros(20, bool), features[:0])
    start = heads.Start(np.array([1.0, 0.0]), np.ones(2, np.float32))
    [old, new], [forgotten, _] = (heads.ridge(table, [1.0], start=given)[0] for given in (start, None))
    assert old > 0.8 and new > 1 and forgotten < 0


def test_a_head_moves_further_only_where_its_held_out_images_gain(workspace, image_tree, tmp_path):
    """This starter already ranks the user's images perfectly, so every penalty ties."""
    card = registry.card(workspace, train(prepared(workspace, image_tree(tmp_path / "mine", COUNTS))).model)
    assert [row["auc"] for row in card.history] == [1, 1, 1]
    assert card.detector["penalties"] == [max(probe.ADAPTING_PENALTIES)]
