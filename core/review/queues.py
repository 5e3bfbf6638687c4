"""Review queues: which images need a person, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import Connection, case, distinct, exists, false, func, select, true
from sqlalchemy.orm import aliased

from core.audits.labels import LIKELY, SUSPICION, UNCHECKED
from core.errors import UsageError
from core.manifest.conditions import FAIR_SCORE, Condition, measurable_by, model_value, outcome_is
from core.manifest.decisions import STANDING
from core.manifest.filters import ImageFilter, Query, in_order
from core.manifest.tables.decisions import Decision, Skip
from core.manifest.tables.images import ARRIVAL_DAY, OK, Image
from core.manifest.tables.models import ModelRow, Prediction
from core.review.reviewers import REVIEWER
from core.review.sampling import ONE_IN, chosen_by_score, draw_sample, shuffled

HEAD_SIZE = 400  # images looked up at a time, so that a key press never waits for a query over them all


@dataclass(frozen=True)
class QueueKind:
    title: str
    about: str
    needs_model: bool = False


KINDS = {
    "false_positives": QueueKind(
        "False positives", "Labelled real but flagged; the most confident first.", True
    ),
    "false_negatives": QueueKind(
        "False negatives", "Labelled fake but passed; the most confident first.", True
    ),
    "flagged": QueueKind(
        "Flagged", "Unlabelled and flagged; the latest day first, then the likeliest fake.", True
    ),
    "worth_labelling": QueueKind(
        "Worth labelling", "Unlabelled, one of each cluster; the most informative first."
    ),
    "wrong_labels": QueueKind("Likely wrong labels", "The most suspicious first: stop when they look right."),
    "second_review": QueueKind(
        "Second review", "Decided by someone else. Their answer and the score are hidden."
    ),
    "disagreements": QueueKind(
        "Disagreements", "Reviewers differ. These stay out of training until you decide."
    ),
    "filter": QueueKind("Any filter", "The images of a filter or a query, as Browse lists them."),
}


@dataclass(frozen=True)
class QueueEntry:
    """An image's place in a queue. `picked` is `score`, `random`, or None where no score was involved."""

    image_id: int
    picture_id: int
    picked: str | None


@dataclass(frozen=True)
class QueueHead:
    """The next entries of a queue, and how far the queue has come."""

    entries: list[QueueEntry]
    left: int
    done: int
    skipped: int


@dataclass(frozen=True)
class Queue:
    kind: str
    wanted: ImageFilter
    reviewer: str

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise UsageError(f"{self.kind!r} is no queue; choose from {', '.join(KINDS)}.")
        if KINDS[self.kind].needs_model and not self.wanted.model:
            raise UsageError(f"The queue {self.kind} needs a model. Train one first.")

    @property
    def name(self) -> str:
        """What its decisions record, and its progress is kept under: the kind and the filter."""
        return f"{self.kind}?{urlencode(self.wanted.to_params())}".rstrip("?")

    @property
    def by_score(self) -> bool:
        """Whether a model chose its images, which makes them unfit to measure that model on."""
        if self.kind in ("second_review", "disagreements"):
            return False
        return self.wanted.by_score or (self.kind != "filter" and self.wanted.model is not None)

    @property
    def waiting(self) -> Condition:
        """The condition that an image still needs this queue's decision."""
        decided = select(Decision.picture_id).where(STANDING)
        if self.kind == "filter":
            return Image.picture_id.not_in(decided.where(Decision.queue == self.name))
        if self.kind == "second_review":
            barred = decided.where(Decision.second | (self.reviewer == REVIEWER))
            return Image.picture_id.in_(decided.except_(barred)) & (Image.label_state != "disputed")
        if self.kind == "disagreements":
            return Image.label_state == "disputed"
        return Image.label_state.in_(("declared", "conflict", "unlabelled"))

    def count_done(self, connection: Connection) -> int:
        decided = select(func.count(distinct(Decision.picture_id))).where(STANDING)
        return connection.scalar(decided.where(Decision.queue == self.name)) or 0

    def head(self, connection: Connection) -> QueueHead:
        """The head of the queue, with its random sample mixed in."""
        skips = select(Skip.picture_id).where(
            Skip.reviewer.collate("NOCASE") == self.reviewer, Skip.queue == self.name
        )
        unseen = (self.waiting, Image.status == OK, Image.picture_id.not_in(skips))
        belongs, order = self._members()
        members = self.wanted.select(Image.id, Image.picture_id, scored=True).where(belongs, *unseen)
        kinds = (
            true(),
            measurable_by(self.wanted.model) if self.by_score else false(),
            Image.label.is_(None),
        )
        tally = (func.count(distinct(case((kind, Image.picture_id)))) for kind in kinds)
        counts: Any = connection.execute(members.with_only_columns(*tally)).one()
        left, measured, new = counts
        listed = members.add_columns(Prediction.probability).order_by(*order).limit(HEAD_SIZE)
        rows = connection.execute(listed).all() if left else []
        suspect = self.kind == "filter" and chosen_by_score(connection, self.wanted)
        picks = (
            "score" if suspect or (self.by_score and row.probability is not None) else None for row in rows
        )
        chosen = [QueueEntry(row.id, row.picture_id, picked) for row, picked in zip(rows, picks, strict=True)]
        sample = []
        if self.by_score:
            drawn = draw_sample(connection, self.wanted, self.name, measured, new)
            sampled = select(Image.id, Image.picture_id, Image.label).where(Image.id.in_(drawn), *unseen)
            found = connection.execute(sampled.order_by(shuffled())).all()
            sample = [QueueEntry(row.id, row[1] or 0, "random") for row in found]
            both = members.where(Image.picture_id.in_([row.picture_id for row in found]))
            left += len(found) - _count(connection, both, Image.picture_id)
            # A new image in the sample is kept for it: once picked by its score, it could only train.
            reserved = {row.picture_id for row in found if row.label is None}
            chosen = [entry for entry in chosen if entry.picture_id not in reserved]
        waits = exists().where(Image.picture_id == Skip.picture_id, Image.status == OK, self.waiting)
        skipped = _count(connection, skips.where(waits), Skip.picture_id)
        done = self.count_done(connection)
        entries = list(_mixed(chosen, sample, done + skipped, complete=len(rows) < HEAD_SIZE))
        return QueueHead(entries, left, done, skipped)

    def _members(self) -> tuple[Condition, list[Any]]:
        model, unlabelled = self.wanted.model, Image.label_state == "unlabelled"
        match self.kind:
            case "false_positives":
                return outcome_is(model, "false_positive", FAIR_SCORE), [FAIR_SCORE.desc(), Image.id]
            case "false_negatives":
                return outcome_is(model, "false_negative", FAIR_SCORE), [FAIR_SCORE, Image.id]
            case "flagged":
                flagged = outcome_is(model, "flagged", FAIR_SCORE)
                return unlabelled & flagged, [ARRIVAL_DAY.desc(), FAIR_SCORE.desc(), Image.id]
            case "worth_labelling":
                margin = func.abs(FAIR_SCORE - model_value(ModelRow.threshold, model))
                return unlabelled & _first_of_unlabelled_cluster(), [func.coalesce(margin, 1), shuffled()]
            case "wrong_labels":
                return UNCHECKED & (FAIR_SCORE.is_not(None) | (SUSPICION >= LIKELY)), [
                    SUSPICION.desc(),
                    Image.id,
                ]
            case "second_review":
                return true(), [shuffled()]
        return true(), in_order(self.wanted)


def _first_of_unlabelled_cluster() -> Condition:
    other, image = aliased(Image), aliased(Image)
    before = (other.id < image.id) | (other.label_state != "unlabelled")
    represented = exists().where(other.cluster_id == image.cluster_id, other.status == OK, before)
    return Image.id.not_in(select(image.id).where(image.cluster_id.is_not(None), represented))


def _count(connection: Connection, query: Query, picture_id: Any) -> int:
    pictures = query.with_only_columns(func.count(distinct(picture_id)), maintain_column_froms=True)
    return connection.scalar(pictures) or 0


def _mixed(
    chosen: list[QueueEntry], sample: list[QueueEntry], start: int, *, complete: bool
) -> Iterator[QueueEntry]:
    """Give every fifth place to the sample, and each picture one place. The rest of the sample comes last."""
    given: set[int] = set()
    by_score, at_random = ((e for e in part if e.picture_id not in given) for part in (chosen, sample))
    for place in count(start + 1):
        entry = (next(at_random, None) if place % ONE_IN == 0 else None) or next(by_score, None)
        if not (entry := entry or (next(at_random, None) if complete or not given else None)):
            return
        given.add(entry.picture_id)
        yield entry
