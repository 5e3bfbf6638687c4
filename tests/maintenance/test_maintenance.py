import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from core.datasets.ingest import ingest
from core.errors import FauxlensError, UsageError
from core.features import cache
from core.maintenance.backups import backup, list_backups
from core.maintenance.check import check
from core.maintenance.forget import forget
from core.maintenance.prune import PruneSettings, prune
from core.maintenance.relink import relink
from core.maintenance.restore import restore
from core.manifest.database import writing
from core.manifest.decisions import decide, undo
from core.manifest.tables.base import Base
from core.models import promotion
from core.models.external import import_predictions
from core.pipeline.run import retrain
from core.workspace import Workspace


def faults(workspace):
    return {part.name: part.examples for part in check(workspace).parts if part.faults}


def test_a_backup_taken_during_a_write_restores_as_documented(trained, query, tmp_path):
    decide(trained, {1: 1}, "exclude", "first", "all", note="blurred")
    trained.save_settings("prune", {"backups": 3})
    with writing(trained) as connection:
        connection.exec_driver_sql("UPDATE decisions SET note = 'half written'")
        saved = backup(trained, tmp_path / "elsewhere")
    shutil.rmtree(trained.root)
    shutil.copytree(saved.path, trained.root)
    assert query(trained, "SELECT note FROM v_reviews") == [("blurred",)]
    assert query(trained, "PRAGMA journal_mode") == [("wal",)]
    assert trained.settings("prune", PruneSettings).backups == 3
    assert check(trained).ok and retrain(trained).champion


def test_backup_and_restore_count_the_same_models(trained, query, tmp_path):
    ((path,),) = query(trained, "SELECT min(path) FROM v_images")
    (table := tmp_path / "scores.csv").write_text(f"path,probability\n{path},0.5\n")
    import_predictions(trained, table, "no-folder")
    saved = backup(trained)
    assert restore(Workspace(tmp_path / "restored"), saved.path).models == saved.models == ["forensic-1"]


def test_check_names_each_kind_of_fault(trained, arrive, cli, query):
    folder = arrive(1, {"inbox": 3})
    ingest(trained)
    assert cli("check").returncode == 0
    gone, changed, _ = sorted(folder.rglob("*.jpg"))
    gone.unlink()
    changed.write_bytes(changed.read_bytes()[::-1])
    (trained.models_dir / "forensic-1" / "images.csv").unlink()
    with writing(trained) as connection:
        connection.exec_driver_sql("UPDATE images SET group_id = 1 WHERE split IN ('train', 'test')")
    found = faults(trained)
    assert found["files"] == [f"{gone}: missing", f"{changed}: changed since it was added"]
    assert "images.csv is missing" in found["models"][0] and found["groups"][0].startswith("group 1 is in")
    done = cli("check", "--json")
    assert done.returncode == 1 and not json.loads(done.stdout)["ok"]


def test_check_finds_orphaned_rows(trained):
    with closing(sqlite3.connect(trained.manifest_path)) as plain, plain:
        plain.execute("DELETE FROM contents WHERE id = 1")
    assert list(faults(trained)) == ["manifest"]


def test_relink_keeps_ids_and_splits_and_refuses_the_wrong_folder(ingested, image_tree, query, tmp_path):
    state = "SELECT image_id, sha256, label, split, status FROM v_images"
    before, old, new = query(ingested, state), tmp_path / "images", tmp_path / "moved % here"
    old.rename(new)
    with pytest.raises(FauxlensError, match="Nothing was changed"):
        relink(ingested, old, image_tree(tmp_path / "others", {"real/camera": 3}, seed=5))
    with pytest.raises(UsageError, match="No root"):
        relink(ingested, tmp_path / "imag", new)
    assert relink(ingested, old, new).roots == {str(old): str(new)}
    assert check(ingested).ok and ingest(ingested).added == 0
    assert query(ingested, state) == before


def test_retrain_expires_only_its_own_models_and_spares_the_way_back(trained, arrive, query):
    trained.save_settings("prune", {"models": 1, "backups": 2})
    backups = [backup(trained).path for _ in range(3)]
    (trained.backups_dir / "mine").mkdir()
    for seed in (1, 2, 3):
        arrive(seed)
        retrain(trained)
    kept = [("forensic-1", None), ("forensic-3", "forensic-1"), ("forensic-4", "forensic-3")]
    assert query(trained, "SELECT model, parent FROM v_models ORDER BY 1") == kept
    assert sorted(path.name for path in trained.models_dir.iterdir()) == [name for name, _ in kept]
    assert list_backups(trained) == backups[1:] and (trained.backups_dir / "mine").exists()
    assert prune(trained, any_model=True, dry_run=True).models == ["forensic-1"]
    assert prune(trained, any_model=True).models == ["forensic-1"]
    arrive(4)
    assert retrain(trained).champion == "forensic-5"
    assert promotion.rollback(trained).model == "forensic-4" and check(trained).ok


def test_prune_caps_the_cache_and_keeps_the_newest_features(trained):
    vectors = [(f"{number:064}", 0, np.zeros(2000, np.float16)) for number in range(500)]
    cache.write(trained.cache_dir, "trial", vectors)
    (trained.cache_dir / "other.bin").write_bytes(bytes(500_000))
    prune(trained, PruneSettings(cache_gb=0.001))
    assert sum(path.stat().st_size for path in trained.cache_dir.rglob("*")) <= 1e6
    assert [*dict(cache.read(trained.cache_dir, "trial", [vectors[0][0], vectors[-1][0]], 0))] == [
        vectors[-1][0]
    ]


def test_forget_leaves_no_trace_in_any_file_and_the_image_stays_out(trained, arrive, query):
    fields = "i.id, picture_id, sha256, phash, pixels"
    joins = "images i JOIN contents USING (picture_id) JOIN thumbnails USING (picture_id)"
    joins += " JOIN pictures p ON p.id = picture_id"
    image, content, sha256, phash, thumbnail = query(
        trained, f"SELECT {fields} FROM {joins} WHERE i.split = 'train'"
    )[0]
    (path,) = query(trained, "SELECT path FROM v_images WHERE image_id = ?", image)[0]
    earlier = backup(trained).path
    undo(trained, decide(trained, {image: content}, "real", "first", "all", note="a private remark"), "first")
    vector = np.random.default_rng(0).random(64).astype(np.float16)
    cache.write(trained.cache_dir, "trial", [(sha256, 0, vector)])
    (trained.cache_dir / "similarity.npy").write_bytes(vector.tobytes())

    assert (
        forget(trained, [path], dry_run=True).decisions == len(query(trained, "SELECT * FROM v_reviews")) == 2
    )
    with closing(sqlite3.connect(trained.manifest_path)) as analyst:  # an open reader keeps the log on disk
        analyst.execute("SELECT count(*) FROM images").fetchall()
        erased = forget(trained, [str(image)])
        files = [
            file for file in trained.data_dir.rglob("*") if file.is_file() and "backups" not in file.parts
        ]
        stored = b"".join(file.read_bytes() for file in files)
    assert (erased.files, erased.models, erased.backups) == ([path], ["forensic-1"], [earlier])
    assert not [
        t for t in (b"a private remark", phash.encode(), thumbnail[:200], vector.tobytes()) if t in stored
    ]
    assert Path(path).exists() and check(trained).ok

    shutil.copy(path, arrive(1, {"inbox": 1}) / "inbox" / "again.jpg")
    assert retrain(trained).challenger == "forensic-2"
    assert query(trained, "SELECT sha256 FROM v_images WHERE status = 'forgotten'") == [(None,), (None,)]
    assert sha256 not in (trained.models_dir / "forensic-2" / "images.csv").read_text()
    assert forget(trained, [sha256]).backups == [earlier]


def test_forget_reaches_every_table_that_names_an_image():
    """`forget` follows foreign keys, so a column without one would be missed."""
    loose = [
        f"{table.name}.{column.name}"
        for table in Base.metadata.tables.values()
        for column in table.columns
        if column.name in ("picture_id", "image_id", "sha256") and not column.foreign_keys
    ]
    assert sorted(loose) == ["contents.sha256", "forgotten.sha256", "subset_images.image_id"]


def test_one_unknown_image_forgets_nothing(trained, query):
    with pytest.raises(UsageError, match="Nothing was forgotten"):
        forget(trained, ["1", "no/such/file.jpg"])
    assert query(trained, "SELECT * FROM forgotten") == []


@pytest.mark.parametrize("command", [["check"], ["backup"], ["sql", "SELECT 1"]])
def test_a_manifest_that_is_no_database_gets_a_plain_error(cli, tmp_path, command):
    workspace = Workspace(tmp_path / "workspace")
    workspace.data_dir.mkdir(parents=True)
    workspace.manifest_path.write_bytes(b"not a database " * 100)
    done = cli(*command)
    assert done.returncode == 1 and "Restore a backup" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("command", ["check", "backup", "retrain"])
def test_a_manifest_of_no_bytes_is_refused_and_left_alone(workspace, cli, command):
    workspace.manifest_path.write_bytes(b"")
    done = cli(command)
    assert done.returncode == 1 and f"{workspace.manifest_path} is empty" in done.stderr
    assert workspace.manifest_path.read_bytes() == b"" and not list_backups(workspace)


def test_the_forget_command_erases_every_file_of_the_picture(ingested, cli, query, tmp_path):
    folder = tmp_path / "images/real/camera"
    Image.open(folder / "0.jpg").save(folder / "same.png")
    ingest(ingested)
    assert json.loads(cli("forget", folder / "0.jpg", "--json", check=True).stdout)["files"] == [
        str(folder / name) for name in ("0.jpg", "same.png")
    ]
    Image.open(folder / "0.jpg").save(folder / "again.bmp")
    ingest(ingested)
    assert query(ingested, "SELECT count(*), max(picture_id) FROM v_images WHERE status = 'forgotten'") == [
        (3, None)
    ]
    assert query(ingested, "SELECT count(*) FROM pictures") == [(79,)]


def test_the_relink_command(ingested, cli, tmp_path):
    (tmp_path / "images").rename(tmp_path / "moved")
    assert cli("ingest").returncode == 1
    assert "50 of 50 sampled files match" in cli("relink", tmp_path / "images", tmp_path / "moved").stdout
    assert json.loads(cli("ingest", "--json").stdout)["missing"] == 0


@pytest.mark.parametrize(
    ("damage", "part"),
    [
        ("UPDATE pictures SET split = 'test' WHERE split = 'train'", "splits"),
        ("UPDATE images SET label_state = 'declared', label = declared_label", "decisions"),
        ("UPDATE decisions SET content_id = 2", "decisions"),
    ],
)
def test_check_finds_a_broken_invariant(trained, damage, part):
    decide(trained, {1: 1}, "exclude", "first", "all")
    with writing(trained) as connection:
        connection.exec_driver_sql(damage)
    assert list(faults(trained)) == [part]


def test_check_finds_a_model_that_is_measured_on_its_training_images(trained):
    with writing(trained) as connection:
        connection.exec_driver_sql("UPDATE model_images SET role = 'train'")
        connection.exec_driver_sql("DROP VIEW v_predictions")
        connection.exec_driver_sql(
            "CREATE VIEW v_predictions AS SELECT 'forensic-1' model, id image_id, 1 measured FROM images"
        )
    assert list(faults(trained)) == ["evaluation sets"]
