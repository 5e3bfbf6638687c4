"""Labels that are likely wrong, by out-of-fold scores, conflicting duplicates and embedded provenance."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, func, select
from sqlalchemy.orm import aliased

from core.manifest.conditions import FAIR_SCORE, HINT, Condition, model_value
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.manifest.tables.models import ModelImage, ModelRow, Prediction
from core.wording import counted
from core.workspace import Workspace

UNCHECKED = Image.label_state.in_(("declared", "conflict"))
LIKELY = 0.9  # the suspicion score from which a label is reported: nine to one against it

_copy = aliased(Image)
# The two images of a declared pair, such as a photo and its reconstruction, are meant to differ in label.
_loose = _copy.cluster_id.is_not(None) & _copy.pair.is_(None) & (_copy.status == OK)
_mixed = select(_copy.cluster_id).where(_loose).group_by(_copy.cluster_id).correlate(None)
_mixed = _mixed.having(func.min(_copy.label) != func.max(_copy.label))


def _declares(label: str) -> Condition:
    return Image.picture_id.in_(
        select(Content.picture_id).where(Content.provenance.is_not(None), HINT.is_(label))
    )


# Each kind of evidence with what it adds to the model's suspicion score, which is at most 1.
_EVIDENCE: dict[str, tuple[Condition, float]] = {
    "identical files declare different labels": (Image.label_state == "conflict", 3),
    "the file's provenance says otherwise": (
        (_declares("fake") & (Image.label == "real")) | (_declares("real") & (Image.label == "fake")),
        2,
    ),
    "a near-duplicate has the other label": (
        Image.picture_id.in_(select(_copy.picture_id).where(_loose, _copy.cluster_id.in_(_mixed))),
        0.5,
    ),
}
_AGAINST = func.coalesce(case((Image.label == "fake", 1 - FAIR_SCORE), else_=FAIR_SCORE), 0.5)
# True wherever the suspicion score can pass a half, and much quicker to test on a million rows.
_CANDIDATE = (
    (_AGAINST > 0.5)
    | Image.cluster_id.is_not(None)
    | (Image.label_state == "conflict")
    | Image.picture_id.in_(select(Content.picture_id).where(Content.provenance.is_not(None)))
)
SUSPICION: Any = _AGAINST + case(*_EVIDENCE.values(), else_=0)
"""What the wrong-label queue is ordered by: the probability of the other label, plus the best evidence."""
REASON = case(*((found, text) for text, (found, _) in _EVIDENCE.items()), else_="the model disagrees")


@dataclass(frozen=True)
class Suspect:
    image_id: int
    path: str
    label: str | None
    probability: float | None
    doubt: float
    """Its suspicion score."""
    reason: str


@dataclass(frozen=True)
class LabelAudit:
    model: str | None
    likely_wrong: int
    """Files that nobody has reviewed and whose suspicion score is at least `LIKELY`."""
    reasons: dict[str, int]
    doubtful: int
    """Further files on which the evidence leans against the label."""
    in_sample: bool
    """The model scored its own training images, and so may have learnt their wrong labels."""
    suspects: list[Suspect]
    sentence: str


def scores_in_sample(connection: Connection, model: str | None) -> bool:
    """Whether the model was trained here by a recipe that gives no out-of-fold scores."""
    trained = select(Prediction.out_of_fold.is_(None)).join(
        ModelImage,
        (ModelImage.model_id == Prediction.model_id) & (ModelImage.picture_id == Prediction.picture_id),
    )
    mine = trained.where(ModelImage.model_id == model_value(ModelRow.id, model), ModelImage.role == "train")
    return bool(connection.scalar(mine.limit(1)))


def audit_labels(workspace: Workspace, model: str | None = None, limit: int = 20) -> LabelAudit:
    """Count the likely wrong labels and list the likeliest, from stored predictions. It needs no model."""
    from core.models.registry import champion, resolve

    model = resolve(workspace, model) if model else champion(workspace)
    suspected = (
        ImageFilter(model=model).select(Image.id, scored=True).where(UNCHECKED, _CANDIDATE, SUSPICION > 0.5)
    )
    why = case((SUSPICION >= LIKELY, REASON))
    listed = suspected.add_columns(IMAGE_PATH, Image.label, FAIR_SCORE, SUSPICION, REASON).join(Root)
    with reading(workspace) as connection:
        counts = connection.execute(suspected.with_only_columns(why, func.count()).group_by(why))
        reasons = {row[0]: row[1] for row in counts}
        suspects = [
            Suspect(*row) for row in connection.execute(listed.order_by(SUSPICION.desc()).limit(limit))
        ]
        in_sample = scores_in_sample(connection, model)
    doubtful = reasons.pop(None, 0)
    count = sum(reasons.values())
    sentence = "No label is likely wrong."
    if count:
        causes = "; ".join(f"{number:,} because {reason}" for reason, number in reasons.items())
        sentence = f"{counted(count, 'label is', 'labels are')} likely wrong: {causes}."
    if doubtful:
        sentence += f" Less suspicious, but worth a look: {doubtful:,}."
    if model is None:
        sentence += " Only duplicates and provenance were checked, since there is no model yet."
    elif in_sample:
        sentence += f" {model} has no out-of-fold scores, so it misses wrong labels that it was trained on."
    return LabelAudit(model, count, reasons, doubtful, in_sample, suspects, sentence)
