"""Browse, Home's counts and the layouts, in a browser. Each test that decides has a source of its own."""

import pytest
from playwright.sync_api import expect

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.manifest.database import create
from core.workspace import Workspace
from tests.pickers import option
from tests.review.made_up import images, predict, say

SOURCES = {"many": 90, "tags": 4, "shop": 3, "phone": 2, "gone": 1}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, image_tree):
    """Every second image is from DE, and its price is its number."""
    folder = tmp_path_factory.mktemp("browse")
    counts = {f"real/{name}": count for name, count in SOURCES.items()} | {"fake/alpha": 2, "inbox": 1}
    files = list(image_tree(folder / "set", counts, size=32).rglob("*.jpg"))
    rows = (f"{file},{'FR' if int(file.stem) % 2 else 'DE'},{file.stem}\n" for file in files)
    (folder / "own.csv").write_text("path,country,price\n" + "".join(rows))
    ingest(
        made := create(Workspace(folder / "workspace")),
        [folder / "set"],
        RootOptions(labels=str(folder / "own.csv")),
    )
    split(made)
    predict(made, lambda image: 0.5 + image.image_id / 1000)
    return made


@pytest.fixture(scope="module")
def url(workspace, workbench_server):
    return workbench_server(workspace)


def heading(page, text):
    expect(page.get_by_role("heading", name=text, exact=True)).to_be_visible()


def choose(page, label, first, *others):
    option(page, label, first).click()
    for name in others:
        page.get_by_role("option", name=name, exact=True).click()
    page.keyboard.press("Escape")


def add_filter(page, name):
    """Escape would clear this select box, so `choose` does not fit it."""
    option(page, "Add a filter", name).click()


def prices(page):
    return [int(tile.get_attribute("title")[:-4].rpartition("/")[2]) for tile in page.locator(".tile").all()]


def test_values_ranges_and_order_combine_and_are_saved_as_a_view(page, url):
    page.goto(f"{url}/browse")
    choose(page, "Source", "shop (3)", "phone (2)")  # prices 94 to 98
    heading(page, "5 images")
    add_filter(page, "country")
    choose(page, "country", "DE (3)")
    heading(page, "3 images")
    expect(page.get_by_text("shop (2)")).to_be_visible()
    add_filter(page, "price")
    page.get_by_label("price from").fill("95")
    page.keyboard.press("Enter")
    heading(page, "2 images")
    page.get_by_role("combobox", name="Sort").fill("price ↓")
    page.keyboard.press("Enter")
    expect(page.locator(".tile[title$='98.jpg']:first-child")).to_be_visible()
    page.get_by_role("button", name="Views").click()
    page.get_by_role("textbox", name="Name for this view").fill("**dear**")
    page.get_by_role("button", name="Save the view").click()
    expect(page.get_by_role("link", name="**dear**")).to_be_visible()

    page.goto(f"{url}/browse?country=FR&source=phone")
    heading(page, "1 image")
    page.get_by_role("button", name="Views").click()
    page.get_by_role("link", name="**dear**").click()
    heading(page, "2 images")
    expect(page.locator(".tile")).to_have_count(2)
    assert prices(page) == [98, 96]


def test_tiles_show_scores_except_for_new_images_and_an_opened_image_shows_its_fields(page, url, workspace):
    page.goto(f"{url}/browse?min_price=101")
    fake, new = (page.locator(f".tile[title$='{number}.jpg']") for number in (101, 102))
    image = next(image for image in images(workspace, label="fake") if image.path.endswith("101.jpg"))
    expect(fake.locator(".score")).to_have_text(f"{50 + image.image_id / 10:.1f}% fake")
    expect(new.locator(".score")).to_be_empty()
    width = fake.bounding_box()["width"]
    page.get_by_label("Tile size").fill("300")
    assert fake.bounding_box()["width"] >= 300 > width
    fake.dblclick()
    for text in ("Generatoralpha", "countryFR", "price101", "32×32"):
        expect(page.locator("dialog dl")).to_contain_text(text)


def test_tags_are_added_removed_undone_and_filtered_by(page, url, workspace, query):
    page.goto(f"{url}/browse?source=tags")
    tags = page.locator(".tile .tags")
    expect(tags).to_have_count(4)
    page.keyboard.type("atsoft <b>light\n")
    expect(tags).to_have_text(["soft <b>light"] * 4)
    page.keyboard.press("Escape")
    page.locator(".tile").first.click()
    page.get_by_role("button", name="Remove tag", exact=True).click()
    expect(tags.first).to_be_empty()
    page.goto(f"{url}/browse?tag=soft <b>light")
    heading(page, "3 images")
    expect(tags).to_have_count(3)
    page.keyboard.press("u")
    heading(page, "4 images")
    page.keyboard.press("u")
    heading(page, "0 images")
    assert query(workspace, "SELECT count(*) FROM v_tags") == [(0,)]


def test_all_that_match_are_decided_as_one_and_undone_as_one(page, url, workspace):
    page.goto(f"{url}/browse?source=many&label=real")
    page.get_by_role("button", name="Select all 90 that match").click()
    expect(page.locator(".chosen")).to_have_text("90 selected")
    page.keyboard.press("x")
    heading(page, "0 images")
    assert len(images(workspace, source="many", label_state="exclude")) == 90
    page.keyboard.press("u")
    heading(page, "90 images")


def test_home_counts_excluded_images_apart_from_those_with_no_label(page, url, workspace):
    say(workspace, images(workspace, source="gone")[0], "exclude")
    page.goto(url)
    expect(page.get_by_text("1 with no label and 1 excluded.")).to_be_visible()
    page.get_by_role("link", name="1 excluded").click()
    heading(page, "1 image")


def test_a_misspelt_filter_is_named_and_can_be_cleared(page, url):
    page.goto(f"{url}/browse?countri=DE")
    expect(page.get_by_text("There is no filter 'countri'")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    heading(page, "103 images")


@pytest.mark.parametrize("address", ["review?queue=false_positives&format=JPEG", "browse?min_price=3"])
def test_the_controls_fit_the_screen_at_every_width(page, url, address):
    page.goto(f"{url}/{address}")
    for width in (1280, 1024, 900, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for name in ("Real", "Undo") if width > 390 else ():
            expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
        page.wait_for_function(
            "(main => main.scrollWidth <= main.clientWidth)(document.querySelector('.stMain'))"
        )
