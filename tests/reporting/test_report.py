import pytest
from playwright.sync_api import expect

from core.errors import UsageError
from core.manifest.database import writing
from core.reporting.report import write_report

HOSTILE = """</script><img src=x onerror="document.title='run'"><a href='x'>'{{7*7}}"""


def test_the_report_opens_offline_and_names_stay_text(held_out, external, page, tmp_path):
    with writing(held_out) as connection:
        connection.exec_driver_sql("UPDATE images SET generator = ? WHERE generator = 'beta'", (HOSTILE,))
    external(held_out, gap=0)
    path = write_report(held_out, "external")
    assert str(tmp_path) not in path.read_text()
    requests, errors = [], []
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    assert (requests, errors) == ([path.as_uri()], [])
    assert page.locator(".verdict").inner_text().startswith("Do not rely on this model")
    figures = page.locator("figure").count()
    assert figures > 5
    expect(page.locator(".js-plotly-plot")).to_have_count(figures)
    assert page.locator("td", has_text=HOSTILE).count() == 2
    expect(page.locator("svg text", has_text=HOSTILE)).to_have_count(1)
    assert page.locator("img, svg a").count() == 0


def test_a_users_file_is_not_overwritten_unasked(ingested, external, tmp_path):
    external(ingested)
    (ingested.root / "report.html").write_text("notes")
    with pytest.raises(UsageError, match="not a Fauxlens report"):
        write_report(ingested, "external")
    with pytest.raises(UsageError, match=r"does not end in \.html"):
        write_report(ingested, "external", ingested.manifest_path)
    assert (ingested.root / "report.html").read_text() == "notes"
