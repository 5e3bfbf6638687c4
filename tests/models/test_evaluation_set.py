"""The one rule for which pictures measure a model, as the audits, the filters and plain SQL see it."""

import sqlite3
from contextlib import closing

import pytest

from core.audits.evaluation.measure import evaluate
from core.curation.matching.match import match
from core.curation.matching.settings import MatchSettings
from core.manifest.database import writing
from core.manifest.filters import ImageFilter, list_images
from core.models import history, registry
from core.models.evaluation_set import load_scored, split_counts
from core.models.prediction import predict
from core.models.training import train

MODEL = "forensic-1"


def measured(workspace, model=MODEL):
    """The measured image ids, once the arrays, the filter, the counts and a plain client agree on them."""
    with closing(sqlite3.connect(f"{workspace.manifest_path.as_uri()}?mode=ro", uri=True)) as client:
        sql = "SELECT image_id FROM v_predictions WHERE model = ? AND measured ORDER BY 1"
        ids = [image for (image,) in client.execute(sql, [model])]
    assert load_scored(workspace, model).image_id.tolist() == ids
    assert [row.image_id for row in list_images(workspace, ImageFilter(model=model, measured=1), 999)] == ids
    assert sum(counts.measured for counts in split_counts(workspace, model).values()) == len(ids)
    return set(ids)


def change(workspace, *statements):
    with writing(workspace) as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_three_hundred_copies_of_a_test_image_move_no_rate(trained, add_copies, query):
    before, ids = evaluate(trained).headline, measured(trained)
    add_copies("split = 'test' AND label = 'real'", 300)
    after = evaluate(trained).headline
    assert query(trained, "SELECT count(*) FROM v_images WHERE split = 'test'") == [(310,)]
    assert (after.confusion, after.auc, after.images) == (before.confusion, before.auc, 10)
    assert measured(trained) == ids and len(ids) == 120


GONE = "UPDATE images SET status = 'missing' WHERE id = {used}"
LINKS = {
    "group": ["UPDATE images SET group_id = 999, assigned = '{split}' WHERE id IN ({used}, {other})"],
    "group of a file that has gone": [GONE, "UPDATE images SET group_id = 999 WHERE id IN ({used}, {other})"],
    "cluster that is not yet a group": ["UPDATE images SET cluster_id = 999 WHERE id IN ({used}, {other})"],
    "edge to a picture that has gone": [
        GONE,
        "INSERT INTO edges (first_id, second_id, method, evidence) SELECT min(picture_id), max(picture_id),"
        " 'hash', json_object() FROM images WHERE id IN ({used}, {other})",
    ],
}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("role", "split", "counts"),
    [("train", "val", False), ("train", "test", False), ("val", "test", False), ("val", "val", True)],
)
def test_an_image_linked_to_one_that_the_model_used(trained, query, link, role, split, counts):
    before = measured(trained)
    ((used,),) = query(trained, "SELECT min(id) FROM images WHERE split = ?", role)
    ((other,),) = query(trained, "SELECT max(id) FROM images WHERE split = ?", split)
    change(trained, *(sql.format(used=used, other=other, split=split) for sql in LINKS[link]))
    assert measured(trained) - {used} == before - {used} - (set() if counts else {other})
    left_out = list_images(trained, ImageFilter(model=MODEL, measured=0), 9)
    assert (other in [row.image_id for row in left_out]) != counts
    assert sum(n.left_out for n in split_counts(trained, MODEL).values()) == len(left_out)


def test_images_that_set_an_imported_models_threshold_never_count_as_its_test_images(
    trained, imported, query
):
    adopted = registry.with_threshold(trained, imported, "f1")
    val = {image for (image,) in query(trained, "SELECT id FROM images WHERE split = 'val'")}
    assert val <= measured(trained, adopted)
    change(trained, "UPDATE images SET assigned = 'test' WHERE assigned = 'val'")
    assert measured(trained, imported) - measured(trained, adopted) == val
    assert evaluate(trained, adopted).headline.left_out == 110


def test_a_model_trained_on_a_selection_is_measured_on_the_same_images_as_any_other(trained):
    match(trained, "even", MatchSettings())
    change(trained, "DELETE FROM selected WHERE picture_id % 3 = 0")
    name = train(trained, "forensic", selection="even").model
    predict(trained, name)
    assert registry.card(trained, name).images["val"] < 110
    assert measured(trained, name) == measured(trained)


def test_reading_writes_nothing(trained):
    change(trained, "UPDATE images SET assigned = 'test' WHERE id % 7 = 0")
    with closing(sqlite3.connect(trained.manifest_path)) as client:
        version = client.execute("PRAGMA data_version").fetchone()
        assert registry.resolve(trained, "starter") == history.details(trained, "starter").entry.model
        assert measured(trained) and not measured(trained, "starter")
        assert client.execute("PRAGMA data_version").fetchone() == version


def test_the_view_never_reads_every_record_for_each_edge_or_cluster(workspace, query):
    plan = [row[-1] for row in query(workspace, "EXPLAIN QUERY PLAN SELECT measured FROM v_predictions")]
    assert sum(step.startswith("SCAN used") for step in plan) <= 1
