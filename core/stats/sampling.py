"""The one way to draw a smaller set of images, and the one way to assign groups to folds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.stats.estimate import Array

Positions = NDArray[np.intp]
FOLDS = 5


def shuffle_key(ids: Any) -> Any:
    """A fixed order, unrelated to labels and scores (Knuth's multiplicative hash). It works in SQL."""
    return ids * 2654435761 % 2**32


def balanced_sample(fake: Array, limit: int, origins: Array | None = None) -> Positions:
    """The ascending positions of at most `limit` rows, taken in turn from each class and each origin in it.

    Earlier rows are taken first. Give them in an order that ignores labels and scores, such as by a hash.
    """
    place = np.empty(len(fake), np.intp)
    for rows in (np.flatnonzero(fake), np.flatnonzero(~fake)):
        turn = np.zeros(len(rows), np.intp) if origins is None else _rank_within(origins[rows])
        place[rows[np.argsort(turn, kind="stable")]] = np.arange(len(rows))
    return np.sort(np.lexsort((~fake, place))[:limit])


def group_folds(fake: Array, groups: Array, seed: int = 0) -> Positions | None:
    """Each row's fold. Groups stay whole and classes spread evenly; None if a class has too few groups."""
    names, which = np.unique(groups, return_inverse=True)
    sizes = np.column_stack([np.bincount(which[rows], minlength=len(names)) for rows in (~fake, fake)])
    shuffled = np.random.default_rng(seed).permutation(len(names))
    filled, fold_of = np.zeros((FOLDS, 2), int), np.empty(len(names), np.intp)
    for group in shuffled[np.argsort(-sizes[shuffled].sum(1), kind="stable")]:
        fold_of[group] = filled[:, sizes[group].argmax()].argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[which] if (np.count_nonzero(filled, axis=0) > 1).all() else None


def _rank_within(values: Array) -> Positions:
    """How many earlier rows have each row's value."""
    order = np.argsort(values, kind="stable")
    rank = np.empty(len(values), np.intp)
    rank[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return rank
