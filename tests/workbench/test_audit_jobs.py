"""Audits started again from their pages, and their charts, in a real browser."""

import re
import shutil

from playwright.sync_api import expect

from core.audits.generators.audit import GeneratorOptions, audit_generators
from core.audits.robustness.audit import audit_robustness
from core.models.training import train

WIDTHS = (1280, 1024, 900, 390)
FITS = "(main => main.scrollWidth <= main.clientWidth)(document.querySelector('.stMain'))"


def test_a_form_keeps_its_setting_and_a_failed_audit_keeps_the_last_scores(
    ingested, workbench_server, page, query, tmp_path
):
    train(ingested, "forensic")
    audit_robustness(ingested, limit=4, only=["blur"])
    before = query(ingested, scores := "SELECT * FROM experiment_scores")
    page.goto(f"{workbench_server(ingested)}/robustness")
    (limit := page.get_by_role("spinbutton", name="Test images to edit")).fill("2")
    limit.press("Enter")
    page.get_by_role("link", name="SQL").click()
    expect(page.get_by_role("heading", name="SQL")).to_be_visible()
    page.get_by_role("link", name="Robustness").click()
    expect(limit).to_have_value("2")
    shutil.rmtree(tmp_path / "images")
    page.get_by_role("button", name="Audit again").click()
    expect(page.get_by_test_id("stAlert").filter(has_text="could be read")).to_be_visible(timeout=120_000)
    assert before and set(before) <= set(query(ingested, scores))
    expect(page.get_by_role("heading", name="The images that flip")).to_be_visible()


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_the_heat_map_is_readable_in_dark_mode_and_fits_every_width(ingested, workbench_server, page):
    audit_generators(ingested, GeneratorOptions(recipe="forensic"))
    page.emulate_media(color_scheme="dark")
    page.goto(f"{workbench_server(ingested)}/generators")
    cells = page.locator(".js-plotly-plot").first
    expect(cells.locator(".textpoint text").first).to_be_visible()
    fills = "nodes => nodes.map(node => getComputedStyle(node).fill)"
    pairs = [cells.locator(part).evaluate_all(fills) for part in (".point", ".textpoint text")]
    for colours in zip(*pairs, strict=True):
        dark, light = sorted(map(luminance, colours))
        assert (light + 0.05) / (dark + 0.05) >= 3, colours
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(FITS)
