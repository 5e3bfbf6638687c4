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
NEIGHBOURS = 4
BUCKET = 64  # a lookup reads this many of the hashes that share a third


def close_pairs(hashes: NDArray[np.uint64], new: NDArray[np.bool_]) -> tuple[Positions, NDArray[np.bool_]]:
    """Rows of (position, later position) for close hashes of which one is new, and which are crowded.

    A crowded hash may be close to more of the others than it was paired with.
    """
    # The earliest holder of each value stands for it, and the other holders are tied to that one.
    order = np.lexsort((new, hashes))
    values, starts, holders = np.unique(hashes[order], return_index=True, return_counts=True)
    changed = np.logical_or.reduceat(new[order], starts)
    close, crowded = _close_values(values, changed)
    rank = np.arange(len(close)) - np.searchsorted(close[:, 0], close[:, 0])
    passed_over = (rank >= NEIGHBOURS) | (holders[close].max(axis=1) > 1)
    crowded[close[np.isin(close[:, 0], close[passed_over, 0])]] = True
    crowded |= changed & (holders > NEIGHBOURS + 1)

    found = [order[starts][np.unique(np.sort(close[rank < NEIGHBOURS], axis=1), axis=0)]]
    for step in range(1, NEIGHBOURS + 1):
        pairs = np.column_stack([order[:-step], order[step:]])
        found.append(pairs[(hashes[pairs[:, 0]] == hashes[pairs[:, 1]]) & new[pairs[:, 1]]])
    return np.sort(np.concatenate(found), axis=1), crowded[np.searchsorted(values, hashes)]


def _close_values(
    values: NDArray[np.uint64], asked: NDArray[np.bool_]
) -> tuple[Positions, NDArray[np.bool_]]:
    """Rows of (asked value, close value), nearest first; and the values that a full bucket kept apart."""
    queries, size = np.flatnonzero(asked), len(values)
    found, crowded = [np.empty(0, np.int64)], np.zeros(size, bool)
    bits = min(THIRD, size.bit_length() + 4)  # part of a third finds the same, in less room
    for first in (0, THIRD, 2 * THIRD):
        keys = (values >> first & (1 << bits) - 1).astype(np.int64)
        full = np.bincount(keys, minlength=1 << bits) > BUCKET
        reached = np.zeros_like(full)
        for left, right in _bucket_mates(keys, queries, bits):
            close = (np.bitwise_count(values[left] ^ values[right]) <= RADIUS) & (left != right)
            found.append(left[close] * size + right[close])
            reached[keys[right[close]]] = True
        crowded |= (full & reached)[keys]
    left, right = np.divmod(np.unique(np.concatenate(found)), size)
    nearest_first = np.lexsort((np.bitwise_count(values[left] ^ values[right]), left))
    return np.column_stack([left, right])[nearest_first], crowded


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
            counts = np.minimum(sizes[buckets], BUCKET)
            within = np.repeat(ends[buckets] - np.cumsum(counts), counts) + np.arange(counts.sum())
            yield np.repeat(queries[hits], counts), order[within]
