"""Feature vectors for samples: from the cache where it has them, else from the backbone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from core.errors import UnreadableImageError
from core.features import cache, runtime, weights
from core.features.cache import Vector
from core.features.extractor import Backbone, Extractor
from core.features.samples import Sample, equalised
from core.parallel import batched, parallel_map
from core.progress import progress

SAVE_EVERY = 32


def extract(
    extractor: Extractor, samples: Sequence[Sample], quality: int | None, cache_dir: Path | None
) -> NDArray[np.float32]:
    """One row for each sample, all NaN where its file cannot be read; no columns if none can.

    A lossless file first gets a JPEG pass at `quality`, unless that is None.
    """
    known: dict[str | None, Vector] = {}
    if cache_dir:
        keys = {sample.key for sample in samples if sample.key}
        known.update(cache.read(cache_dir, extractor.key, keys, quality or cache.NO_PASS))
    vectors = {index: known[sample.key] for index, sample in enumerate(samples) if sample.key in known}
    if missing := [(index, sample) for index, sample in enumerate(samples) if index not in vectors]:
        vectors.update(_fresh(extractor, missing, quality, cache_dir))
    rows = np.full((len(samples), max(map(len, vectors.values()), default=0)), np.nan, np.float32)
    for index, vector in vectors.items():
        rows[index] = vector
    return rows


@contextmanager
def _batch_size(extractor: Extractor, images: int) -> Iterator[int]:
    """How many images a worker takes at once. For torch, it also shares out the cores meanwhile."""
    if all(backbone.precision == "int8" for backbone in extractor.backbones):
        yield 1
        return
    from core.features import network

    size = network.batch_size(extractor)
    with network.one_thread_each(ceil(images / size)):
        yield size


def _fresh(
    extractor: Extractor, numbered: list[tuple[int, Sample]], quality: int | None, cache_dir: Path | None
) -> Iterator[tuple[int, Vector]]:
    """Compute vectors, and cache them as they come so that a killed run loses little."""
    for backbone in extractor.backbones:
        if backbone.weights:  # here, because a page cannot show that a worker is downloading
            weights.fetch(backbone.weights)
    samples, title = dict(numbered), "Reading features" if len(numbered) > SAVE_EVERY else ""
    with _batch_size(extractor, len(numbered)) as size, progress(title, len(numbered)) as advance:
        batches = list(batched(numbered, size))
        computed = parallel_map(
            partial(_compute, extractor, quality),
            batches,
            local="threads",
            reads=lambda batch: [path for _, sample in batch for path in sample.reads()],
        )
        for rows in batched(chain.from_iterable(computed), SAVE_EVERY):
            keep = [(key, jpeg, vector) for i, jpeg, vector in rows if (key := samples[i].key)]
            if cache_dir and keep:
                cache.write(cache_dir, extractor.key, keep)
            advance(len(rows))
            yield from ((index, vector) for index, _, vector in rows)


def _compute(
    extractor: Extractor, quality: int | None, numbered: list[tuple[int, Sample]]
) -> list[tuple[int, int, Vector]]:
    """Each readable sample's number, the JPEG pass that it was given, and its vector."""
    passes, views = {}, []
    for index, sample in numbered:
        with suppress(UnreadableImageError):
            picture = sample.load(extractor.decode_side)
            views.append(extractor.views(equalised(picture, quality)))
            passes[index] = (quality or cache.NO_PASS) if picture.lossless else cache.LOSSY
    if not views:
        return []
    batches = zip(extractor.backbones, zip(*views, strict=True), strict=True)
    vectors = np.hstack([_features(backbone, np.stack(batch)) for backbone, batch in batches])
    return list(zip(passes, passes.values(), vectors.astype(np.float16), strict=True))


def _features(backbone: Backbone, views: NDArray[np.uint8]) -> NDArray[np.float32]:
    if backbone.precision == "int8":
        return runtime.features(backbone, views)
    from core.features import network

    return network.features(backbone, views)
