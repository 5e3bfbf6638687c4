"""The store itself, and the promise that no result is served as current after an input changes."""

import random
import shutil
from dataclasses import dataclass

import pytest

from core.audits.compare import compare, stored_comparison
from core.audits.evaluation.measure import evaluate, stored_evaluation
from core.audits.generators import schemes
from core.audits.lightness.audit import audit_lightness, stored_lightness
from core.audits.update import quick_audits_due, update_results
from core.curation.duplicates.dedupe import dedupe
from core.curation.matching.match import match
from core.curation.matching.settings import MatchSettings
from core.curation.shortcuts.audit import audit_shortcuts
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest import inputs
from core.manifest.database import writing
from core.manifest.decisions import decide
from core.manifest.results import Stored, StoredResult
from core.models.external import import_predictions
from core.workspace import Workspace

ONE = "(SELECT id FROM images WHERE split = 'test' ORDER BY id LIMIT 1 OFFSET {n})"
PICTURE = f"(SELECT picture_id FROM images WHERE id = {ONE})"
CONTENT = f"(SELECT content_id FROM images WHERE id = {ONE})"
CHANGES = [
    *(
        f"UPDATE images SET {edit} WHERE id = {ONE}"
        for edit in (
            "label = iif(label = 'real', 'fake', 'real')",
            "label = NULL",
            "assigned = 'val'",
            "group_id = (SELECT max(group_id) FROM images WHERE split = 'test'), cluster_id = 1",
            "generator = 'other', source = 'other'",
            "category = 'cats'",
            "status = 'replaced'",
            "fold = 'a'",
        )
    ),
    f"UPDATE contents SET format = 'PNG', width = 20 WHERE id = {CONTENT}",
    f"UPDATE pictures SET blank = 1 WHERE id = {PICTURE}",
    f"UPDATE predictions SET probability = 1 - probability WHERE model_id = 1 AND picture_id = {PICTURE}",
    f"DELETE FROM predictions WHERE model_id = 2 AND picture_id = {PICTURE}",
    "UPDATE models SET threshold = 0.2 + {n} / 100.0 WHERE id = 1",
    f"INSERT OR IGNORE INTO model_images VALUES (1, {PICTURE}, 'train', 'real', NULL)",
    f"UPDATE lightness SET face_found = 0, lightness = NULL, band = NULL WHERE picture_id = {PICTURE}",
    "DELETE FROM selected WHERE picture_id = (SELECT min(picture_id) FROM selected)",
]


@dataclass(frozen=True)
class Note:
    text: str


def change(workspace, sql):
    with writing(workspace) as connection:
        connection.exec_driver_sql(sql)


@pytest.fixture
def scored(workspace, image_tree, query, tmp_path, monkeypatch):
    """Two tables of scores, a face in every picture and a selection. Pixels and trees play no part."""
    monkeypatch.setattr("core.curation.shortcuts.baseline._predict", lambda known, fake, asked: asked.sum(1))
    counts = {f"{name}/{label}": 8 for name in ("train", "val", "test") for label in ("real/a", "fake/b")}
    ingest(workspace, [image_tree(tmp_path / "images", counts, size=32)])
    dedupe(workspace, hashes_only=True)
    split(workspace)
    for seed, name in enumerate(("one", "two")):
        scores = random.Random(seed)
        rows = [f"{path},{scores.random()}" for (path,) in query(workspace, "SELECT path FROM v_images")]
        (table := tmp_path / f"{name}.csv").write_text("\n".join(["path,score", *rows]))
        import_predictions(workspace, table, name)
    change(
        workspace, "INSERT INTO lightness (picture_id, face_found, lightness) SELECT id, 1, id FROM pictures"
    )
    match(workspace, "even", MatchSettings())
    return workspace


def results(workspace):
    """Each audit's result. The generator audit is slow, so the images that it reads stand for it."""
    pool = StoredResult(workspace, Note, "pool", [inputs.LABELLED])
    return [
        evaluate(workspace, "one"),
        audit_lightness(workspace, "one"),
        compare(workspace, "one", "two"),
        audit_shortcuts(workspace),
        audit_shortcuts(workspace, "even"),
        pool.update(lambda: Note(str(schemes.pool(workspace, 99, repaired=False)))),
    ]


def test_after_any_change_what_is_served_equals_a_fresh_computation(scored, query):
    order, before = random.Random(0), results(scored)
    for sql in order.sample([*CHANGES, "a decision"], len(CHANGES) + 1):
        if sql in CHANGES:
            change(scored, sql.format(n=order.randrange(10)))
        else:
            shown = query(scored, f"SELECT id, picture_id, label FROM images WHERE id = {ONE.format(n=11)}")[
                0
            ]
            decide(scored, dict([shown[:2]]), shown[2], "first", "filter")
        served = results(scored)
        change(scored, "DELETE FROM audits")
        assert served == results(scored), sql
        assert served != before, f"this change tests nothing: {sql}"
        before = served


def test_steps_that_change_nothing_keep_results_current(scored, tmp_path, query):
    results(scored)
    versions = query(scored, "SELECT * FROM input_versions")
    next((tmp_path / "images").rglob("*.jpg")).touch()
    ingest(scored)
    dedupe(scored, hashes_only=True)
    split(scored)
    match(scored, "even", MatchSettings())
    results(scored)
    assert query(scored, "SELECT * FROM input_versions") == versions


def test_a_result_depends_on_its_own_inputs_only(scored):
    results(scored)
    change(scored, "UPDATE predictions SET probability = 0 WHERE model_id = 2")
    change(scored, "UPDATE lightness SET lightness = 1")
    assert stored_evaluation(scored, "one").current
    assert not stored_lightness(scored, "one").current
    assert not stored_comparison(scored, "one", "two", "tests").current
    assert update_results(scored, "one") == ["lightness"]
    assert quick_audits_due(scored, "one") == {}


def test_copies_of_a_picture_move_no_number(scored, query, tmp_path):
    before = results(scored)
    for (path,) in query(scored, "SELECT min(path) FROM v_images GROUP BY split, label"):
        for number in range(5):
            shutil.copy(path, f"{path}.{number}.jpg")
    ingest(scored)
    dedupe(scored, hashes_only=True)
    split(scored)
    assert query(scored, "SELECT count(split) FROM v_images") == [(48 + 30,)]
    assert results(scored) == before


def test_a_change_during_the_computation_leaves_the_result_out_of_date(ingested):
    result = StoredResult(ingested, Note, "note", [inputs.IMAGES])
    assert result.read() is None
    result.update(lambda: change(ingested, "UPDATE images SET category = 'cats'") or Note("early"))
    assert result.read() == Stored(Note("early"), current=False)
    assert result.update(lambda: Note("late")) == result.update(lambda: Note("later")) == Note("late")


def test_settings_are_inputs_and_the_workspaces_place_is_not(ingested, tmp_path):
    StoredResult(ingested, Note, "note", [], settings={"seed": 1}).update(lambda: Note("first"))
    moved = Workspace(shutil.copytree(ingested.root, tmp_path / "moved"))
    assert StoredResult(moved, Note, "note", [], settings={"seed": 1}).read().current
    assert not StoredResult(moved, Note, "note", [], settings={"seed": 2}).read().current
