"""The nearest thumbnails, among pictures whose hashes are too alike to tell which are copies."""

import faiss
import numpy as np
from numpy.typing import NDArray

from core.curation.duplicates.hash_search import NEIGHBOURS, Positions

SIDE = 16  # a photograph that takes a tenth of each side of its frame still shows
PER_LIST = 1000  # pictures; a search reads two lists, so its cost does not grow with the crowd


def describe(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Each thumbnail at SIDE pixels, with its brightness and contrast taken out."""
    step = thumbnails.shape[1] // SIDE
    pixels = thumbnails.reshape(-1, SIDE, step, SIDE, step).mean(axis=(2, 4), dtype=np.float32)
    vectors = (pixels - pixels.mean(axis=(1, 2), keepdims=True)).reshape(-1, SIDE * SIDE)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1))


def nearest_pairs(vectors: NDArray[np.float32], new: NDArray[np.bool_]) -> Positions:
    """Rows of (new position, position of a near vector): every nearest one, then every second nearest."""
    index = faiss.index_factory(SIDE * SIDE, f"IVF{len(vectors) // PER_LIST + 1},Flat")
    inverted = faiss.extract_index_ivf(index)
    inverted.nprobe, inverted.cp.niter, inverted.cp.min_points_per_centroid = 2, 5, 1
    index.train(vectors)
    index.add(vectors)
    found = index.search(vectors[new], NEIGHBOURS + 1)[1]
    pairs = np.column_stack([np.tile(np.flatnonzero(new), NEIGHBOURS + 1), found.T.ravel()])
    return np.asarray(pairs[(pairs[:, 1] >= 0) & (pairs[:, 0] != pairs[:, 1])])
