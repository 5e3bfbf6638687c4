from playwright.sync_api import expect

from core.curation.duplicates.dedupe import dedupe
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.imaging import edits
from core.manifest.decisions import decide
from tests.pickers import menu_item


def test_a_person_keeps_one_undoes_it_and_separates(
    workspace, photo, tmp_path, workbench_server, page, query
):
    (folder := tmp_path / "images" / "real").mkdir(parents=True)
    photo(1, 128).save(folder / "large.png")
    edits.scale(photo(1, 128), 0.5).save(folder / "small.png")
    ingest(workspace, [folder])
    dedupe(workspace)
    labels = "SELECT label FROM v_images ORDER BY width DESC"

    page.goto(f"{workbench_server(workspace)}/clusters")
    menu_item(page, "This image", "Keep only this one").click()
    expect(page.get_by_text("excluded by a reviewer")).to_be_visible()
    assert query(workspace, labels) == [("real",), (None,)]

    page.get_by_role("button", name="Undo my last decision").click()
    expect(page.get_by_text("excluded by a reviewer")).to_be_hidden()
    assert query(workspace, labels) == [("real",), ("real",)]

    large = dict(query(workspace, "SELECT id, picture_id FROM images WHERE rel_path = 'large.png'"))
    decide(workspace, large, "real", "second", "test")
    menu_item(page, "This image", "Label fake").click()
    expect(page.get_by_text("reviewers disagree")).to_be_visible()

    menu_item(page, "Whole cluster", "Not duplicates").click()
    expect(page.get_by_text("Marked as not duplicates (1)")).to_be_visible()
    assert dedupe(workspace).clusters == 0


def test_keeping_one_copy_of_a_leak_names_it_and_can_be_restored(
    workspace, photo, image_tree, tmp_path, workbench_server, page, query
):
    folder = image_tree(tmp_path / "images", {"train/real": 3, "test/real": 3})
    photo(50, 128).save(folder / "train/real/copy.png")
    edits.scale(photo(50, 128), 0.75).save(folder / "test/real/copy.png")
    ingest(workspace, [folder])
    split(workspace)
    copies = "SELECT label_state, split FROM images WHERE rel_path LIKE '%copy.png' ORDER BY rel_path"

    page.goto(f"{workbench_server(workspace)}/clusters")
    expect(page.get_by_text("so test/real/copy.png is the one to keep")).to_be_visible()
    menu_item(page, "This image", "Keep only the copy in test").click()
    expect(page.get_by_text("Handled: one copy kept")).to_be_visible()
    split(workspace)
    assert query(workspace, copies) == [("declared", "test"), ("exclude", None)]

    page.reload()
    page.get_by_role("button", name="Restore excluded copies").click()
    expect(page.get_by_text("declared in two splits")).to_be_visible()
    assert query(workspace, copies) == [("declared", "test"), ("declared", None)]
