"""The nearest thumbnails, among pictures whose hashes are too alike to tell which are copies."""

import faiss
import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.hash_search import NEIGHBOURS, Positions

PER_LIST = 1000  # pictures; a search reads two lists, so its cost does not grow with the crowd


def nearest_pairs(vectors: NDArray[np.float32], new: NDArray[np.bool_]) -> Positions:
    """Rows of (new position, position of a near vector): every nearest one, then every second nearest."""
    index = faiss.index_factory(vectors.shape[1], f"IVF{len(vectors) // PER_LIST + 1},Flat")
    inverted = faiss.extract_index_ivf(index)
    inverted.nprobe, inverted.cp.niter, inverted.cp.min_points_per_centroid = 2, 5, 1
    index.train(vectors)
    index.add(vectors)
    found = index.search(vectors[new], NEIGHBOURS + 1)[1]
    pairs = np.column_stack([np.tile(np.flatnonzero(new), NEIGHBOURS + 1), found.T.ravel()])
    return np.asarray(pairs[(pairs[:, 1] >= 0) & (pairs[:, 0] != pairs[:, 1])])
