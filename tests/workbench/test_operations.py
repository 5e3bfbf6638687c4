"""The Models and SQL pages, in a browser."""

import pytest
from playwright.sync_api import expect

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.models import promotion
from core.models.training import train
from core.workspace import Workspace


@pytest.fixture(scope="module")
def served(tmp_path_factory, image_tree, workbench_server):
    folder = tmp_path_factory.mktemp("operations")
    workspace = Workspace(folder / "workspace")
    ingest(workspace, [image_tree(folder / "images", {"real": 20, "fake": 20}, size=48)])
    split(workspace)
    train(workspace, "forensic")
    promotion.promote(workspace, train(workspace, "forensic", seed=1).model)
    image_tree(folder / "images", {"inbox": 3}, size=48, seed=1)
    return workspace, workbench_server(workspace, FAUXLENS_WORKERS="1")


def test_a_query_s_images_can_be_reviewed(served, page):
    page.goto(f"{served[1]}/sql")
    box = page.get_by_role("textbox", name="Query")
    box.fill("DELETE FROM decisions")
    box.press("Control+Enter")
    expect(page.get_by_text("only queries that read are allowed")).to_be_visible()
    box.fill("SELECT image_id FROM v_images WHERE label = 'fake' LIMIT 3")
    box.press("Control+Enter")
    expect(page.locator(".gallery img")).to_have_count(3)
    page.get_by_role("button", name="Review these").click()
    page.wait_for_url("**/review?*subset=*")


def test_an_added_detector_is_listed_and_can_be_deleted_but_not_added(served, page, tmp_path, cli):
    workspace, url = served
    (tmp_path / "mine.py").write_text("def score(images):\n    return [0.4] * len(images)\n")
    assert not cli(
        "models", "add", "mine", "--python", f"{tmp_path}/mine.py:score", workspace=workspace
    ).returncode
    page.goto(f"{url}/models?model=mine")
    row = page.get_by_role("row", name="mine")
    expect(row).to_contain_text("not evaluated")
    expect(page.get_by_role("button", name="Make mine champion")).to_be_enabled()
    expect(page.get_by_test_id("stMain").locator("input[type=file], textarea")).to_have_count(0)
    page.get_by_role("button", name="Delete", exact=True).click()
    page.get_by_role("button", name="Delete it").click()
    expect(row).to_have_count(0)


def test_a_retrain_outlives_its_tab_and_a_rollback_pins(served, page):
    workspace, url = served
    page.goto(f"{url}/models")
    page.get_by_role("button", name="Retrain").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    other = page.context.new_page()
    page.close()
    other.goto(f"{url}/models")
    expect(other.get_by_text("Retrain: done.")).to_be_visible(timeout=180_000)
    expect(other.get_by_text("Of the images that arrived on")).to_be_visible()
    other.get_by_role("button", name="See them, unsure first").click()
    other.wait_for_url("**/browse?*subset=*")
    workspace.save_settings("budget", {"false_positive_rate": 0.02})
    other.goto(f"{url}/models")
    expect(other.get_by_text("There are too few spot checks")).to_be_visible()
    other.get_by_role("button", name="Roll back to forensic-1").click()
    expect(other.get_by_role("button", name="Release the pin")).to_be_visible()
    assert promotion.champion(workspace) == promotion.Champion("forensic-1", pinned=True)
