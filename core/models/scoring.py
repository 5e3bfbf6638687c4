"""Scoring files without adding them to a workspace."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from core.datasets.scan import Found, scan
from core.detectors.protocol import CHUNK
from core.errors import UnreadableImageError
from core.features.samples import Sample
from core.imaging.containers import read_bytes
from core.imaging.loader import FORMATS, load
from core.models.model import Model, verdict
from core.parallel import batched


@dataclass(frozen=True)
class ScoredFile:
    """One file's verdict. A file that cannot be read has no probability, and the cause as its `reason`."""

    path: str
    probability: float | None
    predicted: str | None
    unsure: bool
    reason: str
    model: str


def score_paths(model: Model, paths: Iterable[str | Path]) -> Iterator[ScoredFile]:
    """Score the images in these files, folders and archives."""
    for files in batched(scan(paths), CHUNK):
        opened = {found.path: _sample(found) for found in files}
        samples = {path: sample for path, sample in opened.items() if isinstance(sample, Sample)}
        scores = model.score(list(samples.values()))
        positions = {path: position for position, path in enumerate(samples)}
        for path, sample in opened.items():
            if isinstance(sample, Sample) and not np.isnan(scores.logit[positions[path]]):
                yield ScoredFile(path, **vars(verdict(scores, positions[path])), model=model.name)
            else:
                reason = scores.reasons[positions[path]] if isinstance(sample, Sample) else sample
                yield ScoredFile(path, None, None, True, reason, model.name)


def _sample(found: Found) -> Sample | str:
    try:
        return found.problem or Sample(found.path, _short_side(found.path))
    except UnreadableImageError as error:
        return str(error)


def _short_side(path: str) -> int:
    """From the header alone. Where that fails, the loader names the cause."""
    try:
        with Image.open(io.BytesIO(read_bytes(path)), formats=FORMATS) as image:
            return min(image.size)
    except Exception:  # decoders raise many types on damaged input
        return min(load(path).image.size)
