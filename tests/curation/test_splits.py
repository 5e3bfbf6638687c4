import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.curation.splits.assign import split
from core.curation.splits.plan import FileKind, SplitSettings, plan
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.imaging.edits import jpeg
from core.imaging.loader import load
from core.manifest.decisions import decide
from core.manifest.tables.images import protection

SPLITS = "SELECT path, split FROM v_images"
LEAKS = "SELECT group_id FROM v_images GROUP BY group_id HAVING count(DISTINCT split) > 1"


def sides(kinds, groups=None, seed=0):
    distinct = list(dict.fromkeys(kinds))
    kind = np.array([distinct.index(k) for k in kinds])
    draw = np.random.default_rng(0).integers(1 << 60, size=len(kinds))
    group = np.array(groups or range(len(kinds)))
    outcomes, index = plan(distinct, kind, group, draw, SplitSettings(seed=seed))
    return [outcomes[i][0] for i in index]


def test_each_stratum_gets_its_shares_and_the_seed_decides_which():
    kinds = [FileKind("fake", "alpha")] * 200 + [FileKind("real")] * 20
    assert Counter(sides(kinds)[:200]) == {"train": 140, "val": 30, "test": 30}
    assert Counter(sides(kinds)[200:]) == {"train": 14, "val": 3, "test": 3}
    assert sides(kinds) == sides(kinds) != sides(kinds, seed=1)


def test_many_tiny_categories_still_fill_val_and_test():
    counts = Counter(sides([FileKind("real", category=str(n)) for n in range(1000)]))
    assert 100 < counts["val"] < 200
    assert 100 < counts["test"] < 200


OWN = [None, ("train", "val"), ("train",), ("val",), ("test",), ("test_x",)]
FILES = st.lists(
    st.tuples(st.sampled_from(["real", "fake", None]), st.sampled_from(OWN)), min_size=1, max_size=25
)


@given(FILES, st.randoms(use_true_random=False))
def test_as_groups_merge_and_part_none_crosses_and_nothing_moves_towards_training(files, random):
    kinds = [FileKind(label, allowed=own, declared=True) if own else FileKind(label) for label, own in files]
    for _ in range(4):
        groups = [random.randrange(len(kinds)) for _ in kinds]
        placed = sides(kinds, groups)
        assert len({pair for pair in zip(groups, placed, strict=True) if pair[1]}) == len(
            {group for group, side in zip(groups, placed, strict=True) if side}
        )
        for kind, side in zip(kinds, placed, strict=True):
            assert not (side and kind.remembered) or protection(side) >= protection(kind.remembered)
        kinds = [k._replace(was=s, remembered=s or k.remembered) for k, s in zip(kinds, placed, strict=True)]
        assert sides(kinds, groups) == placed


def test_new_images_move_no_old_one(ingested, image_tree, tmp_path, query):
    before = dict(query(ingested, SPLITS))
    image_tree(tmp_path / "images", {"real/camera": 20, "fake/gamma": 20}, seed=1)
    ingest(ingested)
    assert split(ingested).counts["test"] == {"fake": 9, "real": 9}
    assert before.items() <= dict(query(ingested, SPLITS)).items()


def test_a_late_hold_out_moves_its_images_says_so_and_is_remembered(ingested, image_tree, tmp_path):
    result = split(ingested, ["ALPHA"])
    assert (result.moved, result.counts["test_alpha"]) == ({"test_alpha": 20}, {"fake": 20})
    image_tree(tmp_path / "images", {"fake/alpha": 2}, seed=1)
    ingest(ingested)
    assert split(ingested).counts["test_alpha"] == {"fake": 22}


def test_a_sets_leaks_are_counted_and_repaired_in_train(workspace, image_tree, tmp_path, query):
    folder = image_tree(tmp_path / "set", {"test/fake": 4, "train/fake": 20})
    shutil.copy(folder / "test/fake/0.jpg", folder / "train/fake/copy.jpg")
    jpeg(load(str(folder / "test/fake/1.jpg")).image, 70).save(folder / "train/fake/again.png")
    ingest(workspace, [folder])
    result = split(workspace)
    assert result.counts == {"train": {"fake": 17}, "val": {"fake": 3}, "test": {"fake": 4}}
    assert (result.identical, sum(result.left_out.values())) == ({"test": {"fake": 1}}, 2)
    assert query(workspace, LEAKS) == []
    assert split(workspace) == result


@pytest.mark.parametrize("roots", [[""], ["train", "val"]])
def test_without_a_test_folder_val_is_the_test_set(workspace, image_tree, tmp_path, roots):
    folder = image_tree(tmp_path / "set", {"val/real": 5, "train/real": 20})
    ingest(workspace, [folder / root for root in roots])
    assert split(workspace).counts == {"train": {"real": 17}, "val": {"real": 3}, "test": {"real": 5}}


def test_folders_that_were_given_a_meaning_are_one_set(workspace, image_tree, tmp_path):
    folder = image_tree(tmp_path / "set", {"check/real": 5, "learn/real": 20})
    options = RootOptions(means={"learn": "train", "check": "val"})
    ingest(workspace, [folder / "learn", folder / "check"], options)
    assert split(workspace).counts == {"train": {"real": 17}, "val": {"real": 3}, "test": {"real": 5}}


def test_a_test_image_filed_under_train_is_never_trained_on(workspace, image_tree, tmp_path, query):
    folder = image_tree(tmp_path / "set", {"test/real": 2, "train/real": 2})
    ingest(workspace, [folder])
    split(workspace)
    (folder / "test/real/0.jpg").rename(folder / "train/real/0.jpg")
    ingest(workspace)
    split(workspace)
    assert dict(query(workspace, SPLITS))[str(folder / "train/real/0.jpg")] == "test"


def test_declared_pairs_stay_together(workspace, image_tree, tmp_path, query):
    folder = image_tree(tmp_path / "set", {"real": 20, "fake": 20})
    rows = "".join(f"{n}.jpg,{n % 20}\n" for n in range(40))
    (folder / "labels.csv").write_text("path,pair\n" + rows)
    ingest(workspace, [folder])
    assert split(workspace).counts["test"] == {"fake": 3, "real": 3}
    assert query(workspace, "SELECT pair FROM v_images GROUP BY pair HAVING count(DISTINCT split) != 1") == []


@pytest.mark.parametrize(("picked", "expected"), [("score", {"train"}), ("random", {"val", "test"})])
def test_how_an_image_was_picked_limits_its_split(workspace, image_tree, tmp_path, query, picked, expected):
    ingest(workspace, [image_tree(tmp_path / "inbox", {"": 20})])
    assert split(workspace).counts == {}
    decide(
        workspace,
        dict(query(workspace, "SELECT id, picture_id FROM images")),
        "real",
        "first",
        "q",
        picked=picked,
    )
    assert set(split(workspace).counts) == expected


def test_blank_images_are_left_out(workspace, photo, tmp_path):
    (tmp_path / "real").mkdir()
    photo(0).point(lambda _: 30).save(tmp_path / "real/flat.png")
    ingest(workspace, [tmp_path / "real"])
    assert split(workspace).left_out == {"blank image": 1}
