import hashlib
import json
import random
import shutil
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from core.datasets.downloads.catalogue import SETS
from core.datasets.downloads.download import balanced, download, verify
from core.datasets.downloads.sources import Item, Place
from core.datasets.roots import list_roots
from core.errors import BusyError, FauxlensError, UsageError
from tests.pickers import option


@pytest.fixture
def coco(world):
    """Ten images, far enough apart for each to need a request. Returns what the folder should hold."""
    chance, members = random.Random(0), {}
    for n in range(10):
        members |= {f"val2017/{n}.jpg": chance.randbytes(2000), f"val2017/{n}.txt": chance.randbytes(5000)}
    world.files["/zips/val2017.zip"] = world.zip(members)
    return {f"real/{n}.jpg": members[f"val2017/{n}.jpg"] for n in range(10)}


def test_provenance_has_each_files_address_time_and_hash(coco, world, workspace):
    record = json.loads((download(workspace, "coco").path / "provenance.json").read_text())
    assert record["terms"] == SETS["coco"].terms
    assert {name: file["sha256"] for name, file in record["files"].items()} == {
        name: hashlib.sha256(data).hexdigest() for name, data in coco.items()
    }
    assert record["files"]["real/3.jpg"]["address"] == f"{world.url}/zips/val2017.zip#val2017/3.jpg"
    assert datetime.fromisoformat(record["files"]["real/3.jpg"]["time"]) <= datetime.now(UTC)


def test_an_interrupted_download_registers_nothing_and_then_fetches_only_the_rest(
    coco, world, workspace, saved
):
    world.fail(lambda _: 503, times=99, when=lambda body: coco["real/9.jpg"] in body)
    with pytest.raises(FauxlensError, match="resumes"):
        download(workspace, "coco")
    assert list_roots(workspace) == {}
    kept = saved(workspace.data_dir / "downloads" / "coco")
    assert 0 < len(kept) < 10

    world.fault = lambda *_: None
    result = download(workspace, "coco")
    assert (result.fetched, saved(result.path)) == (10 - len(kept), coco)
    assert list_roots(workspace) == {result.path.as_posix(): SETS["coco"].options}
    assert not (result.path / ".partial").exists()


def test_verify_finds_changes_offline_and_a_download_mends_them(coco, world, workspace, saved):
    with pytest.raises(FauxlensError, match="Nothing has been downloaded"):
        verify(workspace, "coco")
    folder = download(workspace, "coco").path
    assert verify(workspace, "coco").damaged == []
    (folder / "real/1.jpg").write_bytes(coco["real/1.jpg"][::-1])
    (folder / "real/2.jpg").unlink()
    world.requests.clear()
    for _ in range(2):
        assert verify(workspace, "coco").damaged == ["real/1.jpg", "real/2.jpg"]
    assert world.requests == []
    assert download(workspace, "coco").fetched == 2
    assert (saved(folder), verify(workspace, "coco").damaged) == (coco, [])


def test_too_little_space_is_refused_before_any_image(coco, workspace, monkeypatch, saved):
    folder = download(workspace, "coco", limit=2).path
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10_000))
    with pytest.raises(FauxlensError, match="Free some space"):
        download(workspace, "coco")
    assert len(saved(folder)) == 2


def test_a_folder_of_other_files_or_of_another_set_is_left_alone(coco, workspace, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "1.jpg").write_bytes(b"mine")
    with pytest.raises(FauxlensError, match="holds other files"):
        download(workspace, "coco", to=mine)
    assert [path.name for path in mine.iterdir()] == ["1.jpg"]
    download(workspace, "coco", to=tmp_path / "sets")
    with pytest.raises(FauxlensError, match="holds coco"):
        download(workspace, "cifake", to=tmp_path / "sets")


def test_two_downloads_cannot_share_a_folder(coco, workspace):
    with FileLock(download(workspace, "coco", limit=2).path / ".lock"), pytest.raises(BusyError):
        download(workspace, "coco")


def test_a_lower_limit_deletes_nothing_and_says_so(coco, workspace, saved):
    download(workspace, "coco")
    result = download(workspace, "coco", limit=4)
    assert saved(result.path) == coco
    assert "keeps 6 more" in result.sentences[1]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cocoa", {}, "Choose one of: cifake"),
        ("coco", {"limit": 0}, "2 or more"),
        ("raise", {}, "needs --table"),
        ("coco", {"table": "list.csv"}, "takes no --table"),
    ],
)
def test_wrong_usage_is_refused_before_any_request(name, options, message, world, workspace):
    with pytest.raises(UsageError, match=message):
        download(workspace, name, **options)
    assert world.requests == []


def test_balance_holds_for_any_counts():
    @given(st.integers(1, 30), st.integers(1, 30), st.integers(2, 70))
    def check(real, fake, limit):
        labels = ["real"] * real + ["fake"] * fake
        items = [Item(str(n), "", Place(label), 0, n, n * 37 % 11) for n, label in enumerate(labels)]
        chosen, each = balanced(items, limit), min(real, fake, limit // 2)
        assert Counter(item.place.label for item in chosen) == {"real": each, "fake": each}
        assert set(chosen) <= set(balanced(items[::-1], limit + 2))

    check()


def test_the_command_lists_downloads_and_verifies(coco, cli, tmp_path):
    assert [row["name"] for row in json.loads(cli("download", "--json").stdout)] == list(SETS)
    assert json.loads(cli("download", "coco", "--limit", 3, "--json").stdout)["real"] == 3
    next((tmp_path / "workspace/data/downloads/coco/real").iterdir()).unlink()
    checked = cli("download", "coco", "--verify")
    assert checked.returncode == 1
    assert "1 of 3 files" in checked.stdout


def test_the_workbench_downloads_as_a_job(coco, workspace, workbench_server, page, saved):
    page.goto(workbench_server(workspace) + "/add_images")
    page.get_by_role("tab", name="A public data set").click()
    option(page, "Data set", "COCO", exact=False).click()
    page.get_by_role("button", name="Download coco").click()
    expect(page.get_by_text("Download coco: done.")).to_be_visible()
    expect(page.get_by_role("button", name="Rescan, check and train")).to_be_enabled()
    assert saved(workspace.data_dir / "downloads" / "coco") == coco
