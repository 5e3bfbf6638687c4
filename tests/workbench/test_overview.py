from playwright.sync_api import expect

from core.workspace import Workspace


def test_from_nothing_to_findings_with_no_terminal_and_no_outside_request(
    page, workbench_server, image_tree, tmp_path
):
    folder = image_tree(tmp_path / "images", {"real/**camera**": 3, "fake/:smile: www.example.org": 3})
    url = workbench_server(Workspace(tmp_path / "workspace"))
    outside = []
    page.route(
        lambda address: not address.startswith(url), lambda route: outside.append(route.abort() or route)
    )
    page.goto(url)
    page.get_by_role("button", name="Add a folder").click()
    page.get_by_label("Folder, zip archive or Parquet file").fill(str(folder))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Only add").click()
    expect(page.get_by_text("It carries on")).to_be_visible()

    page.goto(url)
    expect(page.get_by_text("6 images")).to_be_visible()
    expect(page.get_by_role("button", name="Check and train")).to_be_enabled()
    said = page.get_by_test_id("stAlert")
    expect(said).to_contain_text("**camera**")
    expect(said).to_contain_text("smile")
    expect(said.locator("a")).to_have_count(0)
    page.locator("table.linked a").first.click()
    expect(page.get_by_text("3 images")).to_be_visible()
    assert outside == []
