"""A model's scores of the real images that measure its false positives on the user's own traffic."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import case, func, literal, select

from core.manifest.conditions import Condition, seen_by
from core.manifest.database import reading
from core.manifest.decisions import STANDING
from core.manifest.filters import ImageFilter
from core.manifest.subsets import MAX_SUBSET, save_subset
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import OWN_PICTURE, Image, Picture
from core.manifest.tables.models import Prediction
from core.stats.estimate import Array, Estimate
from core.stats.rates import effective_size, rate
from core.workspace import Workspace

DAYS = 30  # of spot checks describe the present traffic
Scorer = str | Mapping[str, float]
"""A model's name. For a model that is not registered yet: its fair scores, by the key of each picture."""


@dataclass(frozen=True)
class RealScores:
    """One real image of each cluster of duplicates, with a score from a fit that did not see it."""

    image_id: Array
    probability: Array
    groups: Array
    split: Array
    reviewed_at: Array

    def __len__(self) -> int:
        return len(self.image_id)

    def where(self, which: Array) -> "RealScores":
        return RealScores(*(column[which] for column in vars(self).values()))

    def flagged(self, threshold: float) -> Estimate:
        return rate(self.probability >= threshold, self.groups)

    @property
    def independent(self) -> int:
        """How many independent images these are worth."""
        return int(effective_size(len(self), self.groups))


def spot_checks(workspace: Workspace, scorer: Scorer) -> RealScores:
    """New images that a queue drew at random and a reviewer called real, in the order of their review.

    Only a picture's first decision says how it was picked. A later draw cannot undo a pick by score.
    """
    first = select(func.min(Decision.id)).where(STANDING).group_by(Decision.picture_id).correlate(None)
    drawn = Decision.id.in_(first) & (Decision.picked == "random")
    when = select(Decision.created_at).where(Decision.picture_id == Image.picture_id, STANDING)
    among = Image.picture_id.in_(select(Decision.picture_id).where(drawn))
    reviewed_at = when.order_by(Decision.id).limit(1).scalar_subquery()
    found = _load(workspace, scorer, ImageFilter(arrival=1), among, reviewed_at)
    return found.where(np.argsort(found.reviewed_at, kind="stable"))


def validation_reals(workspace: Workspace, scorer: Scorer) -> RealScores:
    """All real validation images, however they were picked."""
    return _load(workspace, scorer, ImageFilter(), Image.split == "val", literal(None))


def spot_check_images(workspace: Workspace, model: str, title: str, sample: RealScores) -> ImageFilter:
    """Save the sample as a list that a link can open, the highest score first."""
    ids = sample.image_id[np.argsort(-sample.probability, kind="stable")][:MAX_SUBSET]
    return replace(save_subset(workspace, ids, title), model=model, out_of_fold=1)


def _load(
    workspace: Workspace, scorer: Scorer, wanted: ImageFilter, among: Condition, reviewed_at: Any
) -> RealScores:
    model = scorer if isinstance(scorer, str) else None
    unseen = Image.split.is_distinct_from("train") & Image.left_out.is_(None) & ~seen_by(model)
    score = func.coalesce(Prediction.out_of_fold, case((unseen, Prediction.probability)))
    columns = Image.id, score, func.coalesce(Image.group_id, -Image.id), Image.split, reviewed_at
    query = (
        wanted.with_params({"label": "real", "first_file": 1, "model": model})
        .select(*columns, Picture.key, func.min(Image.picture_id), scored=True)
        .join(Picture, OWN_PICTURE)
        .where(among)
        .group_by(func.coalesce(Image.cluster_id, -Image.picture_id))
    )
    with reading(workspace) as connection:
        rows = np.array([tuple(row) for row in connection.execute(query)], object).reshape(-1, 7)
    ids, scores, groups, splits, times, keys, _ = rows.T
    probability = np.array(scores if isinstance(scorer, str) else [scorer.get(key) for key in keys], float)
    moments = np.array([time and time[:19] for time in times], "datetime64[s]")
    found = RealScores(ids.astype(int), probability, groups.astype(int), splits, moments)
    return found.where(~np.isnan(probability))
