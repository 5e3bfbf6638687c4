"""A selection of members from a Zip64 archive in unequal parts."""

import io
import random
import zipfile
from contextlib import closing

import pytest

from core.datasets.downloads import joined
from core.datasets.downloads.download import download
from core.datasets.downloads.transfer import DownloadSession, Remote
from core.errors import FauxlensError


def members(count, size=3000):
    chance = random.Random(count)
    return {
        f"GenImage/ADM/train/ai/{n}.png": chance.randbytes(chance.randint(size // 2, size * 3 // 2))
        for n in range(count)
    }


def as_saved(everything, names):
    return {f"train/fake/ADM/{name.rpartition('/')[2]}": everything[name] for name in names}


def test_members_across_the_edges_of_parts_arrive_whole(world, workspace, plan, saved):
    everything = members(40)
    data, edges = world.genimage(everything)
    assert b"PK\x06\x06" in data[-200:]  # the Zip64 end record
    infos = zipfile.ZipFile(io.BytesIO(data)).infolist()
    across = [
        i.filename for i in infos for e in edges if i.header_offset < e < i.header_offset + i.compress_size
    ]
    assert len(across) == 3
    assert saved(download(workspace, "genimage", table=plan(across)).path) == as_saved(everything, across)


def test_one_percent_of_the_members_moves_under_three_percent_of_the_bytes(world, workspace, plan, saved):
    everything = members(2000)
    data, _ = world.genimage(everything)
    directory = len(data) - zipfile.ZipFile(io.BytesIO(data)).start_dir
    first, second = (random.Random(seed).sample(sorted(everything), 20) for seed in (1, 2))
    result = download(workspace, "genimage", table=plan(first))
    assert saved(result.path) == as_saved(everything, first)
    assert result.bytes_moved == world.sent < directory + 0.03 * len(data)

    world.requests.clear()
    download(workspace, "genimage", table=plan(second))
    assert world.sent < directory / 2  # the directory was cached


def test_neighbouring_members_share_a_request(world, workspace, plan):
    everything = members(300)
    world.genimage(everything)
    assert download(workspace, "genimage", table=plan(everything)).fetched == 300
    assert len(world.requests) < 20


def test_a_new_archive_of_the_same_size_is_not_read_with_the_old_directory(world, workspace, saved):
    world.files["/zips/val2017.zip"] = world.zip({"val2017/1.jpg": b"one"})
    download(workspace, "coco")
    world.files["/zips/val2017.zip"] = world.zip({"val2017/2.jpg": b"two"})
    assert saved(download(workspace, "coco").path)["real/2.jpg"] == b"two"


def test_a_member_that_stays_corrupt_is_never_saved(world, workspace, plan, saved):
    everything = members(10)
    world.genimage(everything, cuts=())
    good = everything[bad := "GenImage/ADM/train/ai/4.png"]
    world.fail(lambda body: body.replace(good, good[::-1]), times=99)
    result = download(workspace, "genimage", table=plan(everything))
    assert result.problems == [f"{bad} fails its checksum."]
    assert saved(result.path) == as_saved(everything, everything.keys() - {bad})

    world.fault = lambda *_: None
    assert download(workspace, "genimage", table=plan(everything)).fetched == 1
    assert saved(result.path) == as_saved(everything, everything)


def test_a_corrupt_directory_is_not_kept(world, workspace, plan):
    world.genimage(everything := members(10))
    world.fail(lambda body: body.replace(b"PK\1\2", b"XXXX"), when=lambda body: b"PK\1\2" in body)
    assert download(workspace, "genimage", table=plan(everything)).fetched == 10


def test_a_huge_archive_is_not_fetched_whole_when_ranges_are_ignored(world, workspace, plan, monkeypatch):
    data, _ = world.genimage(everything := members(10))
    monkeypatch.setattr(joined, "WHOLE_BYTES", len(data) - 1)
    world.ignore_ranges = True
    with pytest.raises(FauxlensError, match="does not answer range requests"):
        download(workspace, "genimage", table=plan(everything))
    assert sum(request.store for request in world.requests) == 1


def test_paths_that_the_archive_lacks_are_named(world, workspace, plan):
    world.genimage(everything := members(4))
    result = download(workspace, "genimage", table=plan([*everything, "GenImage/ADM/train/ai/typo.png"]))
    assert result.fetched == 4
    assert result.problems == ["GenImage/ADM/train/ai/typo.png is not an image in GenImage's archive."]


def test_a_missing_part_is_refused(world, workspace, plan):
    world.dataverse({"GenImage.z000": b"a", "GenImage.z002": b"c"})
    with pytest.raises(FauxlensError, match="every part"):
        download(workspace, "genimage", table=plan(["any"]))


def test_names_from_the_server_stay_in_the_folder_and_apart(world, workspace, saved):
    names = ["../../a.jpg", "x/A.jpg", "y/a.jpg", "/abs/b:c?.jpg", "..\\..\\d.jpg", "__MACOSX/._a.jpg"]
    world.files["/zips/val2017.zip"] = world.zip({name: name.encode() for name in names})
    files = saved(download(workspace, "coco").path)
    assert sorted(files.values()) == sorted(name.encode() for name in names[:-1])
    assert len({name.lower() for name in files}) == 5
    assert all(name.startswith("real/") and name.count("/") == 1 for name in files)


def test_joined_parts_read_like_one_file(world, tmp_path):
    chance, session = random.Random(0), DownloadSession(tmp_path)
    parts = [chance.randbytes(size) for size in (1, 50, 7, 300)]
    world.files |= {f"/{n}": part for n, part in enumerate(parts)}
    file = joined.Joined([Remote(session, f"{world.url}/{n}") for n in range(4)])
    reference = io.BytesIO(b"".join(parts))
    with closing(session.client):
        for _ in range(60):
            move = chance.choice(
                [(chance.randrange(400), 0), (chance.randrange(9), 1), (-chance.randrange(358), 2)]
            )
            size = chance.choice([-1, 0, 1, chance.randrange(120)])
            assert (file.seek(*move), file.read(size)) == (reference.seek(*move), reference.read(size))
            assert file.tell() == reference.tell()
