"""CLIP's embeddings of images, as unit vectors. They are the last columns of `auto`'s features."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core.features import cache
from core.features.extraction import extract
from core.features.presets import AUTO
from core.features.samples import Sample

WIDTH = 512
Vectors = NDArray[np.float32]


def embeddings(samples: Sequence[Sample], quality: int | None, cache_dir: Path | None) -> Vectors:
    """A row for each sample, NaN where its file cannot be read. `quality` is as for `extract`."""
    features = extract(AUTO, samples, quality, cache_dir)
    return unit(features[:, -WIDTH:]) if features.size else np.full((len(samples), WIDTH), np.nan, np.float32)


def cached_embeddings(keys: Iterable[str], cache_dir: Path) -> dict[str, Vectors]:
    """The embeddings that need no image to be read and no network to run."""
    found = cache.read(cache_dir, AUTO.key, keys, None)
    return {key: unit(features[-WIDTH:].astype(np.float32)) for key, features in found}


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))
