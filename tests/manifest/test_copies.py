import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.maintenance.backups import backup
from core.maintenance.check import check
from core.maintenance.forget import forget
from core.maintenance.prune import prune
from core.manifest.decisions import decide
from core.workspace import Workspace

STATE = "SELECT image_id, status, label, split FROM v_images ORDER BY 1"


@pytest.fixture
def inbox(workspace, image_tree, tmp_path):
    folder = image_tree(tmp_path / "inbox", {"": 3})
    told = ingest(workspace, [folder], RootOptions(rotating=True)).sentences
    assert any(f"copied to {workspace.copies_dir}" in sentence for sentence in told)
    return folder


def review_and_empty(workspace, inbox):
    decide(workspace, {1: 1, 2: 2}, "fake", "first", "flagged", picked="score")
    for path in inbox.iterdir():
        path.unlink()
    result = ingest(workspace)
    split(workspace)
    return result


def test_reviewed_uploads_stay_usable_after_they_are_deleted(workspace, inbox, query):
    original = (inbox / "0.jpg").read_bytes()
    assert review_and_empty(workspace, inbox).missing == 1
    expected = [(1, "ok", "fake", "train"), (2, "ok", "fake", "train"), (3, "missing", None, None)]
    assert query(workspace, STATE) == expected and check(workspace).ok
    [(path,)] = query(workspace, "SELECT path FROM v_images WHERE image_id = 1")
    assert Path(path).name == "0.jpg" and Path(path).read_bytes() == original

    (inbox / "back.jpg").write_bytes(original)
    assert ingest(workspace).moved == 1
    assert query(workspace, "SELECT path FROM v_images WHERE image_id = 1") == [(str(inbox / "back.jpg"),)]
    (inbox / "back.jpg").unlink()
    ingest(workspace)
    assert query(workspace, STATE) == expected


def test_a_reviewed_upload_outlives_another_with_its_name(workspace, inbox, photo, query):
    decide(workspace, {1: 1}, "real", "first", "flagged")
    photo(99).save(inbox / "0.jpg")
    ingest(workspace)
    assert query(
        workspace,
        "SELECT image_id, label FROM v_images WHERE path LIKE '%/0.jpg' AND status = 'ok' ORDER BY 1",
    ) == [
        (1, "real"),
        (4, None),
    ]


def test_images_of_other_roots_are_not_copied_until_their_root_rotates(ingested, tmp_path):
    decide(ingested, {1: 1}, "real", "first", "filter")
    assert not ingested.copies_dir.exists()
    ingest(ingested, [tmp_path / "images"], RootOptions(rotating=True))
    assert len(list(ingested.copies_dir.glob("*/*"))) == 1


def test_retention_can_turn_the_copies_off(workspace, inbox):
    workspace.save_settings("retention", {"reviewed_days": 0})
    assert review_and_empty(workspace, inbox).missing == 3
    assert not workspace.copies_dir.exists()


def test_prune_deletes_the_copies_that_are_older_than_the_retention(workspace, inbox, query):
    review_and_empty(workspace, inbox)
    with closing(sqlite3.connect(workspace.manifest_path)) as manifest, manifest:
        manifest.execute("UPDATE decisions SET created_at = '2020-01-01T00:00:00Z' WHERE image_id = 1")
    assert prune(workspace).copies == 0
    workspace.save_settings("retention", {"reviewed_days": 30})
    assert (prune(workspace, dry_run=True).copies, prune(workspace).copies) == (1, 1)
    assert [row[1:3] for row in query(workspace, STATE)[:2]] == [("missing", "fake"), ("ok", "fake")]
    assert [path.name for path in workspace.copies_dir.glob("*/*")] == ["1.jpg"] and check(workspace).ok


def test_a_backup_restored_elsewhere_has_its_copies(workspace, inbox, query, tmp_path):
    review_and_empty(workspace, inbox)
    restored = Workspace(shutil.copytree(backup(workspace).path, tmp_path / "restored"))
    shutil.rmtree(workspace.root)
    assert check(restored).ok
    paths = query(restored, "SELECT path FROM v_images WHERE status = 'ok'")
    assert [Path(path).is_relative_to(restored.root) for (path,) in paths] == [True, True]


def test_forget_erases_the_copy(workspace, inbox, query):
    review_and_empty(workspace, inbox)
    assert forget(workspace, ["1"]).decisions == 1
    assert [path.name for path in workspace.copies_dir.glob("*/*")] == ["1.jpg"]
    assert [row[0] for row in query(workspace, STATE)] == [2, 3] and check(workspace).ok
