"""Scoring edited copies of test images. Each file is decoded once, and edited in every way that is due."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL.Image import Image as Pixels

from core.audits import experiments
from core.audits.robustness.perturbations import ALL_PERTURBATIONS
from core.detectors.added import ADDED
from core.errors import UnreadableImageError
from core.features.samples import Sample
from core.imaging.loader import DecodedImage, short_side
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.images import Content, Image
from core.models import bundles, registry
from core.models.evaluation_set import EvaluationSet
from core.models.model import Model
from core.parallel import batched, parallel_map
from core.workspace import Workspace

# A batch is decoded once and edited many times; this bounds its memory and the work lost to a kill.
BATCH_PIXELS, BATCH_IMAGES = 4_000_000, 256
COPY_PIXELS = 40_000_000  # edited copies held at once: 160 MB, and enough to keep every core busy
T = TypeVar("T")


class Edit(NamedTuple):
    perturbation: str
    strength: Any
    experiment: str


class _File(NamedTuple):
    image: int
    sample: Sample
    pixels: int
    flagged: bool
    edits: list[Edit]
    """Those not scored yet."""


class _Copy(NamedTuple):
    file: _File
    original: Pixels
    edit: Edit


def score_edits(workspace: Workspace, model: str, sample: EvaluationSet, edits: Sequence[Edit]) -> None:
    """Store each image's score after each edit, where it has none yet."""
    card = registry.card(workspace, model)
    batches = list(_batches(_files(workspace, sample, edits), lambda file: file.pixels, BATCH_PIXELS))
    score = partial(_score, registry.folder(workspace, model), card.created_at)
    for rows in parallel_map(
        score,
        batches,
        "Scoring edited images",
        local="inline",
        cluster=card.method != ADDED,  # an added model's function may exist in this process alone
        reads=lambda files: [path for file in files for path in file.sample.reads()],
    ):
        experiments.record(workspace, rows)


def _files(workspace: Workspace, sample: EvaluationSet, edits: Sequence[Edit]) -> Iterator[_File]:
    ids = sample.image_id.tolist()
    missing = [np.isnan(experiments.read(workspace, edit.experiment, ids).probability) for edit in edits]
    query = first_files((Content.width * Content.height).label("pixels")).order_by("image_id")
    for chunk in batched(range(len(ids)), 10_000):
        with reading(workspace) as connection:
            rows = connection.execute(query.where(Image.id.in_(ids[i] for i in chunk))).all()
        for i, row in zip(chunk, rows, strict=True):
            if todo := [edit for edit, gaps in zip(edits, missing, strict=True) if gaps[i]]:
                yield _File(ids[i], Sample.from_row(row), row.pixels, bool(sample.flagged[i]), todo)


def _batches(images: Iterator[T], pixels: Callable[[T], int], most: int) -> Iterator[list[T]]:
    batch: list[T] = []
    for image in images:
        batch.append(image)
        if len(batch) == BATCH_IMAGES or sum(map(pixels, batch)) >= most:
            yield batch
            batch = []
    if batch:
        yield batch


@lru_cache(1)
def _model(bundle: Path, _created_at: datetime) -> Model:
    """An added model can be replaced under its name, so the time is part of the cache's key."""
    return bundles.read(bundle)


def _score(
    bundle: Path, created_at: datetime, files: list[_File]
) -> list[tuple[str, int, float, bool, bool]]:
    decoded = []
    for file in files:
        with suppress(UnreadableImageError):
            decoded.append((file, file.sample.load().image))
    rows, due = [], (_Copy(file, image, edit) for file, image in decoded for edit in file.edits)
    for copies in _batches(due, lambda copy: copy.file.pixels, COPY_PIXELS):
        edited = list(parallel_map(_edited, copies, local="threads", cluster=False))
        scores = _model(bundle, created_at).score(edited)
        for (file, _, edit), probability, flagged in zip(
            copies, scores.probability, scores.predicted, strict=True
        ):
            flipped = bool(flagged != file.flagged)
            rows.append((edit.experiment, file.image, float(probability), bool(flagged), flipped))
    return rows


def _edited(copy: _Copy) -> Sample:
    edited = ALL_PERTURBATIONS[copy.edit.perturbation].apply(copy.original, copy.edit.strength)
    if isinstance(edited, bytes):
        return Sample(edited, short_side(edited))
    return Sample.of(DecodedImage(edited, "PNG", *edited.size, lossless=True))
