"""Workspaces as released versions stored them. `make_workspace.py` says how each was made."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.maintenance.check import check
from core.maintenance.relink import relink
from core.models import registry
from core.models.scoring import score_paths
from core.pipeline.run import retrain
from core.reporting.findings import findings
from core.workspace import Workspace

STATE = (
    "SELECT image_id, added_at, status, label, label_state, split FROM v_images WHERE path NOT LIKE '%.png'"
)


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def shown(request, tmp_path):
    """What the release showed of the workspace, which is unpacked in `tmp_path`."""
    shutil.unpack_archive(request.param, tmp_path)
    return json.loads((tmp_path / "shown.json").read_text())


@pytest.fixture
def released(shown, tmp_path, monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    workspace = Workspace(tmp_path / "workspace")
    relink(workspace, shown["folder"], tmp_path)
    return workspace


def test_every_view_keeps_its_contents(shown, tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    assert check(workspace, files=False).ok and findings(workspace)
    with closing(sqlite3.connect(workspace.manifest_path)) as manifest:
        for view, rows in shown["views"].items():
            found = manifest.execute(f"SELECT {', '.join(rows[0])} FROM {view}").fetchall()
            assert sorted(found, key=repr) == sorted((tuple(row.values()) for row in rows), key=repr), view


def test_every_model_verifies_and_gives_the_same_scores(shown, released, tmp_path):
    for name, rows in shown["scores"].items():
        registry.verify(released, name)
        paths = [row["path"].replace(shown["folder"], str(tmp_path)) for row in rows]
        scores = [scored.probability for scored in score_paths(registry.load(released, name), paths)]
        # The margin allows for another processor's arithmetic in a backbone.
        assert scores == pytest.approx(
            [row["probability"] for row in rows], abs=0.02 if "auto" in name else 1e-4
        )


def test_the_first_scan_joins_files_of_one_picture_and_moves_nothing(released, query):
    split(released)
    before = query(released, STATE)
    assert retrain(released).outcome != "failed"
    assert query(released, STATE) == before and check(released).ok
    twins = "SELECT DISTINCT picture_id, label FROM v_images WHERE path LIKE '%/12.jpg' OR path LIKE '%.png'"
    assert [label for _, label in query(released, twins)] == ["fake"]


def test_files_that_were_tagged_before_the_first_scan_keep_their_pictures(released, query, photo, tmp_path):
    before = query(released, STATE)
    for path in (tmp_path / "images").rglob("[0-9]*.jpg"):
        if path.name != "26.jpg":  # forgotten, and so known by its bytes alone
            path.write_bytes(path.read_bytes() + b"tag")
    photo(1, Image.open(overwritten := tmp_path / "images/real/camera/20.jpg").size).save(overwritten)
    ingest(released)
    changed = set(query(released, STATE)) - set(before)
    assert sorted(row[2:5] for row in changed) == [
        ("ok", "real", "declared"),
        ("replaced", "fake", "decided"),
    ]
