"""Audit results, kept with a digest of their inputs so that none is computed twice."""

from sqlalchemy import ColumnElement, delete, insert, select

from core.manifest.database import reading, writing
from core.manifest.inputs import digest as digest
from core.manifest.tables.audits import Audit
from core.manifest.tables.base import Json
from core.manifest.tables.models import model_id
from core.workspace import Workspace


def load_audit(
    workspace: Workspace, kind: str, model: str | None = None, inputs: str | None = None
) -> Json | None:
    """The stored result; with `inputs`, only if it was computed from the same ones."""
    query = select(Audit.result).where(_which(kind, model))
    with reading(workspace) as connection:
        return connection.scalar(query if inputs is None else query.where(Audit.inputs == inputs))


def save_audit(workspace: Workspace, kind: str, model: str | None, inputs: str, result: Json) -> None:
    """Store a result in place of the last one of its kind and model."""
    with writing(workspace) as connection:
        connection.execute(delete(Audit).where(_which(kind, model)))
        connection.execute(
            insert(Audit).values(kind=kind, model_id=model_id(model), inputs=inputs, result=result)
        )


def _which(kind: str, model: str | None) -> ColumnElement[bool]:
    return (Audit.kind == kind) & (
        Audit.model_id.is_(None) if model is None else Audit.model_id == model_id(model)
    )
