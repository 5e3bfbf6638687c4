"""The effective label: the standing decision, else the declared label if identical files agree, else none."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, case, func, select, text, update

from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import LABELS, OK, Content, Image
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
"""One content's rows of `decisions`, oldest first."""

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
            SELECT c.id, c.decided, min(i.declared_label) AS low, max(i.declared_label) AS high
            FROM contents c LEFT JOIN images i ON i.content_id = c.id AND i.status = 'ok'
            WHERE c.id IN :ids GROUP BY c.id)) AS new
    WHERE images.content_id = new.id AND (images.label IS NOT new.label OR images.label_state != new.state)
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
    """What a content's decisions come to: the one that all in force agree on, `disputed`, or None."""
    decisions = {row.decision for row in in_force(history)}
    return "disputed" if len(decisions) > 1 else next(iter(decisions), None)


def histories(connection: Connection, content_ids: Collection[int]) -> dict[int, History]:
    """The history of each of these contents, empty where nobody has decided."""
    found: dict[int, Any] = {content: [] for content in content_ids}
    for ids in batched(found, 10_000):
        rows = select(Decision).where(Decision.content_id.in_(ids)).order_by(Decision.id)
        for row in connection.execute(rows):
            found[row.content_id].append(row)
    return found


def refresh_labels(connection: Connection, content_ids: Iterable[int]) -> None:
    """Recompute the label of every file with these contents, after a change to those files."""
    for ids in batched(content_ids, 10_000):
        connection.execute(_REFRESH, {"ids": ids})


def apply_decisions(connection: Connection, content_ids: Collection[int]) -> None:
    """Recompute standing decisions, then labels, in the transaction that added decisions."""
    for ids in batched(content_ids, 10_000):
        connection.execute(
            update(Content).where(Content.id == bindparam("content")),
            [{"content": key, "decided": outcome(rows)} for key, rows in histories(connection, ids).items()],
        )
    refresh_labels(connection, content_ids)


def label_version(connection: Connection) -> int:
    """The number of the last decision or undo; 0 before any review."""
    return connection.scalar(select(func.max(Decision.id))) or 0


def labels_at(connection: Connection, version: int = 0) -> dict[int, str | None]:
    """The label that each content decided on since `version` had then. All other labels are unchanged."""
    since = select(Decision.content_id).where(Decision.id > version)
    low, high = func.min(Image.declared_label), func.max(Image.declared_label)
    declared = select(Image.content_id, case((low == high, low))).group_by(Image.content_id)
    rows = connection.execute(declared.where(Image.content_id.in_(since), Image.status == OK))
    labels: dict[Any, str | None] = {row[0]: row[1] for row in rows}
    for content, history in histories(connection, labels if version else ()).items():
        if decided := outcome([row for row in history if row.id <= version]):
            labels[content] = decided if decided in LABELS else None
    return labels


def review_counts(connection: Connection, split: str) -> ReviewCounts:
    """What review did to the declared labels of a split. Only the random sample speaks for the unreviewed."""
    files = select(Image.content_id, Image.label.is_distinct_from(Image.declared_label)).where(
        Image.content_id.in_(select(Decision.content_id)),
        Image.label_state.in_(REVIEWED),
        Image.declared_label.is_not(None),
        Image.status == OK,
    )
    rows: Sequence[Any] = connection.execute(files.join(Content).where(Content.side == split)).all()
    history = histories(connection, [content for content, _ in rows])
    random = [changed for content, changed in rows if standing(history[content])[0].picked == "random"]
    return ReviewCounts(len(rows), sum(changed for _, changed in rows), len(random), sum(random))
