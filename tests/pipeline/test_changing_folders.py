"""Folders change every day. The manifest must stay right, and an unattended run must do no harm."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from benchmarks import changing_folders
from core.curation.export import export_images
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.errors import FauxlensError
from core.maintenance.check import check
from core.maintenance.relink import relink
from core.manifest.decisions import decide
from core.models import registry
from core.pipeline.run import retrain, run
from core.reporting.findings import findings

STATE = "SELECT image_id, added_at, label, label_state, split, group_id, status FROM v_images"


@pytest.fixture
def images(trained, query, tmp_path):
    """The trained workspace's own copy of its images."""
    [(old,)] = query(trained, "SELECT path FROM roots")
    relink(trained, old, shutil.copytree(old, tmp_path / "images"))
    return tmp_path / "images"


def tag(path):
    data = path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xfe\x00\x08tagged" + data[2:])


def convert(path):
    Image.open(path).save(path.with_suffix(".png"))
    path.unlink()


def review(workspace, query, where, decision):
    shown = dict(query(workspace, f"SELECT image_id, picture_id FROM v_images WHERE {where}"))
    return decide(workspace, shown, decision, "first", "filter")


def scan(workspace, *paths, **options):
    result = ingest(workspace, paths, RootOptions(**options))
    split(workspace)
    return result


@pytest.mark.parametrize("change", [tag, convert])
def test_tagging_or_converting_every_file_changes_nothing(trained, images, query, change):
    review(trained, query, "split = 'test' AND image_id % 2", "exclude")
    retrain(trained)
    views = (
        STATE,
        "SELECT model, image_id, probability, measured FROM v_predictions",
        "SELECT * FROM v_reviews",
    )
    before = [sorted(query(trained, view)) for view in views]
    for path in list(images.rglob("*.jpg")):
        change(path)
    result = retrain(trained)
    assert (result.outcome, result.scored) == ("unchanged", 0)
    assert [sorted(query(trained, view)) for view in views] == before
    assert check(trained).ok


def test_a_lossy_copy_of_a_deleted_image_takes_its_split(ingested, query):
    before = {Path(path).stem: name for path, name in query(ingested, "SELECT path, split FROM v_images")}
    for (path,) in query(ingested, "SELECT path FROM v_images"):
        Image.open(path).save(Path(path).with_suffix(".webp"), quality=80)
        os.remove(path)
    assert scan(ingested).added == 80
    after = query(ingested, "SELECT path, split FROM v_images WHERE status = 'ok'")
    assert {Path(path).stem: name for path, name in after} == before


def test_an_overwritten_path_is_a_new_file_without_the_old_decision(workspace, photo, query, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    photo(1).save(inbox / "1.jpg")
    ingest(workspace, [inbox])
    review(workspace, query, "true", "fake")
    photo(2).save(inbox / "1.jpg")
    assert ingest(workspace).changed == 1
    joined = "SELECT image_id, status, decision FROM v_images LEFT JOIN v_reviews USING (image_id) ORDER BY 1"
    assert query(workspace, joined) == [(1, "replaced", "fake"), (2, "ok", None)]
    photo(1).save(inbox / "1.jpg")
    ingest(workspace)
    assert query(workspace, joined) == [(1, "ok", "fake"), (2, "replaced", None)]


def test_a_file_that_is_damaged_for_one_scan_comes_back_as_it_was(ingested, query):
    before, [(path,)] = query(ingested, STATE), query(ingested, "SELECT path FROM v_images LIMIT 1")
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[:500])
    assert scan(ingested).unreadable == 1
    Path(path).write_bytes(data)
    scan(ingested)
    assert query(ingested, STATE) == before


def test_unreadable_folders_fail_the_run_by_name(trained, images, query, monkeypatch):
    locked, scandir = [str(images / name) for name in ("train/real", "train/fake", "val/fake")], os.scandir

    def refuse(path):
        if str(path) in locked:  # permissions do not stop root, who may be running the tests
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    before = query(trained, STATE)
    monkeypatch.setattr(os, "scandir", refuse)
    with pytest.raises(FauxlensError, match="nothing was changed") as refusal:
        retrain(trained)
    assert all(f"{folder} (cannot be read: Permission denied)" in str(refusal.value) for folder in locked)
    assert query(trained, STATE) == before and registry.champion(trained) == "forensic-1"


def test_a_dead_link_to_a_mount_fails_the_command(trained, images, tmp_path, cli):
    (images / "train/fake").rename(tmp_path / "mount")
    (images / "train/fake").symlink_to(tmp_path / "mount")
    assert ingest(trained).missing == 0
    (tmp_path / "mount").rename(tmp_path / "unmounted")
    done = cli("retrain")
    assert done.returncode == 1 and str(images / "train/fake") in done.stderr
    assert registry.champion(trained) == "forensic-1"


def test_a_large_loss_keeps_the_champion_until_a_person_runs(trained, images, query):
    for path in sorted(images.glob("train/*/*.jpg"))[10:50]:
        path.unlink()
    for _ in range(2):
        result = retrain(trained)
        assert (result.outcome, result.champion) == ("failed", "forensic-1")
        assert "40 of the 170 training and validation images have gone" in result.reason
    assert result.reason in findings(trained)[0].sentence
    assert run(trained).challenger == "forensic-2"
    assert retrain(trained).outcome == "unchanged"


def test_lossy_copies_in_place_of_the_training_files_are_no_loss(trained, images):
    for path in list(images.glob("train/*/*.jpg")):
        Image.open(path).save(path, quality=85)
    assert retrain(trained).challenger == "forensic-2"


def test_a_whole_origin_that_goes_keeps_the_champion_and_a_few_files_do_not(trained, images, image_tree):
    image_tree(images, {"train/fake/beta": 6}, size=48, seed=4)
    champion = retrain(trained).champion
    shutil.rmtree(images / "train/fake/beta")
    result = retrain(trained)
    assert (result.outcome, result.champion) == ("failed", champion) and "all those of beta" in result.reason
    image_tree(images, {"train/fake/beta": 3}, size=48, seed=4)
    assert retrain(trained).challenger


def test_a_test_folder_that_is_away_for_one_scan_changes_no_split(workspace, image_tree, query, tmp_path):
    folder = image_tree(tmp_path / "set", {"train/real": 6, "val/real": 4, "test/real": 4})
    scan(workspace, folder)
    before = query(workspace, STATE)
    (folder / "test").rename(tmp_path / "away")
    scan(workspace)
    assert query(workspace, "SELECT DISTINCT split FROM v_images WHERE path LIKE '%/val/%'") == [("val",)]
    (tmp_path / "away").rename(folder / "test")
    scan(workspace)
    assert query(workspace, STATE) == before


def test_what_a_table_declared_stays_until_a_row_or_a_reset_says_otherwise(
    workspace, image_tree, query, tmp_path
):
    folder = image_tree(tmp_path / "uploads", {"real": 4})

    def declared(rows, **options):
        (folder / "labels.csv").write_text("path,label,generator,pair\n" + rows)
        ingest(workspace, [folder], **options)
        return query(workspace, "SELECT label, generator, pair FROM v_images ORDER BY image_id")

    first = declared("0.jpg,fake,alpha,a\n1.jpg,real,,a\n")
    assert first[:3] == [("fake", "alpha", "a"), ("real", None, "a"), ("real", None, None)]
    assert declared("2.jpg,fake,beta,\n")[:3] == [*first[:2], ("fake", "beta", None)]
    assert declared("0.jpg,,,\nabsent.jpg,real,,\n")[0] == first[0]
    convert(folder / "real/0.jpg")
    assert declared("")[0] == first[0]
    assert declared("0.png,real,,b\n2.jpg,unknown,,\n")[:3] == [("real", None, "b"), first[1], first[2]]
    assert declared("3.jpg,fake,,\n", reset=True) == [("real", None, None)] * 3 + [("fake", None, None)]


def test_a_label_outlives_its_folder_and_a_move_to_the_other_label_corrects_it(
    workspace, image_tree, query, tmp_path
):
    folder = image_tree(tmp_path / "set", {"real": 3, "fake": 1, "inbox": 1})
    (folder / "labels.csv").write_text("path,label\nreal/0.jpg,real\n")
    shutil.copy(folder / "real/2.jpg", folder / "inbox/copy.jpg")
    ingest(workspace, [folder])
    (folder / "real/0.jpg").rename(folder / "fake/0.jpg")
    (folder / "real/1.jpg").rename(folder / "inbox/1.jpg")
    (folder / "real/2.jpg").unlink()
    ingest(workspace)
    labels = {Path(path).name: label for path, label in query(workspace, "SELECT path, label FROM v_images")}
    assert [labels[name] for name in ("0.jpg", "1.jpg", "copy.jpg", "4.jpg")] == [
        "fake",
        "real",
        "real",
        None,
    ]


@pytest.mark.parametrize(("scope", "groups"), [(None, 4), ("study", 2)])
def test_two_tables_share_pair_ids_only_when_told_to(workspace, image_tree, query, tmp_path, scope, groups):
    for seed, name in enumerate("ab"):
        folder = image_tree(tmp_path / name, {"real": 2, "fake": 2}, seed=seed)
        rows = (f"{path},{number % 2 + 1}\n" for number, path in enumerate(sorted(folder.rglob("*.jpg"))))
        (folder / "labels.csv").write_text("path,pair\n" + "".join(rows))
        scan(workspace, folder, pair_scope=scope)
    assert query(workspace, "SELECT count(DISTINCT group_id) FROM v_images") == [(groups,)]
    assert check(workspace).ok


def test_the_partner_of_a_deleted_test_image_never_trains(workspace, image_tree, query, tmp_path):
    folder = image_tree(tmp_path / "set", {"test/real": 2, "train/real": 2})
    (folder / "labels.csv").write_text("path,pair\n0.jpg,7\n")
    scan(workspace, folder)
    (folder / "test/real/0.jpg").unlink()
    (folder / "labels.csv").write_text("path,pair\n2.jpg,7\n")
    scan(workspace)
    assert query(workspace, "SELECT split, left_out FROM v_images WHERE path LIKE '%/2.jpg'") == [
        (None, "grouped with an image in test")
    ]


def test_export_sets_a_deleted_file_aside_and_refuses_a_changed_one(ingested, photo, query, tmp_path):
    (deleted,), (changed,) = query(ingested, "SELECT path FROM v_images LIMIT 2")
    os.remove(deleted)
    done = export_images(ingested, tmp_path / "first")
    assert (done.images, done.set_aside) == (79, [deleted])
    assert len(list((tmp_path / "first").rglob("*.png"))) == 79
    photo(999).save(changed)
    with pytest.raises(FauxlensError, match=f"{changed}: changed since"):
        export_images(ingested, tmp_path / "second")
    assert not (tmp_path / "second").exists()


def test_random_changes_break_no_invariant():
    taken = changing_folders.run(examples=4, steps=30)
    assert taken["retrain"] and taken["ingest and split"] and taken["decide"]
