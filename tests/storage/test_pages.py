"""The workbench on a bucket, in a real browser."""

import httpx
from playwright.sync_api import expect

from benchmarks.server import workbench
from tests.review.made_up import images
from tests.workbench.test_first_use import click, finish


def test_a_bucket_is_added_on_a_page_and_review_shows_its_images(server, uploads, workspace, page, jpeg):
    server.put("uploads/new/a #1?.jpg", jpeg(20))
    with workbench(workspace.root, AWS_MAX_ATTEMPTS="3") as (url, _):
        page.goto(f"{url}/add_images")
        page.get_by_label("Folder, zip archive or Parquet file").fill(uploads)
        click(page, "Only add")
        finish(page, "Only add")
        expect(page.get_by_role("strong").filter(has_text=server.bucket)).to_be_visible()
        expect(page.get_by_text("not found")).to_have_count(0)

        page.context.add_cookies([{"name": "fauxlens_reviewer", "value": "first", "url": url}])
        page.goto(f"{url}/review?queue=filter&source=new")
        expect(page.locator(".viewer img")).to_have_js_property("naturalWidth", 48)

        picture = f"{url}/pictures/own/original/{images(workspace, source='new')[0].sha256}"
        assert httpx.get(picture, trust_env=False, timeout=None).content == jpeg(20)
        server.stop()
        away = httpx.get(picture, trust_env=False, timeout=None)
        assert away.status_code == 503 and "unreachable" in away.text
