import numpy as np
import pytest

from core.curation.search.index import RECORD, EmbeddingIndex
from core.curation.splits import groups, look_alikes
from core.curation.splits.assign import split
from core.curation.splits.look_alikes import find_look_alikes, look_alike_pairs
from core.datasets.ingest import ingest
from core.errors import FauxlensError
from tests.embedded import direction, embed
from tests.review.made_up import images


def number(image):
    return int(image.path.rpartition("/")[2].partition(".")[0]) % 1000


def vector(image):
    """Fakes come four to a prompt. Real images are all closer to each other than those four are."""
    if image.label == "real":
        return direction("shop") + 0.2 * direction(image.sha256)
    return direction(number(image) // 4) + 0.3 * direction(image.sha256)


@pytest.fixture
def prompts(workspace, image_tree, tmp_path):
    ingest(workspace, [image_tree(tmp_path / "images", {"fake/alpha": 40, "real/shop": 24}, size=128)])
    embed(workspace, vector)
    return workspace


def sizes(query, workspace, label):
    sql = "SELECT count(*), count(DISTINCT split) FROM images WHERE label = ? GROUP BY group_id"
    return query(workspace, sql, label)


def test_one_prompt_shares_a_split_and_a_shop_does_not_collapse(prompts, query):
    assert find_look_alikes(prompts).pairs == 10 * 6
    split(prompts)
    assert sizes(query, prompts, "fake") == [(4, 1)] * 10
    assert sizes(query, prompts, "real") == [(1, 1)] * 24
    assert query(prompts, "SELECT count(cluster_id), count(left_out) FROM images") == [(0, 0)]
    assert find_look_alikes(prompts).sentences == []


def test_the_train_command_links_look_alikes_before_it_splits(prompts, cli, query):
    cli("train", "--recipe", "forensic", workspace=prompts)
    assert sizes(query, prompts, "fake") == [(4, 1)] * 10
    assert query(prompts, "SELECT count(split) FROM images") == [(64,)]


def test_a_later_look_alike_joins_its_group_and_an_unlabelled_one_waits(prompts, image_tree, tmp_path, query):
    find_look_alikes(prompts)
    split(prompts)
    ingest(prompts, [image_tree(tmp_path / "later", {"fake/alpha": 1, "inbox": 1}, size=128, seed=1)])
    embed(prompts, vector)
    assert (find_look_alikes(prompts).searched, split(prompts).left_out) == (1, {})
    assert sizes(query, prompts, "fake") == [(5, 1)] + [(4, 1)] * 9


def test_look_alikes_in_earlier_splits_are_left_out_and_come_back_when_turned_off(prompts, query):
    split(prompts)
    before = {image.image_id: image.split for image in images(prompts)}
    find_look_alikes(prompts)
    assert split(prompts).left_out
    assert all(image.split in (None, before[image.image_id]) for image in images(prompts))
    assert {splits for _, splits in sizes(query, prompts, "fake")} == {1}
    prompts.save_settings("look_alikes", {"enabled": False})
    find_look_alikes(prompts)
    split(prompts)
    assert {image.image_id: image.split for image in images(prompts)} == before


def test_look_alikes_never_make_a_large_group(prompts, query, monkeypatch):
    monkeypatch.setattr(groups, "MOST_JOINED", 3)
    find_look_alikes(prompts)
    split(prompts)
    assert max(sizes(query, prompts, "fake")) == (3, 1)


def test_without_the_backbone_the_split_goes_on_and_says_so(workspace, image_tree, tmp_path, monkeypatch):
    def offline(*_):
        raise FauxlensError("The weights could not be downloaded.")

    monkeypatch.setattr("core.curation.search.indexing.embeddings", offline)
    ingest(workspace, [image_tree(tmp_path / "images", {"real": 3, "fake": 3}, size=128)])
    [sentence] = find_look_alikes(workspace).sentences
    assert "not searched for look-alikes" in sentence and "could not be downloaded" in sentence
    assert sum(sum(labels.values()) for labels in split(workspace).counts.values()) == 6


@pytest.mark.parametrize("seed", range(3))
def test_the_search_in_blocks_gives_what_the_whole_matrix_gives(seed, monkeypatch):
    monkeypatch.setattr(look_alikes, "_QUERIES", 7)
    monkeypatch.setattr(look_alikes, "_CANDIDATES", 11)
    random, records = np.random.default_rng(seed), np.zeros(150, RECORD)
    records["vector"][:, :12] = random.normal(0, 25, (40, 12))[random.integers(40, size=150)]
    records["vector"][:, :12] += random.integers(-12, 13, (150, 12), np.int8)
    records["scale"] = 1 / np.linalg.norm(records["vector"], axis=1)
    index = EmbeddingIndex(records, ids := np.arange(150))
    distance = 1 - index.vectors(ids) @ index.vectors(ids).T + 9 * np.eye(150)
    close = distance <= np.minimum(0.15, 0.6 * np.sort(distance)[:, 150 // 10 - 1])
    expected = {(a, b) for a, b in np.argwhere(close & close.T).tolist() if a < b and b >= 100}
    assert {pair[:2] for pair in look_alike_pairs(index, ids[100:], ids)} == expected != set()
