"""Whether a part of the images has more errors than the rest."""

from collections.abc import Sequence

import numpy as np

from core.stats.estimate import Array
from core.stats.rates import rate_size


def excess_p_values(wrong: Array, groups: Array, parts: Sequence[tuple[Array, Array]]) -> Array:
    """The p-value of each part against the other images (one-sided Fisher tests).

    A part is the positions of its images, and their groups. Counts shrink to what their groups are worth,
    so that one group of errors is one event.
    """
    from scipy.stats import hypergeom

    if not parts:
        return np.empty(0)
    sizes = np.array([len(positions) for positions, _ in parts])
    errors = np.array([np.count_nonzero(wrong[positions]) for positions, _ in parts])
    worth = np.array([rate_size(wrong[positions], own) for positions, own in parts]) / sizes
    rest_worth = rate_size(wrong, groups) / len(wrong)
    size, hits, rest, rest_hits = (
        np.rint(count).astype(int)
        for count in (
            *(sizes * worth, errors * worth),
            *((len(wrong) - sizes) * rest_worth, (np.count_nonzero(wrong) - errors) * rest_worth),
        )
    )
    return np.asarray(hypergeom.sf(hits - 1, size + rest, hits + rest_hits, size))
