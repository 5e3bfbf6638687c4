import json
import shutil
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from core.audits.evaluation.measure import evaluate, stored_evaluation
from core.curation.duplicates.dedupe import dedupe
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.database import writing
from core.manifest.decisions import decide, undo
from core.models.training import train
from core.reporting import calibration, evaluation
from core.reporting.verdict import verdict

ROWS = "SELECT label = 'fake', probability FROM v_predictions WHERE "


def by_split(workspace, model=None):
    return {result.split: result for result in evaluate(workspace, model).splits}


def change(workspace, sql):
    with writing(workspace) as connection:
        connection.exec_driver_sql(sql)


def test_every_split_agrees_with_scikit_learn(held_out, external, query):
    external(held_out)
    results = by_split(held_out, "external")
    assert {name: result.role for name, result in results.items()} == {
        "val": "validation",
        "test": "in distribution",
        "test_gamma": "held-out generator",
        "test_scans": "real-only set",
    }
    fake, scores = np.array(query(held_out, ROWS + "split = 'test'")).T
    assert results["test"].auc.value == pytest.approx(metrics.roc_auc_score(fake, scores))
    assert results["test"].confusion.f1.value == pytest.approx(metrics.f1_score(fake, scores >= 0.5))
    assert results["test"].baseline.count == len(fake)
    against_reals = query(held_out, ROWS + "split = 'test_gamma' OR split = 'test' AND label = 'real'")
    assert results["test_gamma"].auc.value == pytest.approx(metrics.roc_auc_score(*np.array(against_reals).T))
    assert results["test_gamma"].baseline.count == len(against_reals)
    assert "There are no fakes, so there is no AUC." in evaluation.split_sentence(results["test_scans"])
    json.dumps([asdict(result) for result in results.values()], allow_nan=False)


def test_every_count_opens_exactly_its_images(held_out, check_links):
    change(held_out, "UPDATE images SET category = CASE id % 3 WHEN 0 THEN 'cats' WHEN 1 THEN 'dogs' END")
    change(held_out, "UPDATE contents SET height = 40 + id % 2 * 24, jpeg_quality = 49 + id % 3 * 25")
    model = train(held_out, "forensic").model
    split(held_out, ["beta"])
    found = evaluate(held_out)
    blocks = [*evaluation.overview(found), *calibration.operating_point(found, found.operating_points[1])]
    for result in found.splits:
        for view in (evaluation.detail, evaluation.errors, calibration.diagram):
            blocks += view(model, result)
    assert check_links(held_out, blocks) > 200


def test_a_late_hold_out_is_not_unseen_and_what_was_trained_on_is_left_out(held_out, query):
    train(held_out, "forensic")
    [(fitted,)] = query(
        held_out, "SELECT count(*) FROM v_images WHERE generator = 'beta' AND split != 'test'"
    )
    split(held_out, ["beta"])
    results = by_split(held_out)
    assert (results["test_beta"].left_out, results["test_beta"].images) == (fitted, 30 - fitted)
    seen = {s.name: s.seen for r in results.values() for s in r.slices if s.facet in ("generator", "source")}
    assert seen == {"alpha": True, "beta": True, "gamma": False, "camera": True, "scans": False}


def test_nothing_is_called_unseen_where_the_record_cannot_say(held_out, external):
    external(held_out)
    change(held_out, "UPDATE images SET generator = NULL WHERE generator = 'beta'")
    for model in ("external", train(held_out, "forensic").model):
        assert by_split(held_out, model)["test_gamma"].slices[0].seen is None


@pytest.mark.parametrize("deleted", [False, True])
def test_a_copy_of_a_training_image_is_left_out(held_out, query, tmp_path, deleted):
    train(held_out, "forensic")
    [(path,)] = query(held_out, "SELECT min(path) FROM v_images WHERE split = 'train' AND label = 'fake'")
    Image.open(path).save(tmp_path / "images/fake/gamma/copy.jpg", quality=80)
    ingest(held_out)
    dedupe(held_out, hashes_only=True)
    if deleted:
        shutil.move(path, tmp_path / "gone.jpg")
        ingest(held_out)
    split(held_out)
    result = by_split(held_out)["test_gamma"]
    assert (result.images, result.left_out) == (12, 1)


def test_the_score_is_shown_before_and_after_review(held_out, external, query):
    external(held_out, gap=0.05)
    before = by_split(held_out, "external")["test"]
    wrong = query(
        held_out,
        "SELECT i.id, i.picture_id, predicted FROM v_predictions p JOIN images i ON i.id = image_id "
        "WHERE p.split = 'test' AND predicted != p.label",
    )
    actions = [
        decide(held_out, {image: content}, decision, "first", "false_positives", picked="score")
        for (image, content, _), decision in zip(wrong, (wrong[0][2], "exclude"), strict=False)
    ]
    assert not stored_evaluation(held_out, "external").current
    after = evaluate(held_out, "external")
    [then] = after.corrections
    assert (then.accuracy, then.auc) == (before.confusion.accuracy, before.auc)
    assert (then.reviewed, then.changed, then.helped) == (2, 2, 2)
    assert after.headline.confusion.accuracy.hits == before.confusion.accuracy.hits + 1
    assert "likely too high" in list(evaluation.overview(after))[-1].text
    assert "likely too high" in str(verdict(held_out, "external").checks)
    for action in actions:
        undo(held_out, action, "first")
    assert evaluate(held_out, "external").headline.confusion == before.confusion


def test_members_are_listed_and_one_at_chance_is_named(held_out, external):
    external(held_out, gap=0.6)
    change(held_out, "UPDATE predictions SET members = json_object('sharp', probability, 'blind', 0.4)")
    result = by_split(held_out, "external")["test"]
    assert [(m.name, m.auc.value, m.f1.value, m.chance) for m in result.members] == [
        ("sharp", 1, 1, False),
        ("blind", 0.5, 0, True),
    ]
    assert "no better than chance" in str(list(evaluation.detail("external", result)))


def test_a_workspace_of_reals_alone_gets_plain_statements(workspace, image_tree, external, cli, tmp_path):
    ingest(workspace, [image_tree(tmp_path / "images", {"real": 30}, size=(32, 32))])
    split(workspace)
    external(workspace)
    shown = cli("evaluate", "--model", "external").stdout
    assert "There are no fakes, so there is no AUC." in shown
    assert "Calibration cannot be measured" in shown
    assert "nan" not in shown.lower()
    assert "No image is large enough" in cli("audit", "lightness", "--model", "external").stdout
    assert json.loads(cli("report", "--model", "external", "--json").stdout)["tone"] != "good"


def test_with_nothing_new_no_heavy_library_loads_and_the_report_stays(ingested):
    train(ingested, "forensic")
    program = (
        "import sys, pathlib; from core.workspace import Workspace;"
        "from core.reporting.report import write_report;"
        "path = write_report(Workspace(pathlib.Path(sys.argv[1])));"
        "print(path.stat().st_mtime_ns, *sorted({'torch', 'sklearn', 'cv2', 'plotly'} & sys.modules.keys()))"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", program, ingested.root]).split() for _ in "12"
    )
    assert b"cv2" in first
    assert second == first[:1]
