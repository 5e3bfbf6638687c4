"""Short vectors for nearest neighbours and the map, made from `auto`'s cached features."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core.features import cache
from core.features.extraction import extract
from core.features.presets import for_hardware
from core.features.samples import Sample

WIDTH = 384


def embeddings(samples: Sequence[Sample], cache_dir: Path) -> NDArray[np.float32]:
    """A unit vector for each sample, NaN where its file cannot be read. Call it in chunks."""
    found = cached_embeddings({sample.key for sample in samples if sample.key}, cache_dir)
    rows = np.full((len(samples), WIDTH), np.nan, np.float32)
    missing = [index for index, sample in enumerate(samples) if sample.key not in found]
    features = extract(for_hardware(), [samples[index] for index in missing], None, cache_dir)
    if features.size:
        rows[missing] = _shorten(features)
    for index, sample in enumerate(samples):
        rows[index] = found.get(sample.key or "", rows[index])
    return rows


def cached_embeddings(keys: Iterable[str], cache_dir: Path) -> dict[str, NDArray[np.float32]]:
    """The embeddings that need no image to be read and no network to run."""
    found = dict(cache.read(cache_dir, for_hardware().key, keys, None))
    return (
        dict(zip(found, _shorten(np.array(list(found.values()), np.float32)), strict=True)) if found else {}
    )


def _shorten(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """A fixed random projection, which keeps distances nearly as they were."""
    short = features @ np.random.default_rng(0).standard_normal((features.shape[1], WIDTH), np.float32)
    short /= np.linalg.norm(short, axis=1, keepdims=True)
    return short
