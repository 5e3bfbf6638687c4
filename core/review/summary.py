"""What review has found: causes of errors, the weekly flow of images, and agreement between reviewers."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from sqlalchemy import case, distinct, exists, func, select
from sqlalchemy.orm import aliased

from core.manifest.attributes import NONE
from core.manifest.conditions import FAIR_SCORE, FIRST_FILE, IN_FORCE, outcome_is, predicted_by
from core.manifest.database import reading
from core.manifest.decisions import STANDING
from core.manifest.filters import ImageFilter
from core.manifest.labels import REVIEWED, histories, label_version, standing
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import ARRIVAL_DAY, OK, ORIGIN, Image
from core.manifest.tables.models import Prediction
from core.review.reviewers import REVIEWER, name_key
from core.stats.estimate import Estimate
from core.stats.rates import kappa, rate
from core.workspace import Workspace

PICTURES = ImageFilter(first_file=1)
"""Every count of the summary narrows this filter, so a picture counts once."""
ARRIVALS = replace(PICTURES, arrival=1)


@dataclass(frozen=True)
class CauseCount:
    """The model's errors that are tagged with a cause: real images by source, fakes by generator."""

    label: str
    origin: str
    cause: str
    images: int

    def wanted(self, model: str | None, *, any_origin: bool = False) -> ImageFilter:
        errors = replace(_errors(model), label=self.label, cause=self.cause)
        if any_origin:
            return errors
        return (
            replace(errors, source=self.origin)
            if self.label == "real"
            else replace(errors, generator=self.origin)
        )


def _errors(model: str | None) -> ImageFilter:
    """As the queues of errors judge them. Without a model, every tag counts."""
    return replace(PICTURES, model=model, outcome="wrong", out_of_fold=1) if model else PICTURES


@dataclass(frozen=True)
class Week:
    """The new pictures of the week from a Monday (UTC). Confirmed is flagged, then decided fake."""

    start: str
    arrived: int
    flagged: int
    reviewed: int
    confirmed: int

    def wanted(self, stage: str, model: str | None) -> ImageFilter:
        end = (date.fromisoformat(self.start) + timedelta(7)).isoformat()
        params = ARRIVALS.to_params() | {"min_added": self.start, "max_added": end}
        if stage in ("flagged", "confirmed"):
            params |= {"model": model or "", "outcome": "flagged", "out_of_fold": "1"}
        if stage in ("reviewed", "confirmed"):
            params |= (
                {"label_state": "reviewed"}
                if stage == "reviewed"
                else {"label_state": "decided", "label": "fake"}
            )
        return ImageFilter.from_params(params)


@dataclass(frozen=True)
class Agreement:
    """Between each blind second review and the decision before it."""

    kappa: Estimate
    share: Estimate


@dataclass(frozen=True)
class TriageSummary:
    model: str | None
    label_version: int
    states: dict[str, int]
    """Reviewed pictures, by what their decisions come to."""
    corrected: int
    """Pictures whose declared label a reviewer reversed."""
    reviewers: dict[str, int]
    causes: list[CauseCount]
    weeks: list[Week]
    agreement: Agreement


def agreement(workspace: Workspace) -> Agreement:
    with reading(workspace) as connection:
        twice = connection.scalars(select(Decision.picture_id).where(Decision.second, STANDING)).all()
        found = histories(connection, twice)
    pairs = []
    for rows in map(standing, found.values()):
        second = next(row for row in rows if row.second)
        others = [row for row in rows if name_key(row.reviewer) != name_key(second.reviewer)]
        if before := [row for row in others if row.id < second.id]:
            pairs.append((before[-1].decision, second.decision))
    first, again = np.array(pairs, dtype=str).reshape(-1, 2).T
    return Agreement(kappa(first, again), rate(first == again))


def triage_summary(workspace: Workspace, model: str | None) -> TriageSummary:
    """Causes and reviewers are those of the decisions in force: neither undone nor overruled."""
    pictures = func.count(distinct(Image.id))
    decided = select().select_from(Decision).join(Image, Image.picture_id == Decision.picture_id)
    # Comparing an expression keeps SQLite from starting at the images, which are far more.
    decided = decided.where(IN_FORCE, Image.status + "" == OK, FIRST_FILE)
    origin = func.coalesce(ORIGIN, NONE)
    keys = (Image.label, origin, Decision.cause)
    causes = decided.add_columns(*keys, pictures).where(Decision.cause.is_not(None), Image.label.is_not(None))
    if model:
        causes = causes.outerjoin(Prediction, predicted_by(model)).where(
            outcome_is(model, "wrong", FAIR_SCORE)
        )
    with reading(workspace) as connection:
        states, reviewers = (
            {row[0]: row[1] for row in connection.execute(decided.add_columns(key, pictures).group_by(key))}
            for key in (Image.label_state, REVIEWER)
        )
        file = aliased(Image)
        declared_otherwise = exists().where(
            file.picture_id == Image.picture_id, file.status == OK, file.declared_label != Image.label
        )
        corrected = connection.scalar(decided.add_columns(pictures).where(declared_otherwise))
        tagged = [
            CauseCount(*row) for row in connection.execute(causes.group_by(*keys).order_by(pictures.desc()))
        ]
        version = label_version(connection)
    weeks = _weeks(workspace, model)
    return TriageSummary(
        model, version, states, corrected or 0, reviewers, tagged, weeks, agreement(workspace)
    )


def _weeks(workspace: Workspace, model: str | None) -> list[Week]:
    flagged = outcome_is(model, "flagged", FAIR_SCORE)
    confirmed = flagged & (Image.label_state == "decided") & (Image.label == "fake")
    stages = (func.count(case((stage, 1))) for stage in (flagged, Image.label_state.in_(REVIEWED), confirmed))
    days = (
        replace(ARRIVALS, model=model)
        .select(ARRIVAL_DAY, func.count(), *stages, scored=True)
        .group_by(ARRIVAL_DAY)
    )
    weeks: dict[date, list[int]] = defaultdict(lambda: [0] * 4)
    with reading(workspace) as connection:
        for text, *counts in connection.execute(days):
            monday = date.fromisoformat(text) - timedelta(date.fromisoformat(text).weekday())
            weeks[monday] = [so_far + more for so_far, more in zip(weeks[monday], counts, strict=True)]
    return [Week(monday.isoformat(), *weeks[monday]) for monday in sorted(weeks, reverse=True)]
