"""Everything that is known about one image, gathered for an appeal. It writes nothing."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from core.audits import inspection
from core.errors import FauxlensError, UnreadableImageError, UsageError
from core.imaging import hashes, loader
from core.imaging.containers import read_bytes
from core.imaging.provenance import read_provenance
from core.manifest.database import reading
from core.manifest.labels import History, histories
from core.manifest.pictures import content_bytes, files
from core.manifest.tables.images import IMAGE_PATH, MISSING, Content, Image
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.manifest.tables.runs import Promotion
from core.models import registry
from core.models.model import Verdict
from core.storage.locations import absolute
from core.workspace import Workspace

_FILE = files(Image.id, IMAGE_PATH, Content.sha256, Content.provenance).order_by(Image.id.desc())


@dataclass(frozen=True)
class CaseScore:
    model: str
    threshold: float
    verdict: Verdict
    stored: bool = True
    """False for a score that was computed for this case."""
    champion: tuple[str, str | None] | None = None
    """The first period in which the model was champion while the image was in the workspace."""
    role: str | None = None
    """`train` or `val`, if the model was made with this image."""


@dataclass(frozen=True)
class Case:
    name: str
    sha256: str
    picture: loader.DecodedImage | None
    """None once the file has gone."""
    provenance: Mapping[str, Any]
    added_at: str | None = None
    label: str | None = None
    label_state: str | None = None
    decisions: History = ()
    scores: list[CaseScore] = field(default_factory=list)
    """The one that the case is about comes first."""
    stability: dict[str, Verdict] | None = None
    attention: NDArray[np.float32] | None = None
    problem: str = ""
    """Why the first score's model could not be run."""


def gather_case(workspace: Workspace, image: str | Path | int, model: str | None = None) -> Case:
    """The case of a file anywhere, or of an image's id. An image whose file has gone keeps its record."""
    try:
        if not isinstance(image, int):
            return case_of_bytes(workspace, Path(image).name, read_bytes(absolute(image)), model)
        known = _known_file(workspace, image)
        return case_of_bytes(workspace, Path(known.path).name, content_bytes(workspace, known.sha256), model)
    except UnreadableImageError as error:
        if not isinstance(image, int) and (str(error) != MISSING or not workspace.exists()):
            raise UsageError(f"{image} cannot be explained: {error}.") from None
    known = _known_file(workspace, image)
    return _completed(
        workspace, Case(Path(known.path).name, known.sha256, None, known.provenance or {}), model
    )


def case_of_bytes(workspace: Workspace, name: str, data: bytes, model: str | None = None) -> Case:
    """`model` is by default the first champion that scored the image, or else today's, or the starter."""
    picture = loader.decode(data)
    case = Case(name, hashlib.sha256(data).hexdigest(), picture, read_provenance(data, picture))
    return _completed(workspace, case, model)


def _known_file(workspace: Workspace, image: str | Path | int) -> Any:
    if isinstance(image, int):
        query = _FILE.where(Image.id == image)
    else:
        query = _FILE.where(IMAGE_PATH.in_([absolute(image)]))
    with reading(workspace) as connection:
        if known := connection.execute(query).first():
            return known
    raise UsageError(f"{image} is neither a file nor an image of the workspace.")


def _completed(workspace: Workspace, case: Case, model: str | None) -> Case:
    if workspace.exists():
        with reading(workspace) as connection:
            case = _with_record(connection, case)
        model = registry.resolve(workspace, model) if model and not Path(model).is_dir() else model
    if model is None and case.scores and (case.scores[0].champion or not registry.champion(workspace)):
        model = case.scores[0].model
    first = next((score for score in case.scores if score.model == model), None)
    others = [score for score in case.scores if score is not first]
    if case.picture is None:
        return replace(case, scores=[first, *others] if first else others, problem="The file has gone.")
    try:
        loaded = registry.load(workspace, model)
        stability = inspection.stability(loaded, case.picture)
        attention = inspection.attention(loaded, case.picture)
    except FauxlensError as error:
        if first is None:
            raise
        return replace(case, scores=[first, *others], problem=str(error))
    first = first or CaseScore(
        loaded.name, loaded.card.threshold, next(iter(stability.values())), stored=False
    )
    return replace(case, scores=[first, *others], stability=stability, attention=attention)


def _with_record(connection: Connection, case: Case) -> Case:
    """Add what the manifest holds about these bytes, or about the same pixels in another file."""
    same = Content.sha256 == case.sha256
    if case.picture:
        same |= Content.pixel_hash == hashes.pixel_hash(case.picture.image)
    record = select(Image.picture_id, func.min(Image.added_at), Image.label, Image.label_state)
    picture, added_at, label, state = connection.execute(
        record.where(Image.picture_id.in_(select(Content.picture_id).where(same)))
    ).one()
    if picture is None:
        return case
    return replace(
        case,
        added_at=added_at,
        label=label,
        label_state=state,
        decisions=histories(connection, [picture])[picture],
        scores=_stored_scores(connection, picture, added_at),
    )


def _stored_scores(connection: Connection, picture: int, added_at: str) -> list[CaseScore]:
    """Champions' scores in the order that they had the image, then the others from the newest model.

    A model's threshold never changes: another threshold makes another model.
    """
    periods = _champion_periods(connection, added_at)
    used = (ModelImage.model_id == ModelRow.id) & (ModelImage.picture_id == picture)
    query = (
        select(ModelRow.id, ModelRow.name, ModelRow.threshold, ModelImage.role)
        .add_columns(Prediction.probability, Prediction.unsure, Prediction.unfamiliar)
        .select_from(ModelRow)
        .join(Prediction, (Prediction.model_id == ModelRow.id) & (Prediction.picture_id == picture))
        .outerjoin(ModelImage, used)
    )
    place = {model: index for index, model in enumerate(periods)}
    scored = sorted(connection.execute(query), key=lambda row: (place.get(row.id, len(place)), -row.id))
    return [
        CaseScore(row.name, row.threshold, _verdict(row), champion=periods.get(row.id), role=row.role)
        for row in scored
    ]


def _champion_periods(connection: Connection, since: str) -> dict[int, tuple[str, str | None]]:
    """By model id, in order: the start and end of its first period as champion that had not ended `since`."""
    changes = select(Promotion.model_id, Promotion.created_at, Promotion.previous_id).order_by(Promotion.id)
    rows = connection.execute(changes.where(Promotion.model_id.is_distinct_from(Promotion.previous_id))).all()
    # A workspace's first model becomes champion when it is made, without a promotion.
    unpromoted = ModelRow.id == rows[0].previous_id if rows else ModelRow.is_champion
    starts = [*connection.execute(select(ModelRow.id, ModelRow.created_at).where(unpromoted)), *rows]
    periods: dict[int, tuple[str, str | None]] = {}
    for (model, start, *_), end in zip_longest(starts, [row.created_at for row in starts[1:]]):
        if end is None or end >= since:
            periods.setdefault(model, (start, end))
    return periods


def _verdict(row: Any) -> Verdict:
    reason = "unlike those that the model was checked on" if row.unfamiliar else "near the threshold"
    predicted = row.probability >= row.threshold
    return Verdict(row.probability, "fake" if predicted else "real", row.unsure, reason * row.unsure)
