"""Review, Browse and their neighbours in a real browser. Each test works on a source of its own."""

import csv
import io
import itertools
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.database import create, writing
from core.manifest.decisions import undo
from core.workspace import Workspace
from tests.pickers import option
from tests.review.made_up import MODEL, images, predict, say

SOURCES = {"keys": 8, "reload": 8, "fast": 60, "pair": 30, "grid": 100, "clash": 2, "map": 6, "gone": 2}
SOURCES |= {"unnamed": 8, "spelling": 2, "leave": 2, "preload": 3, "draft": 2, "picker": 12}
SOURCES |= {"sorted": 2, "focus": 2}
HOSTILE = "=1+1 **bold** [link](x) <img src=x onerror=alert(1)> :smile: $x$"
ODD = "=1+1 __bold__ [link](x) `code` $x$" + (
    "" if sys.platform == "win32" else " <img src=x onerror=alert(1)>"
)
# Apart from the component's own bookkeeping: which picture the last frame held when each key went down.
SPY = """
window.presses = [];
let framed = null;
const shown = () => document.querySelector("[class*=st-key-labelling]")?.querySelectorAll("*").values()
  .find((node) => node.shadowRoot)?.shadowRoot.querySelector(".viewer img")?.src.split("/").at(-1) ?? null;
(function watch() { framed = shown(); requestAnimationFrame(watch); })();
addEventListener("keydown", (event) => presses.push([event.key, framed === shown() ? framed : null]), true);
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("review")


@pytest.fixture(scope="module")
def workspace(folder, image_tree, photo):
    tree = image_tree(folder / "set", {f"train/real/{name}": count for name, count in SOURCES.items()})
    # With a val of its own, the set's real images all train, and no spot check comes between them.
    image_tree(tree, {f"{split_name}/fake/alpha": 2 for split_name in ("train", "val", "test")}, seed=1)
    for name in ("pixels", ODD):
        (tree / "train/real" / name).mkdir()
    photo(5001, (1700, 200)).save(tree / "train/real/pixels/wide.png")
    photo(5002, (300, 200)).save(tree / "train/real/pixels/plain.jpg", quality=70)
    photo(5003).save(tree / "train/real" / ODD / f"{ODD}.jpg")
    (tree / "train/real/keys/empty.jpg").touch()
    ingest(made := create(Workspace(folder / "workspace")), [tree])
    split(made)
    predict(made, lambda image: 0.999 - image.image_id / 1000)
    return made


@pytest.fixture(scope="module")
def url(workspace, workbench_server):
    return workbench_server(workspace)


@pytest.fixture
def decisions(workspace, query):
    """The standing decisions on a source's images, oldest first."""
    sql = """SELECT {} FROM v_reviews r JOIN v_images i USING (image_id)
             WHERE source = ? AND decision != 'undo' AND NOT undone ORDER BY decision_id"""
    return lambda source, columns="r.sha256, decision": query(workspace, sql.format(columns), source)


def visit(page, url, address, reviewer="first"):
    page.context.add_cookies([{"name": "fauxlens_reviewer", "value": reviewer, "url": url}])
    page.goto(f"{url}/{address}")


def on_screen(page):
    expect(page.locator(".labelling:not([data-painted='']) .viewer img")).to_be_visible()
    return page.locator(".viewer img").get_attribute("src").rpartition("/")[2]


def press(page, key):
    """Press a key on a picture that has been painted, and say which it was."""
    seen = on_screen(page)
    page.keyboard.press(key)
    return seen


def saved(page):
    expect(page.locator(".labelling")).to_have_attribute("data-unsaved", "0")


def test_every_key_lands_on_the_image_on_screen_and_undo_steps_back(page, url, workspace, decisions):
    visit(page, url, "review?queue=false_positives&source=keys")
    order = [image.sha256 for image in images(workspace, source="keys")]
    on_screen(page)
    page.get_by_role("textbox", name="Reviewer").fill("renamed")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Reviewer: renamed")).to_be_visible()
    press(page, "2")
    page.keyboard.press("n")
    page.keyboard.type("frx is no shortcut here\n")
    assert [press(page, key) for key in "rfcxs"] == order[:5]
    assert [press(page, key) for key in "uu"] == [order[5], order[4]]
    page.keyboard.press("Control+f")
    assert on_screen(page) == order[3]
    page.keyboard.down("f")
    on_screen(page)
    page.keyboard.down("f")  # held, it repeats
    page.keyboard.up("f")
    saved(page)
    assert decisions("keys") == list(zip(order, ["real", "fake", "cannot_tell", "fake"], strict=False))
    told = decisions("keys", "reviewer, cause, note")
    assert told[:2] == [("renamed", "illustration", "frx is no shortcut here"), ("renamed", None, None)]
    expect(page.locator(".progress")).to_have_text("4 done, 4 left")

    press(page, "e")
    expect(page.get_by_role("dialog")).to_contain_text("Evidence")
    page.keyboard.press("x")  # the dialog hides the picture
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [press(page, key) for key in "srrr"] == order[4:]
    page.get_by_role("button", name="Go back to the 1 skipped").click()
    assert on_screen(page) == order[4]


def test_a_reload_keeps_the_place_the_undo_and_actions_that_never_reached_the_server(page, url, decisions):
    cut = []

    def relay(socket):
        server = socket.connect_to_server()
        socket.on_message(lambda message: None if cut else server.send(message))

    page.route_web_socket("**/stream", relay)
    visit(page, url, "review?queue=false_positives&source=reload")
    seen = [press(page, "f")]
    saved(page)
    cut.append(True)
    seen += [press(page, "r"), press(page, "x")]
    waiting = on_screen(page)
    expect(page.locator(".saved")).to_contain_text("2 not saved yet")
    assert len(decisions("reload")) == 1
    cut.clear()
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    saved(page)
    assert decisions("reload") == list(zip(seen, ["fake", "real", "exclude"], strict=True))
    assert on_screen(page) == waiting
    page.reload()
    expect(page.locator(".progress")).to_have_text("3 done, 5 left")
    assert press(page, "u") == waiting
    assert on_screen(page) == seen[2]
    saved(page)
    assert len(decisions("reload")) == 2


def test_keys_faster_than_the_page_redraws_never_label_an_unseen_image(page, url, workspace, decisions):
    page.add_init_script(SPY)
    visit(page, url, "review?queue=false_positives&source=fast")
    on_screen(page)
    page.evaluate(
        "for (const key of 'frx') dispatchEvent(new KeyboardEvent('keydown', {key}))"
    )  # in one frame
    expect(page.locator(".notice")).to_contain_text("was not recorded")
    saved(page)
    assert [decision for _, decision in decisions("fast")] == ["fake"]
    for _ in range(5):
        on_screen(page)
        page.keyboard.type("rfxcrfxcrf", delay=5)
    saved(page)
    recorded, keys = decisions("fast"), {"r": "real", "f": "fake", "x": "exclude", "c": "cannot_tell"}
    pressed = {(picture, keys[key]) for key, picture in page.evaluate("presses")}
    assert len(recorded) > 5 and set(recorded) <= pressed
    assert [picture for picture, _ in recorded] == [i.sha256 for i in images(workspace, source="fast")][
        : len(recorded)
    ]


def test_keys_are_all_kept_while_the_manifest_is_locked(page, url, workspace, decisions):
    visit(page, url, "review?queue=false_positives&source=map")
    on_screen(page)
    with writing(workspace):
        seen = [press(page, "r") for _ in range(3)]
        expect(page.locator(".saved")).to_contain_text("3 not saved yet")
    saved(page)
    assert decisions("map") == [(picture, "real") for picture in seen]


def test_two_reviewers_get_different_images_while_an_ingest_writes(
    page, browser, url, workspace, decisions, folder, image_tree, query
):
    script = """import itertools, pathlib, shutil, sys
from core.datasets.ingest import ingest
from core.manifest.decisions import undo
from core.workspace import Workspace
folder = pathlib.Path(sys.argv[1])
for turn in itertools.takewhile(lambda _: not (folder / "stop").exists(), itertools.count()):
    ingest(Workspace(folder / "workspace"), [shutil.copytree(folder / "more", folder / f"more{turn}")])
    print(flush=True)"""
    image_tree(folder / "more", {"fake/beta": 5}, seed=2)
    seen = []
    with (
        browser.new_context() as context,
        subprocess.Popen([sys.executable, "-c", script, folder], stdout=subprocess.PIPE) as writer,
    ):
        try:
            tabs = {"first": page, "second": context.new_page()}
            for name, tab in tabs.items():
                visit(tab, url, "review?queue=false_positives&source=pair", name)
                on_screen(tab)
            writer.stdout.readline()
            before = query(workspace, "SELECT count(*) FROM v_images")
            for name in itertools.islice(itertools.cycle(tabs), 24):
                seen.append((press(tabs[name], "r" if name == "first" else "f"), name))
            for tab in tabs.values():
                saved(tab)
        finally:
            (folder / "stop").touch()
            writer.communicate()
    assert writer.returncode == 0 and query(workspace, "SELECT count(*) FROM v_images") > before
    assert sorted(decisions("pair", "r.sha256, reviewer")) == sorted(seen)
    assert len({picture for picture, _ in seen}) == 24
    assert set(decisions("pair", "reviewer, i.label")) == {("first", "real"), ("second", "fake")}


def test_a_decision_that_crosses_another_is_disputed_and_says_so(page, url, workspace):
    visit(page, url, "review?queue=false_positives&source=clash")
    on_screen(page)
    say(workspace, images(workspace, source="clash")[0], "fake", "second")
    press(page, "r")
    expect(page.locator(".notice")).to_contain_text("Someone else")
    visit(page, url, "review?queue=disagreements", "third")
    expect(page.locator(".decision")).to_have_text(["second: fake", "first: real"])
    press(page, "f")
    saved(page)
    assert images(workspace, source="clash")[0].label == "fake"


def test_triage_shows_the_originals_own_pixels(page, url, workspace):
    visit(page, url, "review?queue=false_positives&source=pixels")
    jpeg, png = images(workspace, source="pixels")
    address = page.locator(".viewer img").get_attribute("src")
    assert page.request.get(f"{url}/{address}").body() == Path(jpeg.path).read_bytes()
    press(page, "s")
    assert press(page, "z") == png.sha256
    expect(page.locator(".badge")).to_contain_text("1:1")
    original = np.asarray(Image.open(png.path))
    screen = np.asarray(Image.open(io.BytesIO(page.locator(".viewer").screenshot())).convert("RGB"))
    middle = screen[len(screen) // 2 - 30 :, 50:][:60, :400]  # sought, since the page's layout may still move
    left, top = cv2.minMaxLoc(cv2.matchTemplate(original, middle, cv2.TM_SQDIFF))[2]
    assert np.array_equal(middle, original[top : top + 60, left : left + 400])


def test_a_file_that_has_changed_cannot_be_labelled_unseen(page, url, workspace, photo, decisions):
    photo(7000).save((first := images(workspace, source="gone")[0]).path)
    visit(page, url, "review?queue=false_positives&source=gone")
    expect(page.locator(".labelling")).to_have_attribute("data-painted", first.sha256)
    expect(page.locator(".viewer")).to_contain_text("did not load")
    page.keyboard.type("fs")
    on_screen(page)
    saved(page)
    assert decisions("gone") == []


def test_the_grid_decides_many_undoes_them_as_one_and_pages_past_none(page, url, workspace, decisions):
    order = images(workspace, source="grid")
    visit(page, url, "browse?source=grid&label=real")
    tiles = page.locator(".tile")
    tiles.nth(1).click()
    tiles.nth(4).click(modifiers=["Shift"])
    tiles.nth(2).click()
    page.keyboard.press("f")
    expect(tiles.nth(4)).to_contain_text("fake ✓")
    assert decisions("grid") == [(order[index].sha256, "fake") for index in (1, 3, 4)]
    page.keyboard.type("ax")
    expect(tiles.nth(0)).to_contain_text("exclude")
    expect(page.get_by_role("heading", name="16 images")).to_be_visible()
    page.keyboard.press("u")
    expect(tiles.nth(0)).to_contain_text("real")
    expect(page.get_by_role("heading", name="97 images")).to_be_visible()
    assert len(decisions("grid")) == 3
    page.keyboard.press("]")
    expect(tiles).to_have_count(16)
    expect(tiles.first).to_have_attribute("title", order[84].path)
    page.get_by_role("link", name="Review one by one").click()
    expect(page.locator(".progress")).to_have_text("0 done, 97 left")


def test_filters_live_in_the_url_and_unusable_files_give_their_reasons(page, url):
    visit(page, url, "review?queue=false_positives&model=mistyped")
    expect(page.get_by_text("There is no model named")).to_be_visible()
    visit(page, url, "browse?source=nowhere")
    expect(page.get_by_text("No image matches")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator(".tile").first).to_be_visible()
    option(page, "Generator", "alpha (6)", exact=False).click()
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name="6 images")).to_be_visible()
    expect(page).to_have_url(f"{url}/browse?generator=alpha")
    page.get_by_role("link", name="Unusable files: 1").click()
    expect(page.locator(".linked")).to_contain_text("empty file")


def test_names_and_notes_stay_text_on_pages_and_in_the_export(page, url, workspace):
    (image,) = images(workspace, source=ODD)
    say(workspace, image, "real", HOSTILE, cause=HOSTILE, note=HOSTILE)
    for address, text in (
        ("review?queue=filter&search=bold", f"{HOSTILE}: real ({HOSTILE}; {HOSTILE})"),
        ("browse?search=bold&cause=" + HOSTILE.replace("+", "%2B"), f"cause: {HOSTILE}"),
        (f"triage_summary?model={MODEL}", HOSTILE),
    ):
        visit(page, url, address)
        expect(page.get_by_text(ODD).first).to_be_visible()
        spelt = re.compile(
            "\u2060?".join(map(re.escape, text))
        )  # word joiners keep Markdown from making links
        expect(page.locator("p, td").filter(has_text=spelt).first).to_be_visible()
        expect(page.locator("img[src=x], a[href=x], .katex, strong:text-is('bold')")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export decisions").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [(r["reviewer"], r["note"]) for r in rows if r["path"] == image.path] == [(f"'{HOSTILE}",) * 2]
    page.locator("input[type=file]").set_input_files(
        {
            "name": "more.csv",
            "mimeType": "text/csv",
            "buffer": f"sha256,decision\n{image.sha256},real".encode(),
        }
    )
    page.get_by_role("button", name="Import decisions").click()
    expect(page.get_by_text("Decisions recorded: 1")).to_be_visible()


def test_an_import_follows_a_change_back_and_a_sorted_export_changes_nothing(page, url, workspace):
    def upload(text, recorded):
        visit(page, url, "triage_summary")
        file = {"name": "table.csv", "mimeType": "text/csv", "buffer": text.encode()}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Import decisions").click()
        expect(page.get_by_text(f"Decisions recorded: {recorded}")).to_be_visible()
        return [image.label for image in images(workspace, source="sorted")]

    changed, undone = images(workspace, source="sorted")
    undo(workspace, say(workspace, undone, "fake", "zoe"), "zoe")
    for decision in ("fake", "real", "fake"):
        assert upload(f"sha256,decision\n{changed.sha256},{decision}", 1) == [decision, "real"]
    with page.expect_download() as download:
        page.get_by_role("button", name="Export decisions").click()
    header, *rows = download.value.path().read_text("utf-8-sig").splitlines()
    assert upload("\n".join([header, *reversed(rows)]), 0) == ["fake", "real"]


def test_exporting_does_not_rerun_the_page_which_could_lose_the_file(page, url):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    visit(page, url, "triage_summary")
    expect(page.get_by_role("button", name="Import decisions")).to_be_visible()
    sent.clear()
    with page.expect_download():
        page.get_by_role("button", name="Export decisions").click()
    asked = [BackMsg.FromString(frame).WhichOneof("type") for frame in sent]
    assert asked and "rerun_script" not in asked


def test_reviewers_without_a_name_undo_only_their_own_work(page, browser, url, decisions):
    page.goto(address := f"{url}/review?queue=false_positives&source=unnamed")
    mine = press(page, "f")
    saved(page)
    with browser.new_context() as context:
        (other := context.new_page()).goto(address)
        press(other, "u")
        expect(other.locator(".notice")).to_have_text("There is nothing to undo.")
        theirs = press(other, "x")
        saved(other)
    page.reload()
    press(page, "u")
    assert on_screen(page) == mine
    saved(page)
    assert decisions("unnamed") == [(theirs, "exclude")]


def test_a_name_in_another_case_is_the_same_reviewer(page, url, workspace, decisions):
    say(workspace, images(workspace, source="spelling")[0], "real", "Éva")
    visit(page, url, "review?queue=second_review&source=spelling", "%C3%A9VA")
    expect(page.locator(".viewer")).to_contain_text("Nothing is waiting")
    page.goto(f"{url}/review?queue=false_positives&source=spelling")
    press(page, "r")
    saved(page)
    assert decisions("spelling", "reviewer") == [("Éva",), ("Éva",)]


def test_leaving_review_releases_the_claimed_images(page, url, workspace, query):
    claims = "SELECT count(*) FROM claims JOIN images USING (picture_id) WHERE source = 'leave'"
    visit(page, url, "review?queue=false_positives&source=leave")
    on_screen(page)
    assert query(workspace, claims) == [(2,)]
    page.get_by_role("link", name="Triage summary").click()
    expect(page.get_by_role("heading", name="Triage summary")).to_be_visible()
    assert query(workspace, claims) == [(0,)]


def test_a_failed_preload_is_tried_again_and_blames_no_file(page, url, workspace, decisions):
    second = images(workspace, source="preload")[1].sha256
    page.route(f"**/original/{second}", lambda route: route.abort())
    visit(page, url, "review?queue=false_positives&source=preload")
    press(page, "r")
    expect(page.locator(".viewer")).to_contain_text("Trying again")
    page.keyboard.type("fx")
    page.unroute(f"**/original/{second}")
    assert press(page, "c") == second
    saved(page)
    assert [decision for _, decision in decisions("preload")] == ["real", "cannot_tell"]


def test_a_cause_and_a_note_come_back_with_a_skipped_image(page, url, decisions):
    visit(page, url, "review?queue=false_positives&source=draft")
    press(page, "2")
    page.keyboard.type("nlook at the sky\n")
    skipped, other = press(page, "s"), press(page, "r")
    saved(page)
    page.reload()
    page.get_by_role("button", name="Go back to the 1 skipped").click()
    press(page, "f")
    saved(page)
    assert decisions("draft", "r.sha256, cause, note") == [
        (other, None, None),
        (skipped, "illustration", "look at the sky"),
    ]


def test_keys_work_after_a_picker_or_escape(page, url, decisions):
    def decide(done):
        expect(page.locator("[role=listbox], [role=dialog]")).to_have_count(0)
        press(page, "r")
        expect(page.locator(".progress")).to_contain_text(f"{done} done")

    visit(page, url, "review?queue=false_positives&source=picker")
    on_screen(page)
    option(page, "Split", "train", exact=False)
    page.keyboard.press("Escape")
    decide(1)
    option(page, "Split", "any", exact=False).click()  # the same choice, so nothing is drawn again
    decide(2)
    page.get_by_role("textbox", name="Reviewer").click()
    page.keyboard.press("Escape")
    decide(3)
    page.keyboard.press("n")
    page.keyboard.press("Escape")
    decide(4)
    press(page, "e")
    expect(page.get_by_role("dialog")).to_contain_text("Evidence")
    page.keyboard.press("Escape")
    decide(5)
    option(page, "Split", "train", exact=False).click()
    expect(page.locator(".progress")).to_have_text("0 done, 7 left")
    decide(1)

    visit(page, url, "browse?source=picker")
    expect(page.locator(".tile")).to_have_count(12)
    option(page, "Sort", "default", exact=False).click()
    expect(page.get_by_role("option", name="default")).to_have_count(0)
    page.keyboard.press("a")
    expect(page.locator(".chosen")).to_have_text("12 selected")


def test_a_key_counts_even_before_a_text_box_has_lost_the_focus(page, url, decisions):
    visit(page, url, "review?queue=false_positives&source=focus")
    seen = on_screen(page)
    box = page.get_by_role("textbox", name="Reviewer")
    box.click()
    box.evaluate(  # both in one frame, as on a busy computer
        """box => ["Escape", "r"].forEach(key => ["keydown", "keyup"].forEach(
            type => box.dispatchEvent(new KeyboardEvent(type, {key, bubbles: true, cancelable: true}))))"""
    )
    saved(page)
    assert decisions("focus") == [(seen, "real")]
    on_screen(page)
    box.click()
    page.keyboard.type("fx")
    expect(box).to_have_value(re.compile("fx"))
    expect(page.locator(".progress")).to_have_text("1 done, 1 left")
