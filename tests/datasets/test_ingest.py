import json
import os
import shutil
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from core.datasets import ingest as module
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions, list_roots
from core.errors import FauxlensError
from core.imaging.edits import encode
from core.imaging.loader import load
from core.manifest.decisions import decide, undo
from core.workspace import Workspace


@pytest.fixture
def images(image_tree, tmp_path):
    return image_tree(tmp_path / "images", {"real/camera": 2, "fake/alpha": 2})


@pytest.fixture
def labels(workspace, query):
    def by_name():
        rows = query(workspace, "SELECT path, label FROM v_images WHERE status = 'ok'")
        return {os.path.basename(path): label for path, label in rows}

    return by_name


def test_a_second_ingest_reads_nothing_and_changes_nothing(workspace, images, query):
    assert ingest(workspace, [images]).added == 4
    before = query(workspace, "SELECT * FROM v_images")
    assert ingest(workspace).read == 0
    assert query(workspace, "SELECT * FROM v_images") == before


def test_a_moved_file_keeps_its_id_and_takes_its_new_label(workspace, images, query):
    ingest(workspace, [images])
    [(image,)] = query(workspace, "SELECT image_id FROM v_images WHERE path LIKE '%/0.jpg'")
    (images / "real/camera/0.jpg").rename(images / "fake/alpha/0.jpg")
    result = ingest(workspace)
    assert (result.moved, result.missing, result.added) == (1, 0, 0)
    assert query(workspace, "SELECT label, generator FROM v_images WHERE image_id = ?", image) == [
        ("fake", "alpha")
    ]


def test_the_same_bytes_under_both_labels_conflict_until_one_goes(workspace, images, labels):
    twin = shutil.copy(images / "real/camera/0.jpg", images / "fake/alpha/twin.jpg")
    assert ingest(workspace, [images]).conflicts == 2
    assert (labels()["0.jpg"], labels()["twin.jpg"]) == (None, None)
    os.remove(twin)
    assert ingest(workspace).missing == 1
    assert labels()["0.jpg"] == "real"


def test_a_decision_survives_a_move_and_never_passes_to_other_bytes(workspace, images, labels, query, photo):
    ingest(workspace, [images])
    shown = dict(query(workspace, "SELECT id, picture_id FROM images WHERE rel_path LIKE '%/0.jpg'"))
    action = decide(workspace, shown, "fake", "first", "browse")
    (images / "real/camera/0.jpg").rename(images / "real/camera/renamed.jpg")
    photo(99).save(images / "real/camera/0.jpg")
    ingest(workspace)
    assert (labels()["renamed.jpg"], labels()["0.jpg"]) == ("fake", "real")
    assert query(workspace, "SELECT path FROM v_reviews JOIN v_images USING (image_id)")[0][0].endswith(
        "renamed.jpg"
    )
    undo(workspace, action, "first")
    assert labels()["renamed.jpg"] == "real"


def test_a_file_replaced_with_its_size_and_date_kept_is_noticed(workspace, tmp_path, photo):
    path = tmp_path / "one.bmp"
    photo(1).save(path)
    ingest(workspace, [path])
    status = path.stat()
    photo(2).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert ingest(workspace).changed == 1


def test_bad_files_get_reasons_and_stop_nothing(workspace, images, query):
    data = (images / "real/camera/0.jpg").read_bytes()
    bad = {"empty.JPEG": b"", "half.jpg": data[: len(data) // 2], "page.png": b"<html>", "cut.zip": b"PK\3\4"}
    for name, content in (bad | {"._0.jpg": b"fork", "notes.txt": b"text"}).items():
        (images / name).write_bytes(content)
    (images / "dangling.jpg").symlink_to("nowhere")
    (images / "loop").symlink_to(images)
    (images / os.fsdecode(b"caf\xe9.jpg")).write_bytes(data)
    assert ingest(workspace, [images]).unreadable == 6
    reasons = [
        row[0] for row in query(workspace, "SELECT status FROM v_images WHERE status != 'ok' ORDER BY path")
    ]
    for reason, expected in zip(
        reasons, ["UTF-8", "archive", "cannot be", "empty", "truncated", "not a"], strict=True
    ):
        assert expected in reason


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_roots_list_each_file_once(workspace, images, query, order):
    steps = [
        (images, RootOptions()),
        (images / "fake", RootOptions(generator="named")),
        (images / "real", None),
    ]
    for path, options in steps[::order]:
        ingest(workspace, [path], options)
    assert ingest(workspace).read == 0
    rows = query(
        workspace, "SELECT status, label, generator, source, count(*) FROM v_images GROUP BY 1, 2, 3, 4"
    )
    assert rows == [("ok", "fake", "named", None, 2), ("ok", "real", None, "camera", 2)]


def test_a_root_remembers_its_options_until_reset(workspace, image_tree, tmp_path, labels):
    folder = image_tree(tmp_path / "photos", {"": 1})
    ingest(workspace, [folder], RootOptions(label="real"))
    image_tree(folder, {"": 1}, seed=1)
    ingest(workspace, [folder])
    assert list(labels().values()) == ["real", "real"]
    ingest(workspace, [folder], reset=True)
    assert list(labels().values()) == [None, None]


@pytest.mark.parametrize("mount_point_stays", [True, False])
def test_a_vanished_root_changes_nothing_until_retired(workspace, images, labels, mount_point_stays):
    ingest(workspace, [images])
    shutil.rmtree(images)
    if mount_point_stays:
        images.mkdir()
    with pytest.raises(FauxlensError, match="nothing was changed"):
        ingest(workspace)
    assert len(labels()) == 4
    assert ingest(workspace, [images], RootOptions(retired=True)).missing == 4


def test_a_rotating_root_may_be_empty(workspace, images):
    ingest(workspace, [images], RootOptions(rotating=True))
    shutil.rmtree(images)
    images.mkdir()
    assert ingest(workspace).missing == 4


def test_bad_input_creates_no_workspace(tmp_path):
    (tmp_path / "nothing").mkdir()
    for path, message in (("nothing", "no images"), ("absent", "no folder")):
        with pytest.raises(FauxlensError, match=message):
            ingest(Workspace(tmp_path / "new"), [tmp_path / path])
    assert not (tmp_path / "new").exists()


def test_a_bad_table_is_not_remembered(workspace, images, tmp_path):
    ingest(workspace, [images])
    with pytest.raises(FauxlensError, match="missing"):
        ingest(workspace, [images], RootOptions(labels=str(tmp_path / "absent.csv")))
    assert list_roots(workspace) == {str(images): RootOptions()}


def test_an_interrupted_ingest_goes_on_where_it_stopped(workspace, images, monkeypatch):
    store, calls = module.store_files, iter([True, True, False])

    def dying(*arguments):
        counts = store(*arguments)
        if not next(calls, True):
            raise KeyboardInterrupt
        return counts

    monkeypatch.setattr(module, "ROWS_A_COMMIT", 1)
    monkeypatch.setattr(module, "store_files", dying)
    with pytest.raises(KeyboardInterrupt):
        ingest(workspace, [images])
    result = ingest(workspace)
    assert (result.files, result.read) == (4, 2)


def test_a_zip_is_read_in_place_with_the_table_inside_it(workspace, tmp_path, photo, labels, query):
    with zipfile.ZipFile(tmp_path / "shard_0.zip", "w") as archive:
        archive.writestr("deep/labels.csv", "image_name,label\na.png,1\nb.png,0\n")
        archive.writestr("deep/images/a.png", encode(photo(1), "PNG"))
        archive.writestr("deep\\images\\b.png", encode(photo(2), "PNG"))
    with pytest.raises(FauxlensError, match="--fake-value"):
        ingest(workspace, [tmp_path / "shard_0.zip"])
    ingest(workspace, [tmp_path / "shard_0.zip"], RootOptions(fake_value="1"))
    assert labels() == {"a.png": "fake", "b.png": "real"}
    [(path,)] = query(workspace, "SELECT path FROM v_images WHERE label = 'real'")
    assert load(path).image.tobytes() == photo(2).tobytes()


@pytest.mark.parametrize(
    ("name", "size", "reason"),
    [
        ("../a.png", 9, "escapes"),
        ("/a.png", 9, "escapes"),
        ("..\\a.png", 9, "escapes"),
        ("a.png", 3 * 10**8, "expands"),
    ],
)
def test_dangerous_archives_are_refused(workspace, tmp_path, query, name, size, reason):
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, bytes(size))
    assert ingest(workspace, [tmp_path / "set.zip"]).unreadable == 1
    assert reason in query(workspace, "SELECT status FROM v_images")[0][0]


@pytest.mark.parametrize("named", [True, False])
def test_parquet_rows_are_images(workspace, tmp_path, photo, query, named):
    cells = [{"bytes": encode(photo(n), "PNG"), "path": None} for n in range(3)]
    table = pa.table({"image": cells, "binary_label": [1, 0, 1]})
    if named:
        features = {"binary_label": {"names": ["ai", "real"]}}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, tmp_path / "train-0.parquet", row_group_size=2)
    ingest(workspace, [tmp_path / "train-0.parquet"], RootOptions(fake_value=None if named else "0"))
    rows = query(workspace, "SELECT path, label, declared_split FROM v_images")
    assert [row[1:] for row in rows] == [("real", "train"), ("fake", "train"), ("real", "train")]
    assert load(rows[2][0]).image.tobytes() == photo(2).tobytes()


def test_the_command_reports_json_and_exit_statuses(cli, images, tmp_path):
    (images / "empty.jpg").touch()
    assert (missing := cli("split")).returncode == 1
    assert str(tmp_path / "workspace") in missing.stderr
    assert json.loads(cli("ingest", images, "--json", check=True).stdout)["unreadable"] == 1
    unknown = cli("split", "--hold-out", "beta")
    assert (unknown.returncode, "alpha, camera" in unknown.stderr) == (2, True)
    with Workspace(tmp_path / "workspace").lock():
        assert cli("ingest").returncode == 75
