"""The random sample that is mixed into queues picked by score, so that review does not flatter the model."""

from math import ceil
from typing import Any

from sqlalchemy import Connection, case, distinct, func, select, true

from core.manifest.conditions import ARRIVAL, FIRST_FILE, Condition, measurable_by
from core.manifest.decisions import STANDING
from core.manifest.filters import ImageFilter
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelRow
from core.stats.sampling import shuffle_key

ONE_IN = 5  # of a queue's places go to the sample
MAX_SAMPLE = 5_000  # measures a rate to within 1.4 points, and is more than anyone reviews blind
_SCOPE = ("split", "generator", "source", "category", "min_added", "max_added", "columns")


def shuffled(picture_id: Any = Image.picture_id) -> Any:
    """Every sample is a head of this order, so all queues and reviewers work on the same one."""
    return shuffle_key(picture_id)


def draw_sample(
    connection: Connection, wanted: ImageFilter, queue: str, measured: int, new: int
) -> list[int]:
    """The sample for a queue that has that many pictures of the evaluation set, and unlabelled ones, left.

    A validation or test image that was reviewed for any reason counts towards the sample. A new one does not.
    """
    scope = ImageFilter(**{name: getattr(wanted, name) for name in _SCOPE}).select(Image.id)
    measurable = measurable_by(wanted.model)

    def done(picked: str, among: Condition) -> int:
        decided = select(Decision.picture_id).filter_by(queue=queue, picked=picked).where(STANDING)
        pictures = select(func.count(distinct(Image.picture_id))).where(Image.picture_id.in_(decided))
        return connection.scalar(pictures.where(among)) or 0

    unlabelled = (Image.label_state == "unlabelled") & _still_random(connection) & FIRST_FILE
    drawn: list[int] = []
    for picked, have, among in (
        (measured + done("score", measurable), 0, measurable),
        (new + done("score", ARRIVAL), done("random", ARRIVAL), unlabelled),
    ):
        if (size := min(MAX_SAMPLE, ceil(picked / (ONE_IN - 1)) - have)) > 0:
            drawn += connection.scalars(scope.where(among).order_by(shuffled()).limit(size))
    return drawn


def chosen_by_score(connection: Connection, wanted: ImageFilter) -> bool:
    """Whether scores may have chosen a filter's images. For a subset, they may have if there is a model."""
    return wanted.by_score or bool(wanted.subset and connection.scalar(select(ModelRow.id).limit(1)))


def _still_random(connection: Connection) -> Condition:
    """Stop the sample of new images at the first that was picked by its score since they arrived.

    Beyond it, the order holds only what the scores passed over, which would flatter a model.
    """
    earliest = select(func.min(Decision.id)).where(STANDING).group_by(Decision.picture_id).correlate(None)
    first = func.min(shuffled(Decision.picture_id)).over(order_by=Decision.id.desc())
    picks = (
        select(Decision.created_at, first.label("first"))
        .join(Image, Image.id == Decision.image_id)
        .where(Decision.picked == "score", ARRIVAL, Decision.id.in_(earliest))
        .subquery()
    )
    steps = (
        select(func.max(picks.c.created_at), picks.c.first).group_by(picks.c.first).order_by(picks.c.first)
    )
    stops = [(Image.added_at <= when, shuffled() < stop) for when, stop in connection.execute(steps)]
    return case(*stops, else_=true()) if stops else true()
