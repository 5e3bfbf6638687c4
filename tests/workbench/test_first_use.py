"""From an empty workspace to a promoted model, in a browser and with no terminal."""

import re

from playwright.sync_api import expect

from core.workspace import Workspace
from tests import pickers

SOURCE, GENERATOR = "**camera**", ":smile: www.example.org"


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def finish(page, title):
    """Wait for a job to succeed, and return what it said."""
    said = page.get_by_test_id("stAlert").filter(has_text=re.compile(f"{title}(: done| failed)"))
    expect(said).to_be_visible(timeout=300_000)
    text = said.inner_text()
    assert ": done" in text, text
    expect(said.locator("a")).to_have_count(0)
    click(page, "Dismiss")
    expect(said).to_have_count(0)
    return text


def go(page, name):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()


def choose(page, label, name):
    pickers.option(page, label, name).click()


def add_wrongly_and_undo(page, folder, count):
    path = page.get_by_label("Folder, zip archive or Parquet file")
    page.get_by_text("All real").click()
    page.get_by_label("Source", exact=True).fill(SOURCE)
    path.fill(str(folder))
    click(page, "Only add")  # the first click, with the path still being typed
    assert SOURCE in finish(page, "Only add")
    assert count("label = 'real'") == 48
    expect(path).to_have_value("")
    expect(page.get_by_label("Source", exact=True)).to_have_value("")
    click(page, "Undo its options")
    finish(page, "Undo its options")
    assert count(f"label IS NULL AND source IS NOT '{SOURCE}'") == 48


def move_remove_and_restore(page, folder, count):
    moved = folder.rename(folder.with_name("moved"))
    click(page, "Rescan for changes")
    failure = page.get_by_test_id("stAlert").filter(has_text="failed")
    expect(failure).to_contain_text("use the Add images page")
    expect(page.get_by_text("not found")).to_be_visible()
    click(page, "It has moved")
    page.get_by_label("New path").fill(str(moved))
    click(page, "Relink")
    finish(page, "Relink")
    click(page, "Remove")
    finish(page, "Remove")
    assert count("status = 'missing'") == 48
    expect(page.get_by_role("button", name="Restore")).to_be_enabled()
    return moved


def add_with_names_and_columns(page, folder, count):
    rows = (
        f"{file},{n // 2},2026-01-{1 + n % 28:02}\n" for n, file in enumerate(sorted(folder.rglob("*.jpg")))
    )
    (table := folder.with_name("uploads.csv")).write_text("where,shoot,day\n" + "".join(rows))
    page.get_by_label("Folder, zip archive or Parquet file").fill(str(folder))
    page.get_by_text("Label table").click()
    page.get_by_role("textbox", name="Path of the table").fill(str(table))
    page.keyboard.press("Enter")
    page.get_by_text("Other names for labels and splits").click()
    expect(page.get_by_text("uploads.csv.")).to_be_visible()
    for label, option in {"Path column": "where", "Group by": "shoot", "Time column": "day"}.items():
        choose(page, label, option)
    for label, option in {"Real images": "ours", "Fake images": "fakery"}.items():
        choose(page, label, option)
        page.keyboard.press("Escape")
    go(page, "Home")
    expect(page.get_by_role("heading", name="Fauxlens")).to_be_visible()
    go(page, "Add images")
    expect(page.get_by_text("ours is real, fakery is fake")).to_be_visible()
    click(page, "Only add")
    finish(page, "Only add")
    assert count("status = 'ok' AND label = 'fake' AND arrived_at LIKE '2026-01-%'") == 24


def train_adopt_and_promote(page):
    go(page, "Models")
    choose(page, "Recipe", "forensic")
    click(page, "Train")
    expect(page.get_by_text(re.compile(r"Step \d of \d")).first).to_be_visible()
    finish(page, "Train")
    go(page, "Calibration")
    page.get_by_text("Set it by hand").click()
    expect(page.get_by_role("slider", name="Threshold")).to_be_attached()
    page.get_by_role("button", name="Adopt this threshold").dblclick()
    finish(page, "Evaluate forensic-2")
    click(page, "Make forensic-2 champion")
    finish(page, "Evaluate forensic-2")
    go(page, "Home")
    expect(page.get_by_text("The champion, forensic-2, on the test split")).to_be_visible()
    expect(page.locator(".key-figures")).to_contain_text("Recall")
    expect(page.get_by_text("Not tested. Use the Robustness page.")).to_be_visible()
    assert not re.search("fauxlens |`", page.get_by_test_id("stMain").inner_text())


def test_from_nothing_to_a_promoted_model_with_no_outside_request(
    page, workbench_server, image_tree, tmp_path, query
):
    folder = image_tree(tmp_path / "images", {"ours": 24, f"fakery/{GENERATOR}": 24}, size=48)
    workspace = Workspace(tmp_path / "workspace")
    url, outside = workbench_server(workspace, FAUXLENS_WORKERS="1"), []
    page.route(
        lambda address: not address.startswith(url), lambda route: outside.append(route.abort() or route)
    )

    def count(condition):
        return query(workspace, f"SELECT count(*) FROM v_images WHERE {condition}")[0][0]

    page.goto(url)
    page.get_by_role("button", name="Add a folder").click()
    add_wrongly_and_undo(page, folder, count)
    add_with_names_and_columns(page, move_remove_and_restore(page, folder, count), count)
    train_adopt_and_promote(page)
    assert query(workspace, "SELECT model FROM v_models WHERE is_champion") == [("forensic-2",)]
    assert (
        query(workspace, "SELECT count(DISTINCT split) FROM v_images GROUP BY (image_id - 1) / 2")
        == [(1,)] * 24
    )
    assert outside == []
