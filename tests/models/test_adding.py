import shutil
import sys

import numpy as np
import pytest

from core.audits.compare import compare
from core.audits.evaluation.headlines import measured_models
from core.audits.evaluation.measure import evaluate, stored_evaluation
from core.audits.robustness.audit import audit_robustness
from core.datasets.ingest import ingest
from core.detectors.added import function as functions
from core.detectors.added.detector import BATCH, DetectorError, NotRunnableError
from core.detectors.added.source import locate
from core.errors import FauxlensError, UsageError
from core.models import bundles, promotion, registry
from core.models.adding import add_folder, add_function
from core.models.deletion import delete_model
from core.models.prediction import predict
from core.reporting.models import headline_cells

GRID = """
import numpy as np

def score(images):
    rows = [np.asarray(image, float) for image in images]
    return [1 / (1 + np.exp({offset} - (row[::4].mean() - row[2::4].mean()) / 3)) for row in rows]
"""
SCORES = "select probability from predictions join models on id = model_id and name = ? order by picture_id"


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sys.path", list(sys.path))


def cell(text, **variables):
    """The function that a notebook cell defines."""
    namespace = {"__name__": "__main__", **variables}
    exec(text, namespace)
    return namespace["score"]


def new_process():
    functions._functions.clear()


@pytest.fixture
def script(tmp_path):
    """A detector's file, which leaves `ran` beside it whenever it is imported."""
    path = tmp_path / "code" / "detector.py"
    path.parent.mkdir()
    (path.parent / "grid_part.py").write_text(GRID.format(offset=3))
    path.write_text(
        "import pathlib\nfrom grid_part import score\npathlib.Path(__file__).with_name('ran').touch()\n"
    )
    return path


def test_a_notebook_function_is_measured_like_any_model(trained):
    added = add_function(trained, "mine", cell(GRID.format(offset=3)))
    assert (added.outcome, added.this_process_only, added.is_champion) == ("added", True, False)
    assert evaluate(trained, "mine").headline.confusion.accuracy.value == 1
    assert evaluate(trained, "mine").headline.uncalibrated is None
    robustness = audit_robustness(trained, "mine", only=["blur"])
    assert robustness.outcomes[-1].recall.value < robustness.untouched.recall.value
    assert compare(trained, "mine", "forensic-1")
    version = registry.with_threshold(trained, "mine", "fpr:0.1")
    assert (version, registry.load(trained, version).card.policy) == ("mine-1", "fpr:0.1")


def test_stored_scores_serve_where_the_function_cannot_run(trained, arrive):
    add_function(trained, "mine", cell(GRID.format(offset=3)))
    before = evaluate(trained, "mine").headline
    new_process()
    arrive(1)
    ingest(trained)
    assert evaluate(trained, "mine").headline.images == before.images
    for step in (audit_robustness, registry.load, promotion.promote):
        with pytest.raises(NotRunnableError, match="mine cannot run here: its function score has no file"):
            step(trained, "mine")


def test_the_same_cell_keeps_its_scores_and_a_changed_one_loses_them(trained, query):
    add_function(trained, "mine", cell(GRID.format(offset=3)))
    evaluate(trained, "mine")
    first = query(trained, SCORES, "mine")
    new_process()
    assert add_function(trained, "mine", cell("\n\n" + GRID.format(offset=3))).outcome == "unchanged"
    assert stored_evaluation(trained, "mine").current
    assert (
        add_function(trained, "mine", cell(GRID.format(offset=3)), threshold=0.9).outcome == "new threshold"
    )
    assert query(trained, SCORES, "mine") == first
    assert not stored_evaluation(trained, "mine").current
    assert add_function(trained, "mine", cell(GRID.format(offset=3.00001))).outcome == "replaced"
    assert (query(trained, SCORES, "mine"), stored_evaluation(trained, "mine")) == ([], None)


def test_changed_weights_are_found_by_their_scores(trained, query, arrive):
    weights = {48: 0.2, 256: 0.5}
    score = cell("score = lambda images: [weights[image.width] for image in images]", weights=weights)
    add_function(trained, "mine", score)
    predict(trained, "mine")
    weights[48] = 0.3  # only the workspace's own images show this
    arrive(1)
    ingest(trained)
    assert predict(trained, "mine") == 0
    assert set(query(trained, SCORES, "mine")) == {(0.2,)}
    assert add_function(trained, "mine", score).outcome == "replaced"
    weights[256] = 0.6
    with pytest.raises(NotRunnableError, match="other scores than before"):
        predict(trained, "mine")
    assert query(trained, SCORES, "mine") == []


def test_probabilities_are_stored_exactly_and_the_function_sees_pixels_only(trained, query):
    seen = []

    def score(images):
        seen.extend((image.mode, image.format, image.info) for image in images)
        return np.full((len(images), 1), 0.7)

    add_function(trained, "mine", score, threshold=0.7)
    assert evaluate(trained, "mine").headline.confusion.recall.value == 1
    assert set(query(trained, SCORES, "mine")) == {(0.7,)}
    assert all(facts == ("RGB", None, {}) for facts in seen)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("[2.5] * len(images)", "2.5, which is not a probability from 0 to 1; pass logits"),
        ("[float('nan')] * len(images)", "nan, which is not a probability"),
        ("[0.5]", "length 1 for 3 images"),
        ("[[0.5, 0.5]] * len(images)", "length 3 × 2 for 3 images"),
        ("['0.5'] * len(images)", "not a list of numbers"),
        ("None", "None, not a list of numbers"),
        ("1 / 0", "stopped with ZeroDivisionError"),
        ("__import__('sys').exit(0)", "stopped with SystemExit"),
    ],
)
def test_a_wrong_function_is_refused_and_the_old_one_stays(workspace, returned, message):
    add_function(workspace, "mine", lambda images: [0.25] * len(images))
    with pytest.raises(DetectorError, match=message):
        add_function(workspace, "mine", cell(f"score = lambda images: {returned}"))
    assert registry.card(workspace, "mine").detector["trial"] == [0.25] * 3


def test_a_crash_names_the_file_and_keeps_finished_scores(trained, query):
    seen = {}

    def score(images):
        numbers = [seen.setdefault(image.tobytes(), len(seen)) for image in images]
        return [0.5 if number != 3 * BATCH else 1 / 0 for number in numbers]

    add_function(trained, "mine", score)
    with pytest.raises(
        DetectorError, match=r"ZeroDivisionError.*test_adding.py, line \d+.* fails on .*\.jpg"
    ):
        predict(trained, "mine")
    assert len(query(trained, SCORES, "mine")) == 2 * BATCH


def test_a_file_runs_for_the_user_who_added_it_and_for_nobody_else(trained, script, tmp_path, monkeypatch):
    add_function(trained, "mine", f"{script}:score")
    new_process()
    assert predict(trained, "mine") == 180
    promotion.promote(trained, "mine")
    (marker := script.with_name("ran")).unlink()
    new_process()
    monkeypatch.setenv("HOME", str(tmp_path / "another user"))
    add_folder(trained, "copy", trained.models_dir / "mine")
    for name in (None, "copy", str(trained.models_dir / "mine")):
        with pytest.raises(NotRunnableError, match="that you have not added on this machine"):
            registry.verify(trained, name)
    assert not marker.exists()


def test_changed_code_does_not_run_until_it_is_added_again(trained, script, query):
    add_function(trained, "mine", f"{script}:score")
    predict(trained, "mine")
    first = np.array(query(trained, SCORES, "mine"))
    moved = shutil.move(script.parent, script.parent.with_name("moved")) / script.name
    assert add_function(trained, "mine", f"{moved}:score").outcome == "unchanged"
    moved.with_name("grid_part.py").write_text(GRID.format(offset=3.5))
    moved.with_name("ran").unlink()
    new_process()
    with pytest.raises(NotRunnableError, match="or a file that it imports, has changed"):
        registry.load(trained, "mine")
    assert not moved.with_name("ran").exists()
    assert add_function(trained, "mine", f"{moved}:score").outcome == "replaced"
    predict(trained, "mine")
    assert (np.array(query(trained, SCORES, "mine")) < first).all()


def test_consent_covers_only_the_code_that_was_added(workspace, script, tmp_path):
    add_function(workspace, "mine", f"{script}:score")
    script.write_text(script.read_text() + "# edited\n")
    script.with_name("ran").unlink()
    card = registry.card(workspace, "mine")
    edited = card.detector | {"sha256": locate(f"{script}:score").digest()}
    bundles.write(tmp_path / "edited", card.model_copy(update={"detector": edited}), {}, [])
    new_process()
    with pytest.raises(NotRunnableError, match="has changed"):
        bundles.read(tmp_path / "edited")
    assert not script.with_name("ran").exists()


def test_an_imported_function_runs_later_without_its_path(workspace, script, monkeypatch):
    with monkeypatch.context() as patch:
        patch.syspath_prepend(script.parent)
        patch.delitem(sys.modules, "grid_part", raising=False)
        assert not add_function(workspace, "mine", __import__("grid_part").score).this_process_only
    new_process()
    assert registry.verify(workspace, "mine").detector["origin"] == "grid_part:score"


def test_the_command_works_from_cron_with_only_a_home_folder(trained, script, cli, photo, tmp_path):
    script.write_text(script.read_text() + "print('loading')\n")
    assert "Added mine." in cli("models", "add", "mine", "--python", f"{script}:score").stdout
    photo(1, fake=True).save(image := tmp_path / "image.png")
    done = cli("score", image, "--model", "mine", "--csv", env={"HOME": str(tmp_path / "home")})
    header, row = (line.split(",") for line in done.stdout.splitlines())
    assert header == ["path", "probability", "predicted", "unsure", "reason", "model"]
    assert float(row[1]) == cell(GRID.format(offset=3))([photo(1, fake=True)])[0]


@pytest.mark.parametrize("name", ["forensic-1", "Forensic-1", "champion", "starter", "../up", "", "a b"])
def test_a_name_that_is_taken_or_unsafe_is_refused(trained, name):
    with pytest.raises(UsageError):
        add_function(trained, name, lambda images: [0.5] * len(images))
    assert [path.name for path in trained.models_dir.iterdir()] == ["forensic-1"]


def test_a_folder_keeps_its_scores_and_its_record_of_images(trained, query):
    add_folder(trained, "copy", trained.models_dir / "forensic-1")
    copy, original = (evaluate(trained, name) for name in ("copy", "forensic-1"))
    assert query(trained, SCORES, "copy") == query(trained, SCORES, "forensic-1")
    assert copy.splits == original.splits
    assert add_folder(trained, "copy", trained.models_dir / "forensic-1").outcome == "unchanged"


def test_deleting_takes_a_model_s_own_rows_and_never_the_champion(trained, query):
    add_function(trained, "mine", cell(GRID.format(offset=3)))
    audit_robustness(trained, "mine", only=["blur"])
    delete_model(trained, "mine")
    with pytest.raises(FauxlensError, match="forensic-1 is the champion"):
        delete_model(trained, "forensic-1")
    assert [path.name for path in trained.models_dir.iterdir()] == ["forensic-1"]
    assert query(trained, "select count(*) from predictions") == [(180,)]
    assert query(trained, "select count(*) from experiment_scores") == [(0,)]


def test_calibrating_needs_only_stored_scores_and_matches_scoring_again(trained, query):
    score = cell(GRID.format(offset=-2))  # it ranks well, and calls everything fake
    add_function(trained, "mine", score)
    assert evaluate(trained, "mine").headline.confusion.false_positive_rate.value == 1
    new_process()
    version = registry.with_threshold(trained, "mine", "balanced", calibrated=True)
    assert evaluate(trained, version).headline.confusion.accuracy.value == 1
    add_function(trained, "mine", score)
    add_folder(trained, "again", trained.models_dir / version)
    predict(trained, "again")
    assert query(trained, SCORES, "again") == query(trained, SCORES, version)


def test_inverted_scores_are_not_calibrated(trained):
    score = cell(GRID.format(offset=3))
    add_function(trained, "mine", lambda images: 1 - np.array(score(images)))
    predict(trained, "mine")
    with pytest.raises(FauxlensError, match="probability of fake, not of real"):
        registry.with_threshold(trained, "mine", "balanced", calibrated=True)


def test_the_list_has_stored_figures_and_marks_those_out_of_date(trained, arrive):
    def cells():
        return {entry.model: headline_cells(entry.headline) for entry in measured_models(trained)}["mine"]

    add_function(trained, "mine", lambda images: [0.9] * len(images))
    assert cells()[-1] == "not evaluated"
    evaluate(trained, "mine")
    assert [text.split()[0] for text in cells()] == ["0.500", "100.0%", "100.0%", "10"]
    assert "out of date" not in cells()[-1]
    arrive(1)
    ingest(trained)
    assert cells()[-1] == "10 of test, out of date"


def test_robustness_uses_the_function_that_was_added_last(trained):
    for value, recall in ((0.9, 1), (0.1, 0)):
        add_function(trained, "mine", cell(f"score = lambda images: [{value}] * len(images)"))
        assert audit_robustness(trained, "mine", only=["blur"]).outcomes[0].recall.value == recall
