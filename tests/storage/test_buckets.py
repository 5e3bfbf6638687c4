"""Roots, tables and backups in a bucket of a real S3 server."""

import subprocess
import sys
import zipfile
from collections import Counter
from threading import Barrier

import pandas as pd
import pytest

import fauxlens
from benchmarks.object_storage import manifest
from core.api.team import Team
from core.cli.main import app
from core.curation.export import export_images
from core.curation.splits.assign import split
from core.datasets.folder_names import subfolder_names
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions, list_roots
from core.errors import FauxlensError, UnreadableImageError, UsageError
from core.imaging.containers import read_bytes
from core.maintenance.backups import backup
from core.maintenance.check import check
from core.maintenance.relink import relink
from core.maintenance.restore import restore
from core.models import loading
from core.models.scoring import score_images, score_paths
from core.parallel import parallel_map
from core.workspace import Workspace
from workbench import guard
from workbench.locations import allowed_location

LABELS = "SELECT rel_path, label FROM images WHERE status = 'ok'"
ODD = [
    "a b+c.jpg",
    "ü雪.jpg",
    "a#1.jpg",
    "a?versionId=1.jpg",
    "*.jpg",
    "[1].jpg",
    "x//y.jpg",
    "%41.jpg",
    "blob",
]


def test_a_rescan_lists_every_page_and_reads_only_objects_with_a_new_etag(server, uploads, workspace, jpeg):
    server.page_size = 5
    server.put("uploads-old/real/99.jpg", jpeg(99))
    assert ingest(workspace, [uploads + "/"]).added == 12
    assert list(list_roots(workspace)) == [uploads]
    server.put("uploads/real/0.jpg", jpeg(0))  # newer, with the same ETag
    server.requests.clear()
    assert ingest(workspace).read == 0
    assert server.requests == [("LIST", "uploads/")] * 3

    server.put("uploads/real/1.jpg", jpeg(50))
    server.delete("uploads/real/2.jpg")
    found = ingest(workspace)
    assert (found.read, found.changed, found.missing) == (1, 1, 1)


@pytest.mark.parametrize("spelling", ["{key}", "{root}/{key}"])
def test_odd_keys_are_read_and_matched_with_their_rows(server, workspace, jpeg, query, spelling):
    root = f"{server.url}/my set #1/[x]*"
    for number, key in enumerate([*ODD, "/top.jpg", ".hidden/1.jpg", "../1.jpg"]):
        server.put(f"my set #1/[x]*/{key}", jpeg(number))
    for marker in ("", "x/", "empty/"):
        server.put(f"my set #1/[x]*/{marker}", b"")
    labels = {key: ("real", "fake")[number % 2] for number, key in enumerate(ODD)}
    rows = "".join(f"{spelling.format(root=root, key=key)},{label}\n" for key, label in labels.items())
    server.put("my set #1/[x]*/labels.csv", f"path,label\n{rows}".encode())
    found = ingest(workspace, [root])
    assert (found.files, found.unreadable, found.unmatched_rows, found.skipped) == (len(ODD) + 1, 0, 0, {})
    assert dict(query(workspace, LABELS)) == labels | {"/top.jpg": None}
    assert [read_bytes(f"{root}/{key}") for key in ODD] == [jpeg(number) for number in range(len(ODD))]


def test_a_named_table_may_be_in_a_bucket_or_in_memory(server, workspace, jpeg, query):
    for number, key in enumerate(["set/a/1.jpg", "set/a/2.jpg", "set/b/1.jpg"]):
        server.put(key, jpeg(number))
    server.put("tables/t.csv", b"path,label\na/1.jpg,real\nb/1.jpg,fake\n")
    opened, root = fauxlens.open(workspace.root), f"{server.url}/set/a"
    assert opened.ingest(root, labels=f"{server.url}/tables/t.csv", assign_splits=False).unmatched_rows == 1
    opened.ingest(root, labels=pd.DataFrame({"path": ["2.jpg"], "label": ["fake"]}), assign_splits=False)
    assert dict(query(workspace, LABELS)) == {"1.jpg": "real", "2.jpg": "fake"}


def test_layouts_archives_and_inner_roots_are_read_as_on_disk(server, tmp_path, image_tree, jpeg):
    counts = dict.fromkeys(["train/real/a", "train/real/a-b", "train/fake/x", "val/real/a", "val/fake/x"], 2)
    folder = image_tree(tmp_path / "set", counts, size=48)
    with zipfile.ZipFile(folder / "train/fake/y.zip", "w") as archive:
        archive.writestr("1.jpg", jpeg(101))
        archive.writestr("deep/2.jpg", jpeg(102))
    rows = pd.DataFrame({"image": [jpeg(103), jpeg(104)], "label": ["real", "fake"], "camera": ["p", "q"]})
    rows.to_parquet(folder / "val/rows.parquet")
    (folder / "val/broken.zip").write_bytes(b"PK")
    (folder / "alone.jpg").write_bytes(jpeg(105))
    manifests = []
    for root in (folder.as_posix(), server.put_folder(folder, "set")):
        workspace = Workspace(tmp_path / f"workspace-{len(manifests)}")
        ingest(workspace, [f"{root}/train", f"{root}/val", f"{root}/alone.jpg"])
        assert ingest(workspace, [f"{root}/train/fake/x"], RootOptions(generator="z")).read == 0
        split(workspace)
        manifests.append(manifest(workspace, root))
    assert manifests[0] == manifests[1] and len(manifests[0]["pictures"]) == 15
    assert subfolder_names(root) == subfolder_names(str(folder))


def test_objects_that_cannot_be_used_say_why(server, uploads, workspace, jpeg, query):
    server.put("uploads/shard.tar", bytes(1024))
    server.put("uploads/cold.jpg", jpeg(20), storage="GLACIER")
    assert ingest(workspace, [uploads]).unreadable == 2
    reasons = dict(query(workspace, "SELECT rel_path, status FROM images"))
    assert "no index" in reasons["shard.tar"] and "restore it" in reasons["cold.jpg"]
    with pytest.raises(UnreadableImageError, match="missing"):
        read_bytes(f"{uploads}/gone.zip/1.jpg")
    with pytest.raises(FauxlensError, match="no images in"):
        ingest(workspace, [f"{server.url}/misspelt"])


@pytest.mark.parametrize(("local", "chunk"), [("inline", 1), ("inline", 12), ("threads", 6)])
def test_downloads_overlap_and_none_is_repeated(server, uploads, jpeg, monkeypatch, local, chunk):
    monkeypatch.setenv("FAUXLENS_WORKERS", "2")
    together = Barrier(4, timeout=120)  # a request is answered only once three more are waiting

    def wait(*_):
        together.wait()

    server.intercept = wait
    paths = [
        f"{uploads}/{'real' if number < 6 else 'fake'}/{number}.jpg"
        for number in range(4 if chunk == 1 else 12)
    ]
    read = list(parallel_map(read_bytes, paths, local=local, chunk=chunk, reads=lambda path: [path]))
    assert read == [jpeg(number) for number in range(len(paths))]
    assert set(Counter(server.requests).values()) == {1}


def test_a_folder_can_be_relinked_to_a_bucket_then_checked_and_exported(
    server, tmp_path, image_tree, workspace, query
):
    folder = image_tree(tmp_path / "images", {"real": 4, "fake": 4}, size=48)
    ingest(workspace, [folder])
    split(workspace)
    before = query(workspace, "SELECT id, picture_id, split FROM images")
    with pytest.raises(FauxlensError, match="does not hold the files"):
        relink(workspace, folder, f"{server.url}/images")
    assert relink(workspace, folder, server.put_folder(folder, "images")).matched == 8
    folder.rename(tmp_path / "gone")
    assert ingest(workspace).added == 0
    assert query(workspace, "SELECT id, picture_id, split FROM images") == before
    assert check(workspace).ok
    assert export_images(workspace, tmp_path / "export").images == 8


def test_objects_score_as_their_files_do(server, trained, tmp_path, image_tree):
    folder, model = image_tree(tmp_path / "new", {"a": 2}, size=48), loading.load(trained, None)
    rows = list(score_paths(model, [server.put_folder(folder, "new")]))
    expected = [row.probability for row in score_paths(model, [folder])]
    assert [row.probability for row in rows] == expected and None not in expected
    assert list(score_images(model, [row.path for row in rows])) == rows
    with pytest.raises(FauxlensError, match="no object"):
        list(score_paths(model, [folder, f"{server.url}/misspelt"]))


@pytest.mark.parametrize("in_bucket", [True, False])
def test_a_backup_restores_whole_and_replaces_nothing(server, trained, tmp_path, dump, in_bucket):
    saved = backup(trained, f"{server.url}/backups [1]/" if in_bucket else tmp_path / "backups")
    restored = Workspace(tmp_path / "restored")
    assert restore(restored, saved.path).models == saved.models == ["forensic-1"]
    assert dump(restored) == dump(trained) and check(restored, files=False).ok
    assert sorted(path.name for path in restored.root.iterdir())[0] == "data"
    with pytest.raises(UsageError, match="already holds"):
        restore(restored, saved.path)


def test_a_damaged_or_misnamed_backup_restores_nothing(server, workspace, tmp_path):
    saved, new = backup(workspace, server.url).path, Workspace(tmp_path / "new")
    with pytest.raises(UsageError, match=f"newest one there is {saved}"):
        restore(new, server.url)
    server.put("cut.backup", read_bytes(saved)[:-100])
    with pytest.raises(FauxlensError, match="damaged"):
        restore(new, f"{server.url}/cut.backup")
    with pytest.raises(FauxlensError, match="not a backup"):
        restore(new, tmp_path)
    assert not any(new.root.iterdir())


def test_local_files_need_no_s3_library(tmp_path, jpeg):
    (tmp_path / "1.jpg").write_bytes(jpeg(1))
    script = (
        "import sys; from core.datasets.scan import scan; from core.imaging.containers import read_bytes;"
        "assert [read_bytes(found.path) for found in scan(sys.argv[1:])];"
        "assert not {'fsspec', 's3fs', 'botocore'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_a_url_where_only_a_local_path_can_stand_is_refused(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAUXLENS_WORKSPACE", str(workspace.root))
    for arguments in (["export", "s3://bucket/all.csv"], ["--workspace", "s3://bucket", "ingest", "."]):
        with pytest.raises(UsageError, match="must be local"):
            app(arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["workspace"]


def test_a_shared_workbench_takes_only_its_listed_prefixes(monkeypatch):
    monkeypatch.setattr(guard, "team", lambda: Team("X-User", buckets=("s3://bucket/open/",)))
    assert allowed_location(' "s3://bucket/open/new/" ') == "s3://bucket/open/new"
    for text in ("s3://bucket", "s3://bucket/open-not", "s3://bucket/open/../shut", "s3://other/open", "/"):
        with pytest.raises(FauxlensError, match="outside"):
            allowed_location(text)
