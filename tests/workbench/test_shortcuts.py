from pathlib import Path

from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from core.curation.selections import selection_names
from core.curation.shortcuts.audit import audit_shortcuts

PAGE = Path(__file__).parents[2] / "workbench" / "app_pages" / "shortcuts.py"


def test_the_page_offers_the_audit_then_previews_without_saving(ingested, monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKSPACE", str(ingested.root))
    page = AppTest.from_file(PAGE, default_timeout=60).run()
    assert [button.label for button in page.button] == ["Audit shortcuts"]

    audit_shortcuts(ingested)
    page.run()
    next(button for button in page.button if button.label == "Preview").click().run()
    assert not page.exception
    assert any("Matching keeps 80 of 80" in text.value for text in page.markdown)
    assert selection_names(ingested) == []


def test_the_chart_by_origin_draws_both_classes(ingested, workbench_server, page):
    audit_shortcuts(ingested)
    page.goto(f"{workbench_server(ingested)}/shortcuts")
    for origin in ("camera (real)", "alpha (fake)"):
        expect(page.locator(".ytick").get_by_text(origin)).to_be_visible()
