"""Take the manual's screenshots again: `python -m docs.screenshots`. It needs Chromium on PATH.

The tutorial describes the demo as it is built, so delete the demo's folder first if you have changed it.
"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from core.api.launch import workbench
from core.pipeline.demo.build import build_demo

IMAGES = Path(__file__).with_name("images")
SETTLE_MS = 2000  # for thumbnails and fonts
# Paths are shown with the demo's default folder, whatever this machine's is.
SHORTEN = """(all, folder) => all.forEach((one) => {
  one.textContent = one.textContent.replace(folder, "~/.cache/fauxlens/demo");
})"""


def save(page: Page, name: str, folder: str, last: str) -> None:
    """`last` selects an element that the page draws near its end."""
    expect(page.locator(last).first).to_be_attached()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.wait_for_timeout(SETTLE_MS)
    page.get_by_text(folder).evaluate_all(SHORTEN, folder)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    folder = build_demo().workspace
    expect.set_options(timeout=120_000)
    with workbench(Path(folder)) as (url, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=url, viewport={"width": 1280, "height": 800})
        page.context.add_cookies([{"name": "fauxlens_reviewer", "value": "demo", "url": url}])
        page.goto("/")
        save(page, "home", folder, ".js-plotly-plot")
        page.goto("/clusters")
        page.get_by_text("edited copies", exact=True).click()
        save(page, "clusters", folder, "[data-testid=stMain] img")
        page.goto("/evaluation")
        save(page, "evaluation", folder, ".js-plotly-plot")
        page.goto("/review?queue=wrong_labels")
        save(page, "review", folder, ".labelling:not([data-painted='']) .viewer > *")


if __name__ == "__main__":
    main()
