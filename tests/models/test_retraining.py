"""The challenger run while folders change."""

import shutil

import pytest
from PIL import Image

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.maintenance.forget import forget
from core.manifest.database import create, writing
from core.manifest.runs import recent_runs, recorded
from core.models import bundles, history, loading, promotion, registry
from core.models.prediction import predict
from core.models.training import train
from core.pipeline.challenger import run_challenger
from core.workspace import Workspace

SMALL = {"size": 56, "clip": "none"}  # the default recipe's backbone, on sixteen patches


def challenger_run(workspace, scan=True):
    """The part of `retrain` that decides who is champion."""
    with recorded(workspace, "retrain") as journal:
        if scan:
            ingest(workspace)
            split(workspace)
        journal.conclude(outcome := run_challenger(journal))
    return outcome


@pytest.fixture
def small(workspace, image_tree, tmp_path):
    """A workspace with a champion and its own files, which a test may change."""
    counts = {f"{name}/{label}": 8 for name in ("train", "val", "test") for label in ("real", "fake")}
    ingest(workspace, [image_tree(tmp_path / "images", counts, size=48)])
    split(workspace)
    train(workspace, "forensic")
    return workspace


def tag(path):
    data = path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xfe\x00\x05tag" + data[2:])


def convert(path):
    with Image.open(path) as image:
        image.save(path.with_suffix(".png"))
    path.unlink()


@pytest.mark.parametrize("after_a_run", [True, False])
@pytest.mark.parametrize("save_again", [tag, convert])
def test_saving_every_file_again_changes_nothing(small, tmp_path, query, save_again, after_a_run):
    if after_a_run:
        challenger_run(small)
    for path in list((tmp_path / "images").rglob("*.jpg")):
        save_again(path)
    assert challenger_run(small).outcome == "unchanged"
    assert query(small, "SELECT count(*) FROM contents") == [(96,)]
    assert query(small, "SELECT model FROM v_models") == [("forensic-1",)]


def test_a_champion_whose_fingerprint_is_from_another_release_gets_no_challenger(small):
    with writing(small) as connection:
        connection.exec_driver_sql("UPDATE models SET fingerprint = 'older'")
    assert challenger_run(small).outcome == "unchanged"


def test_a_record_finds_its_pictures_in_another_workspace_in_another_encoding(
    small, tmp_path, monkeypatch, query
):
    for path in list((tmp_path / "images").rglob("*.jpg")):
        convert(path)
    ingest(other := Workspace(tmp_path / "other"), [tmp_path / "images"])
    folder = shutil.copytree(small.models_dir / "forensic-1", tmp_path / "starter")
    monkeypatch.setattr(loading, "STARTER_FOLDER", folder)
    predict(other)
    assert dict(query(other, "SELECT role, count(*) FROM model_images GROUP BY 1")) == {
        "train": 16,
        "val": 16,
    }


def test_a_forgotten_training_picture_makes_a_challenger_without_it(small, query):
    path, sha256 = query(small, "SELECT path, sha256 FROM v_images WHERE split = 'train'")[0]
    forget(small, [path])
    record = list(bundles.read_images(registry.folder(small, challenger_run(small).challenger)))
    assert len(record) == 31 and sha256 not in [image.sha256 for image in record]


def test_files_deleted_during_a_run_are_set_aside_by_name(trained, arrive, capsys):
    folder = arrive(1)
    ingest(trained)
    split(trained)
    deleted = [min((folder / name).iterdir()) for name in ("train/fake", "val/real")]
    for path in deleted:
        path.unlink()
    assert challenger_run(trained, scan=False).outcome == "promoted"
    assert registry.card(trained, None).images == {"train": 67, "val": 110}
    assert all(str(path) in recent_runs(trained, 1)[0].log for path in deleted)
    capsys.readouterr()
    assert predict(trained) == 0
    assert f"Set aside {deleted[0]}: " in capsys.readouterr().err
    assert challenger_run(trained).outcome == "unchanged"


def test_a_folder_that_vanishes_during_training_stops_it(small, tmp_path):
    shutil.rmtree(tmp_path / "images/train/fake")
    with pytest.raises(FauxlensError, match=r"train/fake/\d+\.jpg cannot be used"):
        train(small, "forensic", seed=1)


def test_a_damaged_model_is_not_reused(small):
    (small.models_dir / "forensic-1" / bundles.WEIGHTS).write_bytes(b"")
    with pytest.raises(FauxlensError, match=r"forensic-1.*weights.safetensors has a wrong checksum"):
        train(small, "forensic")


@pytest.mark.parametrize(("adopt", "policy"), [(None, "balanced"), ("fpr:0.2", "fpr:0.2")])
def test_a_challenger_does_not_inherit_an_imported_models_fixed_threshold(trained, imported, adopt, policy):
    promotion.promote(trained, registry.with_threshold(trained, imported, adopt) if adopt else imported)
    with recorded(trained, "run") as journal:
        name = run_challenger(journal, "forensic").challenger
    assert registry.card(trained, name).policy == policy


def test_an_inherited_budget_that_no_longer_holds_keeps_the_champion_and_says_why(trained):
    with writing(trained) as connection:
        connection.exec_driver_sql("UPDATE images SET assigned = NULL WHERE assigned = 'val' AND id % 3")
    with pytest.raises(FauxlensError, match=r"forensic-1 stays champion.*takes 29 real"):
        challenger_run(trained, scan=False)


@pytest.mark.parametrize(("accepted", "outcome"), [(0, "kept"), (1, "promoted")])
def test_validation_images_that_have_gone_without_cached_features_keep_the_champion(
    trained, arrive, accepted, outcome
):
    arrive(1, {"train/real": 1, "val/real": 30, "val/fake": 30, "test/real": 1})
    ingest(trained)
    split(trained)
    with writing(trained) as connection:
        connection.exec_driver_sql(
            "UPDATE images SET status = 'missing', rel_path = 'gone/' || id, loss_accepted = ?"
            " WHERE root_id = 1 AND assigned = 'val' AND id % 2",
            (accepted,),
        )
    result = challenger_run(trained, scan=False)
    assert result.outcome == outcome
    assert ("55 of the champion's 110 validation images have gone" in result.reason) != accepted


def test_the_default_recipe_is_promoted_on_new_data_and_refused_when_it_has_lost_a_generator(
    tmp_path, image_tree, photo
):
    """The generator `tinted` leaves the folders, so only its cached features can show what is lost."""
    sizes = {"train": 20, "val": 50, "test": 1}
    counts = {f"{name}/{kind}": n for name, n in sizes.items() for kind in ("real/camera", "fake/grid")}
    folder = image_tree(tmp_path / "images", counts, size=96)
    for seed in range(40):
        (target := folder / ("train", "val")[seed % 2] / "fake/tinted").mkdir(exist_ok=True)
        photo(9000 + seed, 96).convert("L").save(target / f"{seed}.jpg", quality=90)
    ingest(workspace := create(Workspace(tmp_path / "workspace")), [folder])
    split(workspace)
    train(workspace, settings=SMALL)

    image_tree(folder, {"train/real/camera": 3, "train/fake/grid": 3}, size=96, seed=1)
    result = challenger_run(workspace)
    assert (result.outcome, registry.card(workspace, None).settings) == ("promoted", SMALL)

    for target in list(folder.rglob("tinted")):
        shutil.rmtree(target)
    result = challenger_run(workspace)
    assert (result.outcome, registry.champion(workspace)) == ("kept", "auto-2")
    checks = {check.name: check for check in history.judgements(workspace, "auto-3")[0].judgement.checks}
    lost = checks["miss rate on tinted (champion's validation images)"]
    assert (checks["AUC"].passed, lost.passed, lost.difference.count) == (True, False, 20)
