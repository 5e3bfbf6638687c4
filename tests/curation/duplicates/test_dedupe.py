import shutil
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from benchmarks.templates import inside, layouts
from core.curation.duplicates import edit_search, linking, listing
from core.curation.duplicates.confirmation import confirm
from core.curation.duplicates.dedupe import dedupe, unsearched
from core.curation.duplicates.faiss_index import faiss_index
from core.curation.duplicates.separations import rejoin, separate
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError, UsageError
from core.imaging import edits


def captioned(image):
    copy = image.copy()
    ImageDraw.Draw(copy).rectangle((0, image.height * 0.85, *image.size), "white")
    ImageDraw.Draw(copy).text((5, image.height * 0.87), "the same words on each", "black", font_size=12)
    return copy


EDITS = [
    lambda image: edits.jpeg(image, 30),
    lambda image: edits.scale(image, 0.5),
    lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    lambda image: image.convert("L"),
    lambda image: edits.crop(image, 0.85, 0.2, 0.9),
    lambda image: edits.crop(image, 0.7, 0.7, 0.1),
    lambda image: ImageOps.fit(image, (100, 100)),
    lambda image: ImageOps.expand(image, (20, 15)),
    lambda image: ImageOps.expand(ImageOps.crop(image, (20, 15)), (20, 15)),
    captioned,
    *(lambda image, way=way: image.transpose(way) for way in Image.Transpose),
]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "images"


@pytest.fixture
def add(workspace, folder):
    def save(images):
        for name, image in images.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            image.save(folder / name, "PNG")
        ingest(workspace, [folder])

    return save


@pytest.fixture
def clustered(workspace, query):
    sql = "SELECT group_concat(rel_path) FROM images WHERE cluster_id IS NOT NULL GROUP BY cluster_id"
    return lambda: sorted(sorted(names.split(",")) for (names,) in query(workspace, sql))


@pytest.mark.parametrize("first", ["originals", "copies", "both"])
def test_each_edit_is_found_whichever_comes_first(workspace, add, clustered, photo, first):
    originals = {f"{n:02}a.png": photo(n, (200, 150)) for n in range(len(EDITS))}
    copies = {f"{n:02}b.png": edit(originals[f"{n:02}a.png"]) for n, edit in enumerate(EDITS)}
    add({"originals": originals, "copies": copies, "both": originals | copies}[first])
    dedupe(workspace)
    add(originals | copies)
    assert dedupe(workspace).compared == (0 if first == "both" else len(EDITS))
    assert clustered() == [list(pair) for pair in zip(originals, copies, strict=True)]


def test_the_approximate_index_finds_copies_too(workspace, add, clustered, photo, monkeypatch):
    monkeypatch.setattr(edit_search, "EXACT_UP_TO", 0)
    copies = {"mirrored.png": ImageOps.mirror(photo(7, 64)), "cropped.png": photo(8, 64).crop((3, 9, 55, 61))}
    add({f"{n}.png": photo(n, 64) for n in range(150)} | copies)
    dedupe(workspace)
    assert clustered() == [["7.png", "mirrored.png"], ["8.png", "cropped.png"]]


def test_hashes_only_leaves_edited_copies_for_later(workspace, add, clustered, photo):
    add({"a.png": photo(1), "b.png": edits.jpeg(photo(1), 60), "c.png": ImageOps.mirror(photo(1))})
    dedupe(workspace, hashes_only=True)
    assert (clustered(), unsearched(workspace)) == ([["a.png", "b.png"]], 3)
    dedupe(workspace)
    assert (clustered(), unsearched(workspace)) == ([["a.png", "b.png", "c.png"]], 0)


def test_pictures_that_only_look_alike_stay_apart(workspace, add, clustered, photo):
    def with_own_detail(seed):
        grain = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (64, 64, 3), np.uint8))
        return Image.blend(photo(0, 256), grain.resize((256, 256)), 0.25)

    ramp = Image.linear_gradient("L")
    add(
        {f"flat-{colour}.png": Image.new("RGB", (64, 64), colour) for colour in ("red", "blue", "white")}
        | {f"ramp{n}.png": ramp.point(lambda v, n=n: v // n) for n in (1, 2)}
        | {f"horizon{n}.png": ramp.point(lambda v, n=n: 60 + 120 * (v > 120 + n)) for n in (0, 4)}
        | {f"framed{n}.png": captioned(ImageOps.expand(photo(n, 160), 20)) for n in range(1, 5)}
        | {f"same-layout{n}.png": with_own_detail(n) for n in range(3)}
        | {
            f"slanted{n}.png": photo(9, 128).transform(
                (100, 100), Image.AFFINE, (1, n, 7 - 50 * n, 0, 1, 9), 2
            )
            for n in (0, 0.14)
        }
        | {f"dot{n}.png": photo(n, (1, n)) for n in (1, 2, 300)}
    )
    dedupe(workspace)
    assert clustered() == []


def test_clusters_are_counted_and_sorted_by_harm(workspace, add, photo):
    add(
        {f"train/real/{name}.png": photo(1) for name in "abcd"}
        | {"train/real/e.png": photo(2), "train/fake/f.png": edits.jpeg(photo(2), 80)}
        | {"train/fake/g.png": photo(3), "test/fake/h.png": photo(3)}
    )
    found = dedupe(workspace)
    assert (found.clusters, found.clustered_images, found.identical_copies, found.largest) == (3, 8, 4, 4)
    listed = listing.by_harm(workspace, "all", 0, 10)
    harms = [(True, False, 2), (False, True, 2), (False, False, 4)]
    assert [(c.across, c.conflicting, c.files) for c in listed] == harms
    assert [member.files for member in listing.members(workspace, listed[2].id, 0, 10)] == [4]


def test_not_duplicates_holds_against_a_new_link_until_undone(workspace, add, clustered, photo, query):
    add({"a.png": photo(1), "b.png": edits.jpeg(photo(1), 50)})
    dedupe(workspace)
    pair = [id for (id,) in query(workspace, "SELECT id FROM pictures")]
    with pytest.raises(UsageError):
        separate(workspace, pair[:1], pair[:1], "first", "nothing")
    for _ in range(2):
        separate(workspace, pair, [], "first", "apart")
    assert clustered() == []
    add({"c.png": edits.jpeg(photo(1), 95)})
    dedupe(workspace)
    assert clustered() == [["a.png", "c.png"]]
    rejoin(workspace, "apart", "second")
    assert clustered() == [["a.png", "b.png", "c.png"]]
    assert query(workspace, "SELECT reviewer FROM separations") == [("first",)] * 2 + [("second",)] * 2


def test_a_file_that_comes_back_meets_those_added_meanwhile(workspace, add, clustered, photo, folder):
    add({"a.png": photo(1), "other.png": photo(2)})
    dedupe(workspace)
    (folder / "a.png").unlink()
    add({"b.png": ImageOps.mirror(photo(1))})
    dedupe(workspace)
    add({"a.png": photo(1)})
    dedupe(workspace)
    assert clustered() == [["a.png", "b.png"]]


@pytest.mark.parametrize("reason", ["missing", "changed since it was added"])
def test_a_file_that_goes_or_changes_is_set_aside_by_name(
    workspace, add, clustered, photo, folder, capsys, reason
):
    add({f"{n}{q}.png": edits.jpeg(photo(n), q) for n in (1, 2) for q in (60, 90)})
    (folder / "160.png").unlink()
    if reason != "missing":
        shutil.copy(folder / "290.png", folder / "160.png")
    dedupe(workspace)
    assert capsys.readouterr().err.count(f"Set aside {folder / '160.png'}: {reason}") == 1
    assert clustered() == [["160.png", "190.png"], ["260.png", "290.png"]]
    assert unsearched(workspace) == 1


@pytest.mark.parametrize("hashes_only", [True, False])
@pytest.mark.parametrize("searched_before", [True, False])
def test_a_copy_of_a_picture_that_has_gone_is_linked_to_it(
    workspace, add, clustered, photo, folder, query, hashes_only, searched_before
):
    chosen = EDITS[:2] if hashes_only else EDITS
    originals = {f"{n:02}a.png": photo(n, (200, 150)) for n in range(len(chosen))}
    add(originals)
    if searched_before:
        dedupe(workspace)
    for name in originals:
        (folder / name).unlink()
    copies = {f"{n:02}b.png": edit(originals[f"{n:02}a.png"]) for n, edit in enumerate(chosen)}
    add(copies | {f"other{n}.png": photo(100 + n) for n in range(10)})
    dedupe(workspace, hashes_only=hashes_only)
    ids = dict(query(workspace, "SELECT rel_path, picture_id FROM images"))
    expected = [(ids[original], ids[copy]) for original, copy in zip(originals, copies, strict=True)]
    assert sorted(query(workspace, "SELECT first_id, second_id FROM edges")) == sorted(expected)
    assert clustered() == []
    assert dedupe(workspace, hashes_only=hashes_only).compared == 0


@pytest.mark.parametrize("layout", layouts(Image.new("RGB", (1, 1))))
def test_only_true_copies_cluster_in_a_shared_layout(workspace, add, clustered, photo, layout):
    place = layouts(photo(0, 480))[layout]
    pages = {f"{n:02}.png": place(photo(n, 200)) for n in range(1, 13)}
    add(pages | {"copy.png": edits.jpeg(edits.scale(pages["02.png"], 0.7), 60)})
    dedupe(workspace)
    assert clustered() == [["02.png", "copy.png"]]


def test_a_copy_is_found_among_many_with_its_hash(workspace, add, clustered, photo, query):
    place = inside(photo(0, 256), 0.7, 0.1, 0.16, 0.16)
    add({f"{n:02}.png": place(photo(n)) for n in range(1, 31)})
    dedupe(workspace, hashes_only=True)
    add({f"copy{n}.png": edits.jpeg(place(photo(n)), 80) for n in (3, 17)})
    dedupe(workspace, hashes_only=True)
    assert query(workspace, "SELECT count(DISTINCT phash) < 15 FROM pictures") == [(1,)]
    assert clustered() == [["03.png", "copy3.png"], ["17.png", "copy17.png"]]


def test_another_photo_in_the_frame_of_one_that_has_gone_is_no_copy(workspace, add, photo, folder, query):
    place = layouts(photo(0))["app, small photo"]
    add({"gone.png": place(photo(1))})
    (folder / "gone.png").unlink()
    add({f"{n}.png": place(photo(n)) for n in range(2, 8)} | {"copy.png": edits.jpeg(place(photo(1)), 60)})
    dedupe(workspace)
    linked = "SELECT rel_path FROM images JOIN edges ON picture_id IN (first_id, second_id) ORDER BY 1"
    assert query(workspace, linked) == [("copy.png",), ("gone.png",)]


@pytest.mark.parametrize("copies", [30, 120])
def test_a_crowd_of_copies_costs_a_few_comparisons_each(
    workspace, add, clustered, photo, monkeypatch, copies
):
    compared = []
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    monkeypatch.setattr(linking, "PAIRS_A_TASK", 1)
    monkeypatch.setattr(linking, "confirm", lambda pair: compared.append(pair) or confirm(pair))
    add({f"{n}.png": edits.jpeg(photo(n % 2, 48), 35 + n // 2) for n in range(copies)})
    dedupe(workspace)
    assert [len(cluster) for cluster in clustered()] == [copies // 2] * 2
    assert len(compared) <= 2 * copies


def test_the_rest_of_a_cluster_holds_without_the_member_that_linked_it(
    workspace, add, clustered, photo, monkeypatch, query
):
    monkeypatch.setattr(linking, "ENOUGH_EDGES", 0)
    monkeypatch.setattr(linking, "PAIRS_A_TASK", 1)
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    add({f"{quality}.png": edits.jpeg(photo(1), quality) for quality in (50, 70, 90)})
    dedupe(workspace)
    first, second = map(set, query(workspace, "SELECT first_id, second_id FROM edges"))
    separate(workspace, first & second, first | second, "first", "apart")
    dedupe(workspace, hashes_only=True)
    assert [len(cluster) for cluster in clustered()] == [2]


def test_an_empty_workspace_has_no_duplicates(workspace):
    assert dedupe(workspace).clusters == 0


def test_copies_of_deleted_files_take_their_splits(ingested, tmp_path, query):
    placed = "SELECT rel_path, split FROM images WHERE status = 'ok'"
    before = dict(query(ingested, placed))
    for path in list((tmp_path / "images").rglob("*0.jpg")):
        edits.scale(Image.open(path), 0.8).save(path.with_suffix(".jpeg"), quality=80)
        path.unlink()
    ingest(ingested, [tmp_path / "images"])
    split(ingested)
    assert {name.replace(".jpeg", ".jpg"): side for name, side in query(ingested, placed)} == before


def test_faiss_stays_out_of_the_process_that_may_load_torch_and_a_dead_worker_is_replaced(
    workspace, add, clustered, photo
):
    with pytest.raises(FauxlensError, match="Run this again"), faiss_index(2, "IDMap,Flat", "L2") as index:
        index.process.kill()
        index.search(np.zeros((1, 2), np.float32), 1)
    add({"a.png": photo(1), "b.png": ImageOps.mirror(photo(1))})
    dedupe(workspace)
    assert clustered() == [["a.png", "b.png"]]
    assert "faiss" not in sys.modules
