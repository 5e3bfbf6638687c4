"""From files to a network's 8-bit input."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import psutil
from numpy.typing import NDArray
from PIL import Image

from core.detectors.finetune.settings import Preprocessing
from core.detectors.protocol import require_read
from core.errors import UnreadableImageError
from core.features.samples import Sample, equalised
from core.parallel import parallel_map

Pixels = NDArray[np.uint8]

# Prepared images stay in memory while they need no more than this share of what is free.
MEMORY_SHARE = 0.25


def prepare(sample: Sample, preprocessing: Preprocessing) -> Pixels | None:
    """The sample as [size, size, 3], or None if its file cannot be read."""
    try:
        image = equalised(sample.load(), preprocessing.jpeg_quality)
    except UnreadableImageError:
        return None
    size, short_side = preprocessing.size, preprocessing.short_side
    if short_side is None:
        return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
    # torchvision's Resize then CenterCrop, without the scaled whole, which is vast for a long strip.
    sides = np.array(image.size)
    scaled = sides * max(short_side, size) // sides.min()
    corner = np.rint((scaled - size) / 2)
    left, top, right, bottom = (np.array([corner, corner + size]) * sides / scaled).ravel().tolist()
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, (left, top, right, bottom)))


def prepared(
    samples: Sequence[Sample], preprocessing: Preprocessing, title: str = ""
) -> Iterator[Pixels | None]:
    """`prepare` for each sample, running ahead of whoever consumes them."""
    return parallel_map(
        partial(prepare, preprocessing=preprocessing),
        samples,
        title,
        local="threads",
        chunk=32,
        cluster=False,
        reads=Sample.reads,
    )


class PixelSource:
    """A set that is read every epoch: decoded once if it fits in memory, else again each time."""

    def __init__(self, samples: Sequence[Sample], preprocessing: Preprocessing, title: str) -> None:
        self.samples, self.preprocessing = samples, preprocessing
        self._kept: Pixels | None = None
        shape = (preprocessing.size, preprocessing.size, 3)
        if len(samples) * np.prod(shape) <= MEMORY_SHARE * psutil.virtual_memory().available:
            self._kept = np.fromiter(self._read(samples, title), (np.uint8, shape), len(samples))

    def batches(self, batches: Sequence[NDArray[np.intp]]) -> Iterator[Pixels]:
        """The pixels of each batch of positions."""
        if self._kept is not None:
            return (self._kept[batch] for batch in batches)
        images = self._read([self.samples[i] for batch in batches for i in batch])
        return (np.stack([next(images) for _ in batch]) for batch in batches)

    def _read(self, samples: Sequence[Sample], title: str = "") -> Iterator[Pixels]:
        """The pixels in order. At the first unreadable file it reads on, so as to name all of them."""
        images = prepared(samples, self.preprocessing, title)
        for position, pixels in enumerate(images):
            if pixels is None:
                require_read(samples[position:], np.array([False, *(rest is not None for rest in images)]))
            else:
                yield pixels
