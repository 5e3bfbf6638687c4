"""What review has found: causes of errors, the weekly flow of images, and agreement between reviewers."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from sqlalchemy import case, distinct, func, select

from core.manifest.database import reading
from core.manifest.decisions import STANDING
from core.manifest.filters import FAIR_SCORE, NONE, ImageFilter, outcome_is, predicted_by
from core.manifest.labels import REVIEWED, histories, label_version, standing
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import OK, Image
from core.manifest.tables.models import Prediction
from core.stats.estimate import Estimate
from core.stats.rates import kappa, rate
from core.workspace import Workspace


@dataclass(frozen=True)
class CauseCount:
    """The model's errors that are tagged with a cause: real files by source, fakes by generator."""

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
    return ImageFilter(model=model, outcome="wrong", out_of_fold=1) if model else ImageFilter()


@dataclass(frozen=True)
class Week:
    """The files that arrived in the week from a Monday (UTC). Confirmed is flagged, then decided fake."""

    start: str
    arrived: int
    flagged: int
    reviewed: int
    confirmed: int

    def wanted(self, stage: str, model: str | None) -> ImageFilter:
        end = (date.fromisoformat(self.start) + timedelta(7)).isoformat()
        params = {"min_added": self.start, "max_added": end}
        if stage in ("flagged", "confirmed"):
            params |= {"model": model or "", "outcome": "flagged"}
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
    """Reviewed files, by what their decisions come to."""
    corrected: int
    """Files whose declared label a reviewer reversed."""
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
        if before := [row for row in rows if row.id < second.id and row.reviewer != second.reviewer]:
            pairs.append((before[-1].decision, second.decision))
    first, again = np.array(pairs, dtype=str).reshape(-1, 2).T
    return Agreement(kappa(first, again), rate(first == again))


def triage_summary(workspace: Workspace, model: str | None) -> TriageSummary:
    """Everything here is counted in files, as the filters that it leads to count them."""
    files = func.count(distinct(Image.id))
    decided = select().select_from(Decision).join(Image, Image.picture_id == Decision.picture_id)
    # Comparing an expression keeps SQLite from starting at the images, which are far more.
    decided = decided.where(STANDING, Image.status + "" == OK)
    origin = func.coalesce(case((Image.label == "real", Image.source), else_=Image.generator), NONE)
    keys = (Image.label, origin, Decision.cause)
    causes = decided.add_columns(*keys, files).where(Decision.cause.is_not(None), Image.label.is_not(None))
    if model:
        causes = causes.outerjoin(Prediction, predicted_by(model)).where(
            outcome_is(model, "wrong", FAIR_SCORE)
        )
    with reading(workspace) as connection:
        states, reviewers = (
            {row[0]: row[1] for row in connection.execute(decided.add_columns(key, files).group_by(key))}
            for key in (Image.label_state, Decision.reviewer)
        )
        corrected = connection.scalar(decided.add_columns(files).where(Image.label != Image.declared_label))
        tagged = [
            CauseCount(*row) for row in connection.execute(causes.group_by(*keys).order_by(files.desc()))
        ]
        version = label_version(connection)
    weeks = _weeks(workspace, model)
    return TriageSummary(
        model, version, states, corrected or 0, reviewers, tagged, weeks, agreement(workspace)
    )


def _weeks(workspace: Workspace, model: str | None) -> list[Week]:
    flagged = outcome_is(model, "flagged")
    confirmed = flagged & (Image.label_state == "decided") & (Image.label == "fake")
    stages = (func.count(case((stage, 1))) for stage in (flagged, Image.label_state.in_(REVIEWED), confirmed))
    day = func.substr(Image.added_at, 1, 10)
    days = ImageFilter(model=model).select(day, func.count(), *stages, scored=True).group_by(day)
    weeks: dict[date, list[int]] = defaultdict(lambda: [0] * 4)
    with reading(workspace) as connection:
        for text, *counts in connection.execute(days):
            monday = date.fromisoformat(text) - timedelta(date.fromisoformat(text).weekday())
            weeks[monday] = [so_far + more for so_far, more in zip(weeks[monday], counts, strict=True)]
    return [Week(monday.isoformat(), *weeks[monday]) for monday in sorted(weeks, reverse=True)]
