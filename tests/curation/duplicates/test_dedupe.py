import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from core.curation.duplicates import clusters, edit_search
from core.curation.duplicates.dedupe import dedupe, unsearched
from core.curation.duplicates.separations import rejoin, separate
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
    add({f"{n}.png": photo(n, 32) for n in range(150)} | {"copy.png": ImageOps.mirror(photo(7, 32))})
    dedupe(workspace)
    assert clustered() == [["7.png", "copy.png"]]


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
    listed = clusters.by_harm(workspace, "all", 0, 10)
    harms = [(True, False, 2), (False, True, 2), (False, False, 4)]
    assert [(c.across, c.conflicting, c.files) for c in listed] == harms
    assert [member.files for member in clusters.members(workspace, listed[2].id, 0, 10)] == [4]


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


def test_a_file_replaced_since_ingest_is_named(workspace, add, photo, folder):
    add({"a.png": photo(1), "b.png": edits.jpeg(photo(1), 80), "c.png": photo(2)})
    shutil.copy(folder / "c.png", folder / "b.png")
    with pytest.raises(FauxlensError, match=r"b\.png: changed since it was added"):
        dedupe(workspace)
    assert unsearched(workspace) == 3


def test_an_empty_workspace_has_no_duplicates(workspace):
    assert dedupe(workspace).clusters == 0
