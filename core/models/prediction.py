"""Scoring the manifest's images, and keeping the scores."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.dialects.sqlite import insert

from core.detectors.added import ADDED
from core.detectors.added.detector import BATCH, NotRunnableError
from core.detectors.added.function import OTHER_SCORES, differ
from core.detectors.calibration import Calibration
from core.detectors.protocol import CHUNK, Context, Detector, Floats
from core.features.samples import Sample
from core.manifest.database import pages, reading, writing
from core.manifest.filters import Query
from core.manifest.pictures import first_files
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelImage, ModelRow, Prediction, model_id
from core.models import registry
from core.models.model import Scores
from core.models.records import link_images
from core.parallel import batched
from core.progress import say
from core.workspace import Workspace

NAMED = 20  # unreadable files; more would bury the rest of a log


def predict(workspace: Workspace, model: str | None = None) -> int:
    """Score the usable images that a model has not scored yet, and say how many there were.

    With no name it is the champion, or the starter while the workspace has no model.
    A function that cannot run here scores nothing, and its stored scores stay in use.
    """
    name = registry.admit(workspace, model or registry.champion(workspace) or registry.STARTER)
    try:
        done, unreadable = score_files(workspace, name, first_files())
    except NotRunnableError as error:
        with reading(workspace) as connection:
            if not connection.scalar(select(exists().where(Prediction.model_id == model_id(name)))):
                raise
        say(f"Some images have no score from {name}, so only its stored scores are used. {error}")
        return 0
    if unreadable:
        named = [f"Set aside {path}: {reason}." for path, reason in islice(unreadable.items(), NAMED)]
        total = f"Files without a score: {len(unreadable):,}. Run `fauxlens ingest` to record what changed."
        say("\n".join([*named, total]))
    return done


def score_files(workspace: Workspace, name: str, files: Query) -> tuple[int, dict[str, str]]:
    """Score those rows of a query like `first_files` that have no score.

    Returns how many were scored, and the reason for each path that could not be.
    """
    with reading(workspace) as connection:
        row = connection.execute(select(ModelRow.id, ModelRow.card).where(ModelRow.name == name)).one()
        scored = exists().where(Prediction.model_id == row.id, Prediction.picture_id == Image.picture_id)
        missing = files.where(~scored)
        total = connection.scalar(select(func.count()).select_from(missing.subquery()))
    if not total or not row.card:  # imported scores have no detector behind them
        return 0, {}
    loaded, done = registry.load(workspace, name), 0
    if loaded.card.detector.get("trial") and differ(*scored_again(workspace, name, loaded.detector)):
        raise NotRunnableError(f"The model {name} cannot run here: its function {OTHER_SCORES}")
    unreadable: dict[str, str] = {}
    with writing(workspace) as connection:  # the new images may be some that it was trained on elsewhere
        link_images(connection, row.id, registry.folder(workspace, name))
    # A detector from elsewhere may fail at any image, so each of its batches is stored at once.
    size = BATCH if loaded.card.method == ADDED else CHUNK
    chunks = pages(workspace, missing, Image.picture_id, CHUNK)
    for rows in chain.from_iterable(batched(chunk, size) for chunk in chunks):
        if (done + len(unreadable)) % CHUNK == 0:
            say(f"Scoring with {name}: {done:,} of {total:,} done")
        scores = loaded.score([Sample.from_row(image) for image in rows], Context(workspace.cache_dir))
        done += _store(workspace, row.id, [image.picture_id for image in rows], scores)
        for place in np.flatnonzero(np.isnan(scores.logit)).tolist():
            unreadable[rows[place].path] = scores.reasons[place]
    return done, unreadable


def scored_again(workspace: Workspace, name: str, detector: Detector) -> tuple[Floats, Floats]:
    """A few stored log-odds, and those that a function gives now. Its weights are not in any hash."""
    scored = (Prediction.picture_id == Image.picture_id) & (Prediction.model_id == model_id(name))
    with reading(workspace) as connection:
        rows = connection.execute(first_files(Prediction.logit).join(Prediction, scored).limit(BATCH)).all()
    again = detector.score([Sample.from_row(row) for row in rows], Context())
    return np.array([row.logit for row in rows], float), again.logits


def _store(workspace: Workspace, model_id: int, picture_ids: Sequence[int], scores: Scores) -> int:
    members = {name: Calibration().probability(logits) for name, logits in scores.members.items()}
    rows = [
        {
            "model_id": model_id,
            "picture_id": picture_ids[i],
            "picture": picture_ids[i],
            "probability": float(scores.probability[i]),
            "logit": float(scores.logit[i]),
            "unsure": bool(scores.unsure[i]),
            "unfamiliar": bool(scores.unfamiliar[i]),
            "members": {name: float(values[i]) for name, values in members.items()} or None,
        }
        for i in np.flatnonzero(~np.isnan(scores.logit)).tolist()
    ]
    recorded = (ModelImage.model_id == model_id) & (ModelImage.picture_id == bindparam("picture"))
    unseen = select(ModelImage.out_of_fold).where(recorded).scalar_subquery()
    if rows:
        with writing(workspace) as connection:
            connection.execute(insert(Prediction).values(out_of_fold=unseen).on_conflict_do_nothing(), rows)
    return len(rows)
