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
    pairs, crowded = close_pairs(hashes, new)
    assert sorted(pairs.tolist()) == expected.tolist()
    assert not crowded.any()


@pytest.mark.parametrize("seed", range(4))
def test_close_hashes_that_were_not_paired_are_crowded(seed):
    random = np.random.default_rng(seed)
    flips = np.bitwise_or.reduce(np.uint64(1) << random.integers(0, 64, (400, 3), np.uint64), axis=1)
    hashes = np.concatenate([planted(seed, 50), flips, flips[:20], np.full(9, 2**63 - 1, np.uint64)])
    new = random.random(len(hashes)) < 0.5
    close = np.triu(np.bitwise_count(hashes[:, None] ^ hashes) <= 8, 1) & (new[:, None] | new)
    pairs, crowded = close_pairs(hashes, new)
    close[pairs[:, 0], pairs[:, 1]] = False
    assert close.any()
    assert crowded[np.argwhere(close)].all()


def test_a_crowd_of_equal_hashes_is_linked_by_few_pairs():
    pairs, _ = close_pairs(np.full(2000, 7, np.uint64), np.ones(2000, bool))
    assert len(pairs) <= 2000 * NEIGHBOURS
    assert {(n, n + 1) for n in range(1999)} <= set(map(tuple, pairs.tolist()))
