"""Pages only read, say when a result is out of date, and agree with the command, the report and SQL."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

from core.audits.evaluation.measure import stored_evaluation
from core.audits.generators.audit import GeneratorOptions, audit_generators
from core.audits.robustness.audit import audit_robustness
from core.cli.main import app
from core.curation.matching.match import match
from core.curation.matching.settings import MatchSettings
from core.datasets.ingest import ingest
from core.manifest.database import writing
from core.manifest.decisions import decide
from core.reporting.findings import findings
from core.reporting.report import report_html
from core.reporting.verdict import verdict

WORKBENCH = Path(__file__).parents[2] / "workbench"
TEST_FAKE = "SELECT id, picture_id FROM images WHERE split = 'test' AND label = 'fake' LIMIT 1"


@pytest.fixture
def command(trained, monkeypatch):
    """Runs a command in this process. A page's job button does the same, and waits for it."""
    monkeypatch.setenv("FAUXLENS_WORKSPACE", str(trained.root))

    def run(*args):
        return CliRunner().invoke(app, args, catch_exceptions=False).stdout

    monkeypatch.setattr("core.pipeline.jobs.start", lambda workspace, title, args: run(*args))
    return run


def visit(name):
    page = AppTest.from_file(WORKBENCH / "navigation.py", default_timeout=120)
    page.switch_page(f"app_pages/{name}.py").run()
    assert not page.exception, name
    assert not page.error, name
    return page


def is_dated(page):
    return any(warning.value.startswith("Out of date") for warning in page.warning)


def press(page, label):
    return next(button for button in page.button if button.label == label).click().run()


def dump(workspace):
    """All but the claims, with which a review queue keeps an image from a second reviewer."""
    with closing(sqlite3.connect(workspace.manifest_path)) as database:
        return [line for line in database.iterdump() if not line.startswith('INSERT INTO "claims"')]


def test_no_page_writes_and_each_marks_its_result_until_home_updates_it(trained, command, query):
    with writing(trained) as connection:
        connection.exec_driver_sql("UPDATE images SET generator = 'alpha' WHERE label = 'fake'")
    audit_robustness(trained, limit=2, only=["screenshot"])
    audit_generators(trained, GeneratorOptions("single", "forensic", limit=6))
    match(trained, "matched", MatchSettings())
    decide(trained, dict(query(trained, TEST_FAKE)), "real", "first", "filter")
    before = dump(trained)

    pages = {file.stem: visit(file.stem) for file in WORKBENCH.glob("app_pages/[a-z]*.py")}
    dated = {"overview", "evaluation", "calibration", "lightness", "robustness", "generators", "shortcuts"}
    assert {name for name, page in pages.items() if is_dated(page)} >= dated
    assert not any(check.current or check.tone == "good" for check in verdict(trained).checks)
    assert dump(trained) == before

    first_screen = report_html(trained, "forensic-1").partition("<nav>")[0]
    assert "Out of date: edited images" in first_screen.replace("new generators, ", "")
    assert not is_dated(press(visit("overview"), "Update the results"))
    assert all(finding.current for finding in findings(trained))
    assert query(trained, "SELECT count(*) FROM experiment_scores WHERE experiment LIKE 'edit:%'") == [(4,)]


@pytest.mark.parametrize(
    ("name", "button"),
    [("evaluation", "Evaluate again"), ("lightness", "Audit lightness again"), ("sql", "Run again")],
)
def test_new_images_put_a_page_out_of_date_and_its_button_updates_it(trained, command, arrive, name, button):
    page = visit(name)
    assert not is_dated(page)
    arrive(1)
    ingest(trained)
    assert is_dated(page.run())
    assert not is_dated(press(page, button))


def test_a_model_trained_on_a_selection_is_evaluated(trained, command, monkeypatch, query):
    monkeypatch.setattr("core.detectors.recipes.for_size", lambda *_: "forensic")
    match(trained, "matched", MatchSettings())
    page = press(visit("shortcuts"), "Train on this selection")
    assert [problem.value for problem in (*page.error, *page.exception)] == []
    [(_,), (name,)] = query(trained, "SELECT name FROM models ORDER BY id")
    assert stored_evaluation(trained, name).current


def test_command_page_report_and_sql_agree(trained, command, arrive, query):
    for image in list((arrive(1) / "test/real").iterdir()):
        image.with_name("copy.jpg").write_bytes(image.read_bytes())
    command("ingest")
    command("split")
    found = next(s for s in json.loads(command("evaluate", "--json"))["splits"] if s["split"] == "test")
    [(flagged, reals)] = query(
        trained,
        "SELECT sum(predicted = 'fake'), count(*) FROM v_predictions "
        "WHERE is_champion AND measured AND split = 'test' AND label = 'real'",
    )
    rate = found["confusion"]["false_positive_rate"]
    assert (rate["hits"], rate["count"]) == (flagged, reals)
    assert reals == 6
    texts = [" ".join(text.value for text in visit(name).markdown) for name in ("overview", "evaluation")]
    for text in (*texts, command("evaluate"), report_html(trained, "forensic-1").partition("<nav>")[0]):
        assert re.search(rf"\b{flagged} of {reals}\b", text)
