"""Search, error themes, the map and Inspect in a browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.features.text import text_embedding
from core.review.similarity import MapLayout, map_result
from core.workspace import Workspace
from tests.embedded import direction, embed
from tests.pickers import option
from tests.review.made_up import images, predict

SUBJECTS = {"kennel": "a puppy", "garage": "a car", None: "a cake"}


def vector(image):
    return text_embedding(SUBJECTS[image.source]) + 0.3 * direction(image.sha256)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def workspace(folder, image_tree):
    counts = {"test/real/kennel": 24, "test/real/garage": 60, "test/fake/alpha": 4}
    files = image_tree(folder / "set", counts, size=48).rglob("*.jpg")
    rows = "".join(f"{file},{'FR' if int(file.stem) % 2 else 'DE'}\n" for file in files)
    (folder / "own.csv").write_text(f"path,country\n{rows}")
    ingest(
        made := Workspace(folder / "workspace"), [folder / "set"], RootOptions(labels=str(folder / "own.csv"))
    )
    split(made)
    embed(made, vector)
    predict(made, lambda image: 0.1 if image.source == "garage" else 0.9)
    return made


@pytest.fixture(scope="module")
def url(workspace, workbench_server):
    return workbench_server(workspace)


def test_browse_searches_by_text_within_a_filter_and_by_example_from_a_card(page, url):
    page.goto(f"{url}/browse?label=real")
    page.get_by_role("textbox", name="Search by what images show").fill("dog")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The nearest 84 of 84 images to")).to_be_visible()
    expect(page.locator(".tile[title*=kennel] + .tile[title*=garage]")).to_have_count(1)
    expect(page.locator(".tile[title*=kennel]:first-child")).to_be_visible()
    page.wait_for_url("**text=dog*")
    page.goto(f"{url}/review?queue=filter&generator=alpha")
    page.goto(f"{url}/{page.get_by_role('link', name='Find similar').get_attribute('href')}")
    expect(page.get_by_text("The nearest 88 of 88 images to")).to_be_visible()
    expect(page.locator(".tile[title*=alpha]")).to_have_count(4)
    assert all("alpha" in tile.get_attribute("title") for tile in page.locator(".tile").all()[:4])


def test_a_theme_is_found_by_a_button_and_opens_as_a_queue(page, url):
    page.goto(f"{url}/themes")
    page.get_by_role("button", name="Find themes").click()
    expect(page.get_by_role("heading", name="False positives: dogs")).to_be_visible(timeout=180_000)
    page.get_by_role("link", name="Review 24 false positives").click()
    expect(page.locator(".viewer img")).to_be_visible()
    page.wait_for_url(lambda address: "queue=filter" in address and "outcome=false_positive" in address)


def test_inspect_keeps_its_image_in_the_url_and_gives_the_case_file(page, url, workspace):
    image = images(workspace)[-1]
    page.goto(f"{url}/inspect_image")
    page.get_by_role("textbox", name="Or find one").fill(image.path)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**image={image.image_id}*")
    page.goto(f"{url}/inspect_image?image={image.image_id}")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the case file").click()
    html = Path(download.value.path()).read_text("utf-8")
    assert image.sha256 in html and "made-up flags scores of 50.0% or more" in html


def test_the_map_keeps_its_lasso_and_shows_new_images(page, url, workspace, folder, image_tree):
    left, right = images(workspace, source="kennel"), images(workspace, source="garage")
    places = [[x, y] for x, part in ((0, left), (10, right)) for y in range(len(part))]
    map_result(workspace).replace(lambda: MapLayout([i.picture_id for i in left + right], places))
    page.goto(f"{url}/map?label=real")
    expect(page.get_by_text("The map shows all 84 images")).to_be_visible()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator(".legendtext").first).to_be_visible()
    box = page.locator(".nsewdrag").bounding_box()
    for index, (x, y) in enumerate([(0.5, 0.01), (0.01, 0.01), (0.01, 0.99), (0.5, 0.99)]):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        if not index:
            page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("button", name="Browse and label 24 images")).to_be_visible()
    option(page, "Colour", "country", exact=False).click()
    expect(page.locator(".legendtext")).to_have_text(["DE", "FR"])

    ingest(workspace, [image_tree(folder / "late", {"real/kennel": 1}, size=48, seed=3)])
    page.reload()
    expect(page.get_by_text("1 image is not indexed yet")).to_be_visible()
    embed(workspace, vector)
    page.reload()
    page.get_by_role("button", name="Browse and label 25 images").click()
    expect(page.locator(".tile[title*=kennel]")).to_have_count(25)
