"""Reading the history of a workspace's models: lineage, gate results and changes of champion."""

from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import func, select
from sqlalchemy.orm import aliased

from core.manifest.database import reading
from core.manifest.tables.base import Json
from core.manifest.tables.models import ModelImage, ModelRow
from core.manifest.tables.runs import Gate, Promotion
from core.models.gate import Judgement
from core.models.promotion import is_pinned
from core.workspace import Workspace


@dataclass(frozen=True)
class ModelEntry:
    model: str
    recipe: str
    created_at: str
    threshold: float
    is_champion: bool
    pinned: bool
    parent: str | None
    gate: str | None
    """The outcome of its latest gate result."""
    runnable: bool
    """False for a table of imported scores."""


@dataclass(frozen=True)
class Judged:
    rival: str
    created_at: str
    judgement: Judgement


@dataclass(frozen=True)
class Change:
    created_at: str
    model: str
    previous: str | None
    cause: str


@dataclass(frozen=True)
class Details:
    entry: ModelEntry
    card: Json
    images: dict[str, int]
    """By role and label: `real in train` and so on."""
    lineage: list[str]
    """Its parent, that one's parent, and so on."""
    gates: list[Judged]


def list_models(workspace: Workspace) -> list[ModelEntry]:
    """The newest first."""
    parent = aliased(ModelRow)
    gate = (
        select(Gate.result["outcome"].as_string())
        .where(Gate.model_id == ModelRow.id)
        .order_by(Gate.id.desc())
    )
    with reading(workspace) as connection:
        pinned = ModelRow.is_champion & is_pinned(connection)
        own = (
            ModelRow.name,
            ModelRow.recipe,
            ModelRow.created_at,
            ModelRow.threshold,
            ModelRow.is_champion,
            pinned,
        )
        query = select(*own, parent.name, gate.limit(1).scalar_subquery(), func.json(ModelRow.card) != "{}")
        query = query.outerjoin(parent, parent.id == ModelRow.parent_id).order_by(ModelRow.id.desc())
        return [ModelEntry(*row) for row in connection.execute(query)]


def details(workspace: Workspace, name: str) -> Details:
    entries, lineage = {entry.model: entry for entry in list_models(workspace)}, [name]
    if name not in entries:
        return _starter_details()
    while parent := entries[lineage[-1]].parent:
        lineage.append(parent)
    behind = (
        select(ModelImage.label + " in " + ModelImage.role, func.count()).join(ModelRow).filter_by(name=name)
    )
    with reading(workspace) as connection:
        card = connection.execute(select(ModelRow.card).filter_by(name=name)).scalar_one()
        images = dict(connection.execute(behind.group_by(ModelImage.role, ModelImage.label)).all())
    return Details(entries[name], card, images, lineage[1:], judgements(workspace, name))


def _starter_details() -> Details:
    """The starter has no row until it scores or is promoted."""
    from core.models.registry import STARTER, card

    saved = card(None, STARTER).model_dump(mode="json")
    made = saved["recipe"], saved["created_at"], saved["threshold"]
    entry = ModelEntry(STARTER, *made, is_champion=False, pinned=False, parent=None, gate=None, runnable=True)
    return Details(entry, saved, {}, [], [])


def judgements(workspace: Workspace, name: str) -> list[Judged]:
    """A model's gate results, the newest first."""
    query = (
        select(Gate.created_at, Gate.result).join(ModelRow, ModelRow.id == Gate.model_id).filter_by(name=name)
    )
    with reading(workspace) as connection:
        rows = connection.execute(query.order_by(Gate.id.desc())).all()
    return [
        Judged(result["rival"], at, TypeAdapter(Judgement).validate_python(result)) for at, result in rows
    ]


def changes(workspace: Workspace, limit: int) -> list[Change]:
    """Promotions, rollbacks and releases, the newest first."""
    previous = aliased(ModelRow)
    query = select(Promotion.created_at, ModelRow.name, previous.name, Promotion.cause).select_from(Promotion)
    query = query.join(ModelRow, ModelRow.id == Promotion.model_id).outerjoin(
        previous, previous.id == Promotion.previous_id
    )
    with reading(workspace) as connection:
        return [Change(*row) for row in connection.execute(query.order_by(Promotion.id.desc()).limit(limit))]
