"""The two sets of validation images on which the gate compares a challenger with the champion."""

import numpy as np
from sqlalchemy import and_, case, func, select
from sqlalchemy.orm import aliased

from core.manifest.conditions import model_value, seen_by
from core.manifest.database import reading
from core.manifest.pictures import SHORT_SIDE, files
from core.manifest.tables.images import IMAGE_PATH, LABELS, OK, Content, Image, Picture
from core.manifest.tables.models import ModelImage, ModelRow, Prediction, model_id
from core.models.evaluation_set import load_scored
from core.models.gate import ChampionValidation, PairedScores
from core.models.prediction import predict, score_files
from core.workspace import Workspace


def measured_by_both(workspace: Workspace, challenger: str, champion: str, split: str | None) -> PairedScores:
    """The pictures in the evaluation sets of both models, of one split or of all, with today's labels."""
    for name in (challenger, champion):
        predict(workspace, name)
    new, old = (load_scored(workspace, name, split=split) for name in (challenger, champion))
    _, *shared = np.intersect1d(new.picture_id, old.picture_id, return_indices=True)
    new, old = new.where(shared[0]), old.where(shared[1])
    answers = (new.probability, old.probability), (new.flagged, old.flagged)
    return PairedScores(new.fake, new.groups, new.generator, *answers)


def champion_validation(workspace: Workspace, challenger: str, champion: str) -> ChampionValidation:
    """The pictures that the champion was validated on, scored from cached features where the files have gone.

    They keep the labels that they had then, unless a reviewer has decided otherwise. A folder that has
    vanished, or a label table that has gone wrong, therefore cannot hide what the challenger has lost.
    """
    names = challenger, champion
    recorded = and_(ModelImage.picture_id == Image.picture_id, ModelImage.model_id == model_id(champion))
    first = func.min(Image.id).label("image_id")  # SQLite takes the other columns from this row
    pictures = (
        files(first, Image.picture_id, IMAGE_PATH, SHORT_SIDE, Content.sha256, Picture.key)
        .join(ModelImage, recorded)
        .where(ModelImage.role == "val", Picture.split == "val", Image.left_out.is_(None))
        .where(func.coalesce(Picture.decided, ModelImage.label).in_(LABELS))
        .where(*(~seen_by(name) for name in names))
        .group_by(Image.picture_id)
    )
    for name in names:
        score_files(workspace, name, pictures)

    copy = aliased(Image)
    unexplained = case((copy.status == OK, True), else_=~copy.loss_accepted)
    columns = [
        first,
        func.coalesce(Picture.decided, ModelImage.label) == "fake",
        func.coalesce(Image.group_id, Image.id),
        select(copy.id).where(copy.picture_id == Image.picture_id, unexplained).exists(),
        *(
            select(Prediction.probability)
            .where(Prediction.model_id == model_id(name), Prediction.picture_id == Image.picture_id)
            .scalar_subquery()
            for name in names
        ),
    ]
    with reading(workspace) as connection:
        rows = connection.execute(pictures.with_only_columns(*columns, Image.generator)).all()
        cuts = connection.execute(select(*(model_value(ModelRow.threshold, name) for name in names))).one()
    _, fake, groups, expected, new, old = np.array([row[:-1] for row in rows], float).reshape(-1, 6).T
    scored = ~np.isnan(new + old)
    generator = np.array([row.generator for row in rows], object)
    new, old = new[scored], old[scored]
    flagged = new >= cuts[0], old >= cuts[1]
    paired = PairedScores(fake[scored] > 0, groups[scored], generator[scored], (new, old), flagged)
    return ChampionValidation(paired, unscored=int((~scored & (expected > 0)).sum()))
