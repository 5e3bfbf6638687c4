"""What a reviewer is shown of an image. What a blind review hides never leaves the server."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, select

from core.imaging.credentials import credentials_state
from core.manifest.attributes import PREFIX, own_values
from core.manifest.cells import Value
from core.manifest.conditions import FAIR_SCORE, model_value, predicted_by
from core.manifest.filters import ImageRow, images_query
from core.manifest.labels import LABEL_STATES, histories, in_force, label_version
from core.manifest.tables.images import ARRIVED, OK, Content, Image
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.review.queues import Queue, QueueEntry
from core.review.similarity import nearest_in_training
from core.workspace import Workspace

RELATIVES = 4  # duplicates, and nearest training images, on a card
LONGEST_VALUE = 200  # characters of an own column; a long description would push the scores off the screen


@dataclass(frozen=True)
class Relative:
    sha256: str
    path: str
    label: str | None
    origin: str | None


@dataclass(frozen=True)
class ReviewCard:
    image_id: int
    picture_id: int
    sha256: str
    picked: str | None
    seen: int
    """The label version that the card shows."""
    blind: bool
    """Without anything from the model; in a second review, without label, origin and decisions too."""
    path: str | None = None
    label: str | None = None
    probability: float | None = None
    threshold: float | None = None
    score_note: str | None = None
    facts: dict[str, str] = field(default_factory=dict)
    decisions: list[str] = field(default_factory=list)
    duplicates: list[Relative] = field(default_factory=list)
    nearest: list[Relative] = field(default_factory=list)


def make_cards(
    workspace: Workspace, connection: Connection, queue: Queue, entries: Sequence[QueueEntry]
) -> list[ReviewCard]:
    """A card for each entry whose image is still in the manifest."""
    model = queue.wanted.model
    role = select(ModelImage.role).filter_by(
        model_id=model_value(ModelRow.id, model), picture_id=Image.picture_id
    )
    query = (
        images_query()
        .outerjoin(Prediction, predicted_by(model))
        .add_columns(FAIR_SCORE.label("score"), Prediction.out_of_fold, Prediction.unsure)
        .add_columns(model_value(ModelRow.threshold, model).label("threshold"))
        .add_columns(role.correlate(Image).scalar_subquery().label("role"))
        .add_columns(Content.jpeg_quality, Content.provenance, ARRIVED.label("arrived_at"))
        .where(Image.id.in_([entry.image_id for entry in entries]))
    )
    rows = {(row.image_id, row.picture_id): row for row in connection.execute(query)}
    pictures = [entry.picture_id for entry in entries]
    history, version = histories(connection, pictures), label_version(connection)
    nearest = nearest_in_training(workspace, connection, pictures, RELATIVES)
    own = own_values(connection, (entry.image_id for entry in entries))
    cards = []
    for entry in entries:
        if not (row := rows.get((entry.image_id, entry.picture_id))):
            continue
        # A labelled image in the sample is shown as the model's errors are, so that both get the same check.
        blind = queue.kind == "second_review" or (entry.picked == "random" and row.label is None)
        card = ReviewCard(row.image_id, row.picture_id, row.sha256, entry.picked, version, blind)
        if queue.kind != "second_review":
            told = [_told(decision) for decision in in_force(history[row.picture_id])]
            card = replace(
                card, path=row.path, label=row.label, facts=_facts(row, own[row.image_id]), decisions=told
            )
            card = replace(card, duplicates=_duplicates(connection, row))
        if not blind:
            alike = [_relative(other, other.label) for other in nearest[row.picture_id]]
            card = replace(card, probability=row.score, threshold=row.threshold, nearest=alike)
            card = replace(card, score_note=_score_note(row))
        cards.append(card)
    return cards


def _score_note(row: ImageRow) -> str | None:
    if row.out_of_fold is not None:
        return "Scored out of fold, by a model that was not trained on it."
    if row.role == "train":
        return "The model was trained on this image, so the score leans towards its label."
    return "The model is unsure." if row.unsure else None


def _facts(row: ImageRow, own: dict[str, Value]) -> dict[str, str]:
    found = row.provenance or {}
    credentials = f"C2PA credentials ({credentials_state(found)})" if "c2pa" in found else None
    marks = ", ".join(filter(None, (found.get("tool"), found.get("source_type"), credentials)))
    quality = f" {row.jpeg_quality}" if row.jpeg_quality else ""
    facts = {
        "Status": row.label_state not in ("declared", "unlabelled") and LABEL_STATES[row.label_state],
        "Provenance": f"says {found['hint']}: {marks}" if "hint" in found else marks,
        "Generator": row.generator,
        "Source": row.source,
        "Split": row.split,
        "File": f"{row.width}×{row.height} {row.format}{quality}, added {row.arrived_at[:10]}",
    }
    facts |= {PREFIX + name if name in facts else name: _brief(value) for name, value in own.items()}
    return {name: text for name, text in facts.items() if text}


def _brief(value: Value) -> str:
    text = str(value)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "…"


def _told(decision: ImageRow) -> str:
    why = "; ".join(filter(None, (decision.cause, decision.note)))
    return f"{decision.reviewer}: {decision.decision.replace('_', ' ')}" + (f" ({why})" if why else "")


def _duplicates(connection: Connection, row: ImageRow) -> list[Relative]:
    same = Image.cluster_id == row.cluster_id if row.cluster_id else Image.picture_id == row.picture_id
    others = images_query().add_columns(Image.declared_label).where(same, Image.status == OK)
    others = others.where(Image.id != row.image_id).order_by(Image.label.is_not_distinct_from(row.label))
    # Copies that agree on the label are shown once, so that they cannot hide the other duplicates.
    rows = connection.execute(others.group_by(Image.picture_id, Image.declared_label).limit(RELATIVES))
    return [_relative(r, r.declared_label if r.label_state == "conflict" else r.label) for r in rows]


def _relative(row: ImageRow, label: str | None) -> Relative:
    return Relative(row.sha256, row.path, label, row.generator or row.source)
