"""Typed results in the manifest, and the revision of the data that they were computed from."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import func, select

from core.manifest.audits import digest, load_audit, save_audit
from core.manifest.database import reading
from core.manifest.labels import label_version
from core.manifest.tables.audits import Audit
from core.manifest.tables.images import Image
from core.manifest.tables.models import Prediction, model_id
from core.workspace import Workspace

R = TypeVar("R")
SMALL = 5000  # images, which take about a second to measure
_PRIME = 2_147_483_647  # keeps products, and the sum of billions of them, within 64 bits


def revision(workspace: Workspace, *models: str) -> str:
    """Changes when a label, split, group or origin does, or a score by one of these models.

    SQLite sums a hash of the ids, so that a page can ask this of a million images.
    """
    own = Image.id * Image.id % _PRIME
    facets = Image.split, Image.label, Image.generator, Image.source
    scores = select(func.count(), func.total(Prediction.probability))
    queries: list[Any] = [
        select(*facets, func.sum(own)).where(Image.split.is_not(None)).group_by(*facets),
        select(Image.category, func.sum(own))
        .where(Image.category.is_not(None), Image.assigned != "train")
        .group_by(Image.category),
        select(func.sum(own * (3 * Image.picture_id + Image.group_id) % _PRIME), func.sum(Image.cluster_id)),
        *(scores.where(Prediction.model_id == model_id(model)) for model in models),
    ]
    with reading(workspace) as connection:
        return digest(label_version(connection), *(list(map(tuple, connection.execute(q))) for q in queries))


def is_small(workspace: Workspace) -> bool:
    """Whether measuring again is quick enough for a page to do unasked."""
    with reading(workspace) as connection:
        return connection.scalar(select(Image.id).offset(SMALL).limit(1)) is None


def load(
    workspace: Workspace, shape: type[R], kind: str, model: str | None, inputs: str | None = None
) -> R | None:
    """The stored result; with `inputs`, only if it is current. One of another shape counts as none."""
    try:
        result: R = _adapter(shape).validate_python(load_audit(workspace, kind, model, inputs))
    except ValidationError:
        return None
    return result


def save(workspace: Workspace, result: Any, kind: str, model: str | None, inputs: str) -> None:
    save_audit(workspace, kind, model, inputs, asdict(result))


def kinds(workspace: Workspace, prefix: str) -> list[str]:
    """The kinds of stored result that begin with `prefix`, newest first."""
    query = select(Audit.kind).where(Audit.kind.startswith(prefix)).order_by(Audit.id.desc())
    with reading(workspace) as connection:
        return list(connection.scalars(query))


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
