"""The effective label: the standing decision, else the declared label if all its files agree, else none."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, case, func, select, text, update

from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import LABELS, OK, Image, Picture
from core.parallel import batched

LABEL_STATES = {
    "declared": "labelled by a table, flag or folder",
    "decided": "labelled by a reviewer",
    "unlabelled": "no label",
    "conflict": "identical files declare different labels",
    "disputed": "reviewers disagree",
    "cannot_tell": "a reviewer could not tell",
    "exclude": "excluded by a reviewer",
}
REVIEWED = ("decided", "disputed", "cannot_tell", "exclude")
"""The states that a decision gives."""
History = Sequence[Row[*tuple[Any, ...]]]
"""One picture's rows of `decisions`, oldest first."""

# Files that have gone still speak for their picture, unless a usable file declares a label.
_REFRESH = text("""
    UPDATE images SET label = new.label, label_state = new.state
    FROM (
        SELECT id,
               CASE WHEN decided IN ('real', 'fake') THEN decided
                    WHEN decided IS NULL AND low = high THEN low END AS label,
               CASE WHEN decided IN ('real', 'fake') THEN 'decided' WHEN decided IS NOT NULL THEN decided
                    WHEN low = high THEN 'declared' WHEN low IS NULL THEN 'unlabelled'
                    ELSE 'conflict' END AS state
        FROM (
            SELECT p.id, p.decided,
                coalesce(min(i.declared_label) FILTER (WHERE i.status = 'ok'), min(i.declared_label)) AS low,
                coalesce(max(i.declared_label) FILTER (WHERE i.status = 'ok'), max(i.declared_label)) AS high
            FROM pictures p JOIN images i ON i.picture_id = p.id
            WHERE p.id IN :ids GROUP BY p.id)) AS new
    WHERE images.picture_id = new.id AND (images.label IS NOT new.label OR images.label_state != new.state)
""").bindparams(bindparam("ids", expanding=True))


@dataclass(frozen=True)
class ReviewCounts:
    """How many images of a split were reviewed and relabelled, in all and in the random sample."""

    reviewed: int
    changed: int
    random: int
    random_changed: int


def standing(history: History) -> History:
    """The decisions that have not been undone."""
    undone = {row.undoes for row in history}
    return [row for row in history if row.decision != "undo" and row.id not in undone]


def in_force(history: History) -> History:
    """The standing decisions that no other has overruled."""
    rows = standing(history)
    overruled = {action for row in rows for action in (row.overrules or "").split()}
    return [row for row in rows if row.action not in overruled]


def outcome(history: History) -> str | None:
    """What a picture's decisions come to: the one that all in force agree on, `disputed`, or None."""
    decisions = {row.decision for row in in_force(history)}
    return "disputed" if len(decisions) > 1 else next(iter(decisions), None)


def histories(connection: Connection, picture_ids: Collection[int]) -> dict[int, History]:
    """The history of each of these pictures, empty where nobody has decided."""
    found: dict[int, Any] = {picture: [] for picture in picture_ids}
    for ids in batched(found, 10_000):
        rows = select(Decision).where(Decision.picture_id.in_(ids)).order_by(Decision.id)
        for row in connection.execute(rows):
            found[row.picture_id].append(row)
    return found


def refresh_labels(connection: Connection, picture_ids: Iterable[int]) -> None:
    """Recompute the label of every file with these pictures, after a change to those files."""
    for ids in batched(picture_ids, 10_000):
        connection.execute(_REFRESH, {"ids": ids})


def apply_decisions(connection: Connection, picture_ids: Collection[int]) -> None:
    """Recompute standing decisions, then labels, in the transaction that added decisions."""
    for ids in batched(picture_ids, 10_000):
        connection.execute(
            update(Picture).where(Picture.id == bindparam("picture")),
            [{"picture": key, "decided": outcome(rows)} for key, rows in histories(connection, ids).items()],
        )
    refresh_labels(connection, picture_ids)


def label_version(connection: Connection) -> int:
    """The number of the last decision or undo; 0 before any review."""
    return connection.scalar(select(func.max(Decision.id))) or 0


def labels_at(connection: Connection, version: int = 0) -> dict[int, str | None]:
    """The label that each picture decided on since `version` had then. All other labels are unchanged."""
    since = select(Decision.picture_id).where(Decision.id > version)
    low, high = func.min(Image.declared_label), func.max(Image.declared_label)
    declared = select(Image.picture_id, case((low == high, low))).group_by(Image.picture_id)
    rows = connection.execute(declared.where(Image.picture_id.in_(since), Image.status == OK))
    labels: dict[Any, str | None] = {row[0]: row[1] for row in rows}
    for picture, history in histories(connection, labels if version else ()).items():
        if decided := outcome([row for row in history if row.id <= version]):
            labels[picture] = decided if decided in LABELS else None
    return labels


def review_counts(connection: Connection, split: str) -> ReviewCounts:
    """What review did to the declared labels of a split. Only the random sample speaks for the unreviewed."""
    files = select(Image.picture_id, Image.label.is_distinct_from(Image.declared_label)).where(
        Image.picture_id.in_(select(Decision.picture_id)),
        Image.label_state.in_(REVIEWED),
        Image.declared_label.is_not(None),
        Image.status == OK,
    )
    rows: Sequence[Any] = connection.execute(
        files.join(Picture).where(Picture.split == split).group_by(Picture.id)
    ).all()
    history = histories(connection, [picture for picture, _ in rows])
    random = [changed for picture, changed in rows if standing(history[picture])[0].picked == "random"]
    return ReviewCounts(len(rows), sum(changed for _, changed in rows), len(random), sum(random))
