import io
import os
import struct
import sys
import tarfile
import zipfile
import zlib
from types import SimpleNamespace

import pytest

from core.datasets.ingest import ingest
from core.datasets.scan import scan, walk
from core.errors import FauxlensError
from core.imaging.containers import read_bytes
from core.imaging.edits import encode
from core.storage.files import file_stamp


def write_tar(path, files, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(data, str):
                info.type, info.linkname, data = tarfile.LNKTYPE, data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


@pytest.fixture
def jpegs(photo):
    return [encode(photo(seed, 32), "JPEG") for seed in range(3)]


def test_a_tar_is_read_in_place(workspace, tmp_path, jpegs, query):
    long = f"fake/alpha/{'é' * 120}.jpg"
    files = {"./real/a.jpg": jpegs[0], long: jpegs[1], "real/b.jpg": "./real/a.jpg", "real/._a.jpg": b"x"}
    tar = write_tar(tmp_path / "set.tar", files)
    ingest(workspace, [tar])
    rows = query(workspace, "SELECT path, label FROM v_images WHERE status = 'ok' ORDER BY path")
    assert rows == [(f"{tar}/{long}", "fake"), (f"{tar}/real/a.jpg", "real"), (f"{tar}/real/b.jpg", "real")]
    assert [read_bytes(path) for path, _ in rows] == [jpegs[1], jpegs[0], jpegs[0]]
    assert ingest(workspace).read == 0
    write_tar(tar, {"real/c.jpg": jpegs[2]}, "a")
    assert ingest(workspace).added == 1


def test_a_webdataset_shard_lists_its_sidecars_apart(tmp_path, jpegs):
    tar = write_tar(tmp_path / "shard-000.tar", {"0001.jpg": jpegs[0], "0001.cls": b"1", "0001.json": b"{}"})
    assert [found.kind for found in walk(str(tar))] == ["other", "image", "other"]
    assert read_bytes(f"{tar}/0001.cls") == b"1"


@pytest.mark.parametrize("into_second_member", [0, 100, 600])
def test_a_tar_that_is_cut_short_stops_the_scan_and_loses_nothing(
    workspace, tmp_path, jpegs, into_second_member
):
    (folder := tmp_path / "shards").mkdir()
    tar = write_tar(folder / "set.tar", {"real/a.jpg": jpegs[0], "real/b.jpg": jpegs[1]})
    ingest(workspace, [folder])
    with tarfile.open(tar) as archive:
        length = archive.getmember("real/b.jpg").offset + into_second_member
    os.truncate(tar, length)
    with pytest.raises(FauxlensError, match=r"nothing was changed.*incomplete archive"):
        ingest(workspace)


def test_archives_that_cannot_be_read_in_place_say_why(tmp_path, jpegs):
    write_tar(tmp_path / "a.tar.gz", {"a.jpg": jpegs[0]}, "w:gz")
    write_tar(tmp_path / "b.tar", {"../a.jpg": jpegs[0]})
    whole = write_zip(tmp_path / "c.zip", {"a.jpg": jpegs[0]}).read_bytes()
    (tmp_path / "c.zip").write_bytes(whole[:-18] + struct.pack("<HH", 1, 1) + whole[-14:])  # part 2 of 2
    (tmp_path / "d.zip.001").write_bytes(whole[:100])
    causes = "compressed tar", "escapes its folder", "split zip", "split zip"
    assert all(cause in found.problem for cause, found in zip(causes, scan([tmp_path]), strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
def test_zip_names_without_the_utf8_flag(tmp_path, jpegs, encoding):
    name = "表示写真.jpg"  # in cp932, the second byte of the first character is a backslash
    stored = name.encode(encoding)
    info = zipfile.ZipInfo("x" * len(stored))
    if encoding != "utf-8":
        field = struct.pack("<BI", 1, zlib.crc32(stored)) + name.encode()
        info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    path = write_zip(tmp_path / "a.zip", {info: jpegs[0]})
    path.write_bytes(path.read_bytes().replace(info.filename.encode(), stored))
    assert [found.path for found in scan([path])] == [f"{path}/{name}"]
    assert read_bytes(f"{path}/{name}") == jpegs[0]


@pytest.mark.parametrize("container", ["", "set.zip", "set.tar"])
def test_images_without_a_suffix_are_found_by_their_first_bytes(tmp_path, photo, container):
    formats = "JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"
    images = {format.lower(): encode(photo(1, 16), format) for format in formats}
    images |= dict.fromkeys(["a.jpg_large", "photo.2024", "upload.bin"], images["jpeg"])
    files = images | {"LICENSE": b"BMW owns these pictures", "empty": b"", "a.jpg.part": images["jpeg"]}
    if container:
        (write_zip if container.endswith("zip") else write_tar)(tmp_path / container, files)
    else:
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
    assert {found.path.rpartition("/")[2] for found in scan([tmp_path])} == set(images)


def test_on_windows_a_replaced_file_is_noticed_although_its_times_are_kept(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    before, after = (SimpleNamespace(st_mtime_ns=5, st_ctime_ns=7, st_ino=number) for number in (1, 2))
    assert file_stamp(before) != file_stamp(after)


def test_every_ordinary_image_is_read(workspace, shared, query):
    ingest(workspace, [shared / "ordinary/images"])
    rows = query(workspace, "SELECT path, status, blank FROM v_images")
    assert len(rows) == 11
    assert {row[1:] for row in rows} == {("ok", 0)}
    assert any(path.endswith("unflagged-names.zip/café写真.jpg") for path, *_ in rows)
