"""Pairs of 64-bit hashes that differ in few bits, by multi-index hashing."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.int64]

# Hashes within 8 bits differ by at most 2 bits in one of their thirds, so trying every change of
# up to 2 bits to each third finds them all. Copies further apart are left to the search for edits.
RADIUS = 8
THIRD = 21
# A cluster needs few edges to hold together, and a thousand video frames must not cost a million
# comparisons. Each hash meets this many of the hashes that equal it, and this many of the others.
NEIGHBOURS = 8


def close_pairs(hashes: NDArray[np.uint64], new: NDArray[np.bool_]) -> Positions:
    """Rows of (position, later position) for close hashes of which one is new."""
    # The earliest holder of each value stands for it, and the other holders are tied to that one.
    order = np.lexsort((new, hashes))
    values, starts = np.unique(hashes[order], return_index=True)
    changed = np.logical_or.reduceat(new[order], starts)
    found = [order[starts][_nearest(values, changed)]]
    for step in range(1, NEIGHBOURS + 1):
        pairs = np.column_stack([order[:-step], order[step:]])
        found.append(pairs[(hashes[pairs[:, 0]] == hashes[pairs[:, 1]]) & new[pairs[:, 1]]])
    return np.sort(np.concatenate(found), axis=1)


def _nearest(values: NDArray[np.uint64], asked: NDArray[np.bool_]) -> Positions:
    """Pairs of distinct values in which one is among the nearest of an asked one."""
    queries = np.flatnonzero(asked)
    found = [np.empty((0, 2), np.int64)]
    bits = min(THIRD, len(values).bit_length() + 4)  # part of a third finds the same, in less room
    for first in (0, THIRD, 2 * THIRD):
        keys = (values >> first & (1 << bits) - 1).astype(np.int64)
        for left, right in _bucket_mates(keys, queries, bits):
            close = (np.bitwise_count(values[left] ^ values[right]) <= RADIUS) & (left != right)
            found.append(np.column_stack([left[close], right[close]]))
    pairs = np.unique(np.concatenate(found), axis=0)
    pairs = pairs[np.lexsort((np.bitwise_count(values[pairs[:, 0]] ^ values[pairs[:, 1]]), pairs[:, 0]))]
    rank = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    return np.unique(np.sort(pairs[rank < NEIGHBOURS], axis=1), axis=0)


def _bucket_mates(keys: Positions, queries: Positions, bits: int) -> Iterator[tuple[Positions, Positions]]:
    order = np.argsort(keys, kind="stable")
    sizes = np.bincount(keys, minlength=1 << bits).astype(np.int32)
    ends = np.cumsum(sizes, dtype=np.int32)
    occupied = sizes > 0
    queries = queries[np.argsort(keys[queries])]
    asked = keys[queries]
    for flips in range(3):
        for flipped in combinations(range(bits), flips):
            probes = asked ^ sum(1 << bit for bit in flipped)
            hits = np.flatnonzero(occupied[probes])
            buckets = probes[hits]
            counts = sizes[buckets]
            within = np.repeat(ends[buckets] - np.cumsum(counts), counts) + np.arange(counts.sum())
            yield np.repeat(queries[hits], counts), order[within]
