"""Scoring files without adding them to a workspace."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from core.datasets.scan import scan
from core.detectors.protocol import CHUNK
from core.errors import UnreadableImageError, UsageError
from core.features.samples import Sample
from core.imaging.containers import read_bytes
from core.imaging.loader import DecodedImage, decode, short_side
from core.models.model import Model, verdict
from core.parallel import batched
from core.storage.locations import absolute
from core.storage.read_ahead import ReadAhead

LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
IN_MEMORY = 64  # images that are scored at once where they may all be decoded already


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
        with ReadAhead(found.path for found in files if not found.problem).in_use():
            opened = [(found.path, found.problem or _sample(found.path)) for found in files]
        yield from _score(model, opened)


def score_images(model: Model, images: Iterable[str | Path | Image.Image]) -> Iterator[ScoredFile]:
    """One row for each path or PIL image, in order. A path must name one image, not a folder."""
    for chunk in batched(images, IN_MEMORY):
        yield from _score(model, [_named_sample(image) for image in chunk])


def _score(model: Model, opened: Sequence[tuple[str, Sample | str]]) -> Iterator[ScoredFile]:
    """Each name comes with its sample, or with the reason why there is none."""
    scores = model.score([sample for _, sample in opened if isinstance(sample, Sample)])
    places = count()
    for path, sample in opened:
        if not isinstance(sample, Sample):
            yield ScoredFile(path, None, None, True, sample, model.name)
        elif np.isnan(scores.logit[place := next(places)]):
            yield ScoredFile(path, None, None, True, scores.reasons[place], model.name)
        else:
            yield ScoredFile(path, **vars(verdict(scores, place)), model=model.name)


def _named_sample(image: str | Path | Image.Image) -> tuple[str, Sample | str]:
    if isinstance(image, str | Path):
        return str(image), _sample(absolute(image))
    if not isinstance(image, Image.Image):
        raise UsageError(f"Give paths or PIL images to score, not {type(image).__name__}.")
    name = str(getattr(image, "filename", ""))
    try:
        return name, Sample.of(_decoded(image))
    except (UnreadableImageError, OSError, ValueError) as error:  # Pillow reads an opened file only now
        return name, str(error)


def _decoded(image: Image.Image) -> DecodedImage:
    """The one loader turns it upright and converts its colours. It is lossy only if it says so itself."""
    encoded = io.BytesIO()
    exif, profile = Image.Exif(), image.info.get("icc_profile")
    exif[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    format = "PNG" if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA") else "TIFF"
    image.save(encoded, format, exif=exif, icc_profile=profile, compress_level=0)
    return replace(decode(encoded.getvalue()), lossless=image.format not in LOSSY)


def _sample(path: str) -> Sample | str:
    try:
        return Sample(path, short_side(read_bytes(path)))
    except UnreadableImageError as error:
        return str(error)
