"""The scores behind robustness and generator audits. Kept by image, they let a count open its images
and a stopped audit resume."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, delete, insert, select

from core.manifest.database import reading, writing
from core.manifest.tables.audits import ExperimentScore
from core.stats.estimate import Array
from core.workspace import Workspace


class ExperimentScores(NamedTuple):
    """In the order asked for; `probability` is NaN for an image with no score."""

    probability: Array
    flagged: Array
    flipped: Array


def record(workspace: Workspace, rows: Iterable[tuple[str, int, float, bool, bool]]) -> None:
    """Store rows of experiment, image id, probability, flagged and flipped, but none without a score."""
    names = ("experiment", "image_id", "probability", "flagged", "flipped")
    values = [dict(zip(names, row, strict=True)) for row in rows if not np.isnan(row[2])]
    if values:
        with writing(workspace) as connection:
            connection.execute(insert(ExperimentScore).prefix_with("OR REPLACE"), values)


def read(workspace: Workspace, experiment: str, images: Sequence[int]) -> ExperimentScores:
    query = select(
        ExperimentScore.image_id,
        ExperimentScore.probability,
        ExperimentScore.flagged,
        ExperimentScore.flipped,
    )
    with reading(workspace) as connection:
        rows: dict[int, Any] = {
            row[0]: row[1:] for row in connection.execute(query.filter_by(experiment=experiment))
        }
    table = np.array([rows.get(image, (np.nan, 0, 0)) for image in images], float).reshape(-1, 3)
    return ExperimentScores(table[:, 0], table[:, 1] == 1, table[:, 2] == 1)


def keep_experiments(workspace: Workspace, prefix: str, experiments: Collection[str]) -> None:
    """Drop an audit's earlier experiments, once the result that linked to them has been replaced."""
    with writing(workspace) as connection:
        connection.execute(
            delete(ExperimentScore).where(_of(prefix), ExperimentScore.experiment.not_in(experiments))
        )


def _of(prefix: str) -> ColumnElement[bool]:
    return ExperimentScore.experiment.startswith(prefix, autoescape=True)
