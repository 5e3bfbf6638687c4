"""Candidates for edited copies, from thumbnails alone.

A crop is a window of its original, so each picture asks an index of whole pictures, in all eight
orientations, which of them resemble one of its windows. What is compared is the low end of the cosine
transform, which changes little with tone, compression and small shifts.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.faiss_index import FaissIndex, faiss_index
from core.curation.duplicates.poses import ALL, MIDDLE, TURNS, Guess, Pose, Window, span_cosines, turned

Thumbnails = NDArray[np.uint8]  # pictures x side x side

# Steps of about 7.5% of a side, within which a descriptor still resembles its neighbour's.
WINDOWS = (
    *(
        Window(float(left), float(top), side, side)
        for side, steps in ((1.0, 1), (0.92, 2), (0.85, 3), (0.77, 4), (0.7, 6))
        for left, top in product(np.linspace(0, 1 - side, steps), repeat=2)
    ),
    MIDDLE,
    # The square that is cut from the middle of a 4:3, 3:2 or 16:9 picture.
    *(Window.centred(*sides) for s in (3 / 4, 2 / 3, 9 / 16) for sides in ((s, 1), (1, s))),
)
VIEWS = (*((ALL, turn) for turn in range(len(TURNS))), (MIDDLE, 0))
DIMENSIONS = 48
LEAST_COSINE = 0.78
PER_WINDOW = 4
PER_PICTURE = 6
EXACT_UP_TO = 3000  # pictures; an approximate index pays for its training above this
SAMPLE = 5000
# The lowest frequencies choose a vector's list, because they change least when a window is a little off.
# The multi-index clusters each half of these columns, and both halves should have as much variance.
LIST_COLUMNS = [*range(0, 14, 2), *range(1, 14, 2)]
LEAST_BITS = 4
SHORTEST_LIST = 150  # vectors on average; more lists than this allows cost more to find than to read
# Each window meets about this many vectors in a collection of any size, so the time per picture is steady.
COMPARED = 2600
MOST_PROBES = 12


@contextmanager
def picture_index(size: int, sample: Thumbnails) -> Iterator["PictureIndex"]:
    """`size` pictures will be added. `sample` is all of a small collection, or SAMPLE of a large one."""
    with faiss_index(DIMENSIONS, "IDMap,Flat", "INNER_PRODUCT") as vectors:
        if len(sample) > EXACT_UP_TO:
            count = size * len(VIEWS)
            bits = max(LEAST_BITS, int(math.log(count / SHORTEST_LIST, 4)))
            probes = min(MOST_PROBES, math.ceil(COMPARED * 4**bits / count))
            vectors.train_multi_index(_describe(sample, VIEWS), LIST_COLUMNS, bits, probes)
        yield PictureIndex(vectors)


@dataclass(frozen=True)
class PictureIndex:
    """Whole pictures, searchable by a window of another. It holds about 300 bytes a picture."""

    vectors: FaissIndex

    def add(self, ids: NDArray[np.int64], thumbnails: Thumbnails) -> None:
        labels = ids[:, None] * len(VIEWS) + np.arange(len(VIEWS))
        self.vectors.add(_describe(thumbnails, VIEWS), labels.ravel())

    def search(self, ids: NDArray[np.int64], thumbnails: Thumbnails) -> Iterator[Guess]:
        """Yield (id asked, id found, how the found one lies in the asked one), likeliest first."""
        queries = _describe(thumbnails, tuple((window, 0) for window in WINDOWS))
        cosines, labels = (a.reshape(len(ids), -1) for a in self.vectors.search(queries, PER_WINDOW))
        found, views = np.divmod(labels, len(VIEWS))
        likely = (cosines >= LEAST_COSINE) & (found != ids[:, None])
        for row in np.flatnonzero(likely.any(axis=1)):
            hits = np.flatnonzero(likely[row])
            best: dict[tuple[int, Window], int] = {}
            for hit in hits[np.argsort(-cosines[row, hits], kind="stable")]:
                best.setdefault((int(found[row, hit]), VIEWS[views[row, hit]][0]), hit)
                if len(best) == PER_PICTURE:
                    break
            for (other, _), hit in best.items():
                yield int(ids[row]), other, Pose(WINDOWS[hit // PER_WINDOW], *VIEWS[views[row, hit]])


def _describe(thumbnails: Thumbnails, views: tuple[tuple[Window, int], ...]) -> NDArray[np.float32]:
    """One unit vector for each picture and view. That of a flat view is near zero instead."""
    pixels = thumbnails.reshape(len(thumbnails), -1).astype(np.float32)
    vectors = (pixels @ _projection(views, thumbnails.shape[1])).reshape(-1, DIMENSIONS)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1))


@cache
def _projection(views: tuple[tuple[Window, int], ...], side: int) -> NDArray[np.float32]:
    """Turning, cropping and transforming are all linear, so one matrix does them for every view."""
    lowest = sorted(product(range(9), repeat=2), key=lambda pair: math.hypot(*pair))
    down, across = np.array(lowest[1 : DIMENSIONS + 1]).T
    # Amplitude falls with frequency in natural pictures; this makes each coefficient count alike.
    weights = np.hypot(down, across)[:, None, None]
    columns = []
    for window, turn in views:
        rows = span_cosines(down, window.top, window.height, side)[:, :, None]
        waves = weights * rows * span_cosines(across, window.left, window.width, side)[:, None, :]
        columns.append(turned(waves, turn if turn >= 4 else -turn).reshape(DIMENSIONS, -1))
    return np.concatenate(columns).T.astype(np.float32)
