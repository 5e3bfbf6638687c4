import pytest
from sklearn.metrics import roc_auc_score

from core.audits.compare import compare
from core.audits.evaluation.measure import evaluate
from core.curation.splits.assign import split
from core.errors import FauxlensError, UsageError
from core.models.external import import_predictions
from core.models.training import train
from core.reporting.compare import disagreements, overview, sentence
from core.reporting.evaluation import sentences


def test_two_detectors_are_compared_on_the_same_images(held_out, external, query, check_links):
    sharp, blunt = external(held_out, "sharp", gap=0.45), external(held_out, "blunt", seed=1, gap=0)
    files = dict(query(held_out, "SELECT path, label = 'fake' FROM v_images WHERE split LIKE 'test%'"))
    aucs = [
        roc_auc_score(list(files.values()), [scores[path] for path in files]) for scores in (sharp, blunt)
    ]
    found = compare(held_out, "sharp", "blunt")
    differing = sum((sharp[path] >= 0.5) != (blunt[path] >= 0.5) for path in files)
    assert found.auc.value == pytest.approx(aucs[0] - aucs[1])
    assert sentence(found).startswith("sharp is better")
    assert sentence(found).endswith(f"They disagree on {differing} images.")
    assert check_links(held_out, [*overview(found), *disagreements(found)]) >= 10
    assert "accuracy" in sentence(compare(held_out, "sharp", "blunt", "test_scans"))
    with pytest.raises(UsageError, match="Choose from: tests, val, test, test_gamma"):
        compare(held_out, "sharp", "blunt", "train")


def test_what_either_model_has_seen_is_left_out_for_both(held_out, external, check_links):
    external(held_out)
    model = train(held_out, "forensic").model
    split(held_out, ["beta"])
    clean = next(result.images for result in evaluate(held_out).splits if result.split == "test_beta")
    found = compare(held_out, "external", model, "test_beta")
    assert found.first.confusion.recall.count == clean < 30
    assert check_links(held_out, overview(found))


def test_a_table_is_read_as_people_save_it_and_gaps_are_counted(ingested, query, tmp_path):
    names = [
        path.rpartition("/")[2]
        for (path,) in query(ingested, "SELECT path FROM v_images WHERE split = 'test'")
    ]
    table = tmp_path / "scores.csv"
    table.write_text(
        f"Filename;Score\n{names[0]};0,25\n{names[1]};90%\n{names[2]};NA\nother.jpg;1\n", "utf-8-sig"
    )
    imported = import_predictions(ingested, table, "vendor", threshold=0.2)
    assert (imported.scored, imported.unmatched, imported.blank) == (2, 1, 1)
    assert sorted(query(ingested, "SELECT probability, predicted FROM v_predictions")) == [
        (0.25, "fake"),
        (0.9, "fake"),
    ]
    assert f"Left out: {len(names) - 2} without a score." in sentences(evaluate(ingested, "vendor"))[0]
    with pytest.raises(UsageError, match="already a model"):
        import_predictions(ingested, table, "vendor")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0.jpg,0.1\n1.jpg,3.2", "line 3: '3.2' is not a probability"),
        ("0.jpg,inf", "line 2: 'inf' is not a probability"),
        ("0.jpg,0.1\n0.jpg,0.9", "line 3: an earlier row"),
        ("nowhere.jpg,0.1", "No row of"),
    ],
)
def test_a_bad_table_imports_nothing(ingested, query, tmp_path, rows, message):
    (table := tmp_path / "scores.csv").write_text(f"path,probability\n{rows}\n")
    with pytest.raises(FauxlensError, match=message):
        import_predictions(ingested, table, "vendor")
    assert query(ingested, "SELECT * FROM v_models") == []
