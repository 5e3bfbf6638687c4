"""The nearest thumbnails, among pictures whose hashes are too alike to tell which are copies."""

import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.faiss_index import faiss_index
from core.curation.duplicates.hash_search import NEIGHBOURS, Positions

PER_LIST = 1000  # pictures; a search reads two lists, so its cost does not grow with the crowd


def nearest_pairs(vectors: NDArray[np.float32], new: NDArray[np.bool_]) -> Positions:
    """Rows of (new position, position of a near vector): every nearest one, then every second nearest."""
    with faiss_index(vectors.shape[1], f"IVF{len(vectors) // PER_LIST + 1},Flat", "L2") as index:
        index.train(vectors, probes=2)
        index.add(vectors, np.arange(len(vectors)))
        found = index.search(vectors[new], NEIGHBOURS + 1)[1]
    pairs = np.column_stack([np.tile(np.flatnonzero(new), NEIGHBOURS + 1), found.T.ravel()])
    return np.asarray(pairs[(pairs[:, 1] >= 0) & (pairs[:, 0] != pairs[:, 1])])
