"""Deleting a model, or only what was computed with it."""

import shutil

from sqlalchemy import Connection, delete, select, update

from core.errors import FauxlensError
from core.manifest.database import writing
from core.manifest.tables.audits import Audit, ExperimentScore
from core.manifest.tables.base import references
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.workspace import Workspace


class ChampionError(FauxlensError):
    """The champion is never deleted."""


def delete_model(workspace: Workspace, name: str) -> None:
    """Delete a model with its scores and results. Decisions stay.

    Its rows go before its folder, so a kill between the two leaves no model that cannot load.
    """
    with workspace.lock():
        with writing(workspace) as connection:
            model = connection.execute(select(ModelRow).where(ModelRow.name == name)).first()
            if model is None:
                raise FauxlensError(f"This workspace holds nothing of {name} to delete.")
            if model.is_champion:
                raise ChampionError(
                    f"{name} is the champion. Run `fauxlens models promote MODEL` with another model first."
                )
            delete_scores(connection, model.id, name)
            connection.execute(
                update(ModelRow).where(ModelRow.parent_id == model.id).values(parent_id=model.parent_id)
            )
            for column in references(ModelRow):
                table = column.table
                clear = update(table).values({column: None}) if column.nullable else delete(table)
                connection.execute(clear.where(column == model.id))
            connection.execute(delete(ModelRow).where(ModelRow.id == model.id))
        for folder in workspace.models_dir.glob("*/"):  # a name from the manifest never becomes a path
            if folder.name == name:
                shutil.rmtree(folder)


def delete_scores(connection: Connection, model_id: int, name: str) -> None:
    """Delete a model's scores, results and record of images, so that another detector can take its row."""
    for table in (Audit, Prediction, ModelImage):
        connection.execute(delete(table).where(table.model_id == model_id))
    edited = ExperimentScore.experiment.op("GLOB")(f"edit:{name}:*")  # LIKE would ignore the name's case
    connection.execute(delete(ExperimentScore).where(edited))
