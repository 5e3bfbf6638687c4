"""Changing the champion. Each change is one transaction, so there is always exactly one."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select, update

from core.errors import FauxlensError
from core.manifest.database import reading, writing
from core.manifest.tables.models import ModelRow
from core.manifest.tables.runs import Promotion
from core.workspace import Workspace

ROLLBACK, RELEASE, BUDGET = "rollback", "release", "budget"
_CHAMPION = select(ModelRow.id).where(ModelRow.is_champion)


@dataclass(frozen=True)
class Champion:
    model: str | None
    pinned: bool
    """A rollback chose it, and no challenger replaces it until it is released."""


def champion(workspace: Workspace) -> Champion:
    with reading(workspace) as connection:
        return Champion(
            connection.scalar(select(ModelRow.name).where(ModelRow.is_champion)), is_pinned(connection)
        )


def promote(workspace: Workspace, name: str) -> Champion:
    """Make a model champion whatever the gate says. This ends any pin."""
    return _choose(workspace, name, "promote")


def rollback(workspace: Workspace, name: str | None = None) -> Champion:
    """Go back to the champion before this one, or to `name`, and pin it."""
    if (name := name or predecessor(workspace)) is None:
        raise FauxlensError("No earlier champion is kept. Name a model: `fauxlens models rollback MODEL`.")
    return _choose(workspace, name, ROLLBACK)


def release(workspace: Workspace) -> Champion:
    """Let challengers replace the champion again."""
    with writing(workspace) as connection:
        if is_pinned(connection):
            set_champion(connection, connection.execute(_CHAMPION).scalar_one(), RELEASE)
    return champion(workspace)


def predecessor(workspace: Workspace) -> str | None:
    """The model that the champion replaced. Rolling back twice goes further back, never forward again."""
    won = select(Promotion.previous_id).where(
        Promotion.model_id == _CHAMPION.scalar_subquery(),
        Promotion.cause.not_in((ROLLBACK, RELEASE)),
        Promotion.previous_id.is_distinct_from(Promotion.model_id),
    )
    previous = won.order_by(Promotion.id.desc()).limit(1).scalar_subquery()
    with reading(workspace) as connection:
        return connection.scalar(select(ModelRow.name).where(ModelRow.id == previous))


def is_pinned(connection: Connection) -> bool:
    return connection.scalar(select(Promotion.cause).order_by(Promotion.id.desc()).limit(1)) == ROLLBACK


def set_champion(connection: Connection, model_id: int, cause: str) -> None:
    """Change the champion and record it, in the caller's transaction."""
    previous = connection.scalar(_CHAMPION)
    connection.execute(update(ModelRow).where(ModelRow.is_champion).values(is_champion=False))
    connection.execute(update(ModelRow).where(ModelRow.id == model_id).values(is_champion=True))
    connection.execute(insert(Promotion).values(model_id=model_id, previous_id=previous, cause=cause))


def _choose(workspace: Workspace, name: str, cause: str) -> Champion:
    from core.detectors.added import ADDED
    from core.models import bundles, registry

    name = registry.admit(workspace, name)
    card, _ = bundles.read_parts(registry.folder(workspace, name))  # a damaged model must not become champion
    if card.method == ADDED:
        registry.load(workspace, name)  # nor one that cannot run here
    with writing(workspace) as connection:
        set_champion(
            connection,
            connection.execute(select(ModelRow.id).where(ModelRow.name == name)).scalar_one(),
            cause,
        )
    return champion(workspace)
