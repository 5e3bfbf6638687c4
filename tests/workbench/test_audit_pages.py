import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from core.audits.evaluation.measure import evaluate
from core.audits.generators.audit import GeneratorOptions, audit_generators
from core.audits.lightness.audit import audit_lightness
from core.audits.robustness.audit import audit_robustness
from core.models.training import train
from core.reporting import evaluation, generators, lightness, robustness
from core.reporting.blocks import KeyFigures
from core.reporting.report import write_report

NAVIGATION = Path(__file__).parents[2] / "workbench" / "navigation.py"


@pytest.fixture
def visit(ingested, monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKSPACE", str(ingested.root))
    train(ingested, "forensic")

    def open_page(name):
        page = AppTest.from_file(NAVIGATION, default_timeout=120).switch_page(f"app_pages/{name}.py")
        page.session_state["reviewer"] = "first"
        page.run()
        assert not page.exception
        assert not page.error
        return page

    return open_page


def without_time(report):
    return re.sub(r"\d\d:\d\d UTC", "", report)


def text(page):
    return " ".join(element.value for element in page.markdown).replace("\\", "")


def lead(view, audit):
    figures, sentence, *_ = view.overview(audit)
    assert isinstance(figures, KeyFigures)
    return sentence.text


def test_each_page_offers_its_audit_and_then_leads_with_the_finding(ingested, visit):
    options = GeneratorOptions(recipe="forensic")
    audits = {
        "evaluation": ("Evaluate", lambda: evaluation.lead(evaluate(ingested).headline)),
        "lightness": ("Audit lightness", lambda: lightness.sentence(audit_lightness(ingested))),
        "robustness": (
            "Audit robustness",
            lambda: lead(robustness, audit_robustness(ingested, limit=4, only=["blur"])),
        ),
        "generators": ("Audit generators", lambda: lead(generators, audit_generators(ingested, options))),
    }
    for name, (button, finding) in audits.items():
        assert button in [found.label for found in visit(name).button]
        assert finding() in text(visit(name))
    # In a new tab, each form starts from the settings of the audit on show.
    assert visit("robustness").number_input[0].value == 4
    assert visit("generators").selectbox(key="recipe").value == "forensic"


def test_adopting_a_threshold_twice_makes_one_model_to_compare_with(ingested, visit, query, monkeypatch):
    monkeypatch.setattr("core.pipeline.jobs.start", lambda *_: None)
    evaluate(ingested)
    page = visit("calibration")
    assert "takes 59 independent real" in page.segmented_control[0].set_value("fpr").run().warning[0].value
    for tab in (page, visit("calibration")):
        tab.segmented_control[0].set_value("fixed").run()
        tab.select_slider[0].set_value(0.99).run()
        next(button for button in tab.button if button.label == "Adopt this threshold").click().run()
    assert query(ingested, "SELECT threshold = 0.99, is_champion FROM v_models") == [(0, 1), (1, 0)]
    assert "They disagree on" in text(visit("compare"))


def test_a_confusion_cell_and_a_marker_open_their_images(ingested, workbench_server, page):
    train(ingested, "forensic")
    test, url = evaluate(ingested).headline, workbench_server(ingested)
    page.goto(f"{url}/evaluation")
    page.get_by_role("row", name="Labelled fake").get_by_role("link").last.click()
    expect(page.get_by_text(f"{test.confusion.true_positive} images").first).to_be_visible()
    page.goto(f"{url}/evaluation?split=val")
    page.get_by_role("link", name="Review misses").click()
    expect(page).to_have_url(re.compile(r"/review\?.*split=val&model=forensic-1"))
    page.goto(f"{url}/evaluation?split=val")
    marker = page.locator(".scatterlayer .point").first
    marker.scroll_into_view_if_needed()
    marker.hover(force=True)
    expect(page.locator(".hovertext")).to_be_visible()
    marker.click(force=True)
    expect(page).to_have_url(re.compile(r"/browse\?.*split=val&generator=.*model=forensic-1"))


def test_scores_can_be_uploaded_and_the_button_gives_the_commands_report(
    ingested, workbench_server, page, query, tmp_path
):
    train(ingested, "forensic")
    evaluate(ingested)
    rows = query(ingested, "SELECT path, label = 'real' FROM v_images")
    (tmp_path / "scores.csv").write_text(
        "path,score\n" + "".join(f"{path},{score}\n" for path, score in rows)
    )
    page.goto(f"{workbench_server(ingested)}/compare")
    page.get_by_text("Import another detector's scores", exact=True).click()
    with page.expect_response("**/upload_file/**"):
        page.locator("input[type=file]").set_input_files(tmp_path / "scores.csv")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("forensic-1 is better")).to_be_visible()
    page.get_by_role("link", name="Evaluation").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    downloaded = download.value.path().read_text()
    assert "No face was found in 80 images" in downloaded
    assert without_time(downloaded) == without_time(write_report(ingested).read_text())
