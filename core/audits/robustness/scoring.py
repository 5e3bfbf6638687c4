"""Scoring edited copies of test images. Each file is decoded once, and edited in every way that is due."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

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


def score_edits(workspace: Workspace, model: str, sample: EvaluationSet, edits: Sequence[Edit]) -> None:
    """Store each image's score after each edit, where it has none yet."""
    card, batches = registry.card(workspace, model), list(_batches(_files(workspace, sample, edits)))
    score = partial(_score, registry.folder(workspace, model), card.created_at)
    # An added model's function may exist in this process alone.
    for rows in parallel_map(
        score, batches, "Scoring edited images", local="inline", cluster=card.method != ADDED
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


def _batches(files: Iterator[_File]) -> Iterator[list[_File]]:
    batch: list[_File] = []
    for file in files:
        batch.append(file)
        if len(batch) == BATCH_IMAGES or sum(member.pixels for member in batch) >= BATCH_PIXELS:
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
    rows = []
    for edit in dict.fromkeys(edit for file, _ in decoded for edit in file.edits):
        due = [(file, image) for file, image in decoded if edit in file.edits]
        apply = ALL_PERTURBATIONS[edit.perturbation].apply
        scores = _model(bundle, created_at).score([_sample(apply(image, edit.strength)) for _, image in due])
        for (file, _), probability, flagged in zip(due, scores.probability, scores.predicted, strict=True):
            flipped = bool(flagged != file.flagged)
            rows.append((edit.experiment, file.image, float(probability), bool(flagged), flipped))
    return rows


def _sample(edited: Pixels | bytes) -> Sample:
    if isinstance(edited, bytes):
        return Sample(edited, short_side(edited))
    return Sample.of(DecodedImage(edited, "PNG", *edited.size, lossless=True))
