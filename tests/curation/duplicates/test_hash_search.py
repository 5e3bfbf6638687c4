import numpy as np
import pytest

from core.curation.duplicates.hash_search import NEIGHBOURS, close_pairs


def planted(seed, count=300):
    """Random hashes, then a copy of each with 0 to 11 bits changed."""
    random = np.random.default_rng(seed)
    hashes = random.integers(0, 2**64, count, np.uint64)
    flips = [sum(1 << int(bit) for bit in random.choice(64, n % 12, replace=False)) for n in range(count)]
    return np.concatenate([hashes, hashes ^ np.array(flips, np.uint64)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("share_new", [1, 0.2])
def test_finds_what_comparing_every_pair_finds(seed, share_new):
    hashes = planted(seed)
    new = np.random.default_rng(seed).random(len(hashes)) < share_new
    apart = np.bitwise_count(hashes[:, None] ^ hashes)
    expected = np.argwhere(np.triu(apart <= 8, 1) & (new[:, None] | new))
    assert sorted(close_pairs(hashes, new).tolist()) == expected.tolist()


def test_a_crowd_of_equal_hashes_is_linked_by_few_pairs():
    pairs = close_pairs(np.full(2000, 7, np.uint64), np.ones(2000, bool))
    assert len(pairs) <= 2000 * NEIGHBOURS
    assert {(n, n + 1) for n in range(1999)} <= set(map(tuple, pairs.tolist()))
