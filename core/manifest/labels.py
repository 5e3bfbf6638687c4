"""The effective label: the standing decision, else the declared label if identical files agree, else none."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from sqlalchemy import Connection, bindparam, select, text, update

from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import Content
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

_REFRESH = text("""
    UPDATE images SET label = new.label, label_state = new.state
    FROM (
        SELECT id,
               CASE WHEN decided IN ('real', 'fake') THEN decided WHEN decided IS NULL AND low = high THEN low END
                   AS label,
               CASE WHEN decided IN ('real', 'fake') THEN 'decided' WHEN decided IS NOT NULL THEN decided
                    WHEN low = high THEN 'declared' WHEN low IS NULL THEN 'unlabelled' ELSE 'conflict' END AS state
        FROM (
            SELECT c.id, c.decided, min(i.declared_label) AS low, max(i.declared_label) AS high
            FROM contents c LEFT JOIN images i ON i.content_id = c.id AND i.status = 'ok'
            WHERE c.id IN :ids GROUP BY c.id)) AS new
    WHERE images.content_id = new.id AND (images.label IS NOT new.label OR images.label_state != new.state)
""").bindparams(bindparam("ids", expanding=True))


class DecisionRow(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def decision(self) -> str: ...
    @property
    def undoes(self) -> int | None: ...
    @property
    def second(self) -> bool: ...


def outcome(history: Sequence[DecisionRow]) -> str | None:
    """What one content's decisions, oldest first, come to: a decision, `disputed`, or None."""
    undone = {row.undoes for row in history}
    standing = None
    for row in history:
        if row.decision != "undo" and row.id not in undone:
            standing = "disputed" if row.second and standing not in (None, row.decision) else row.decision
    return standing


def refresh_labels(connection: Connection, content_ids: Iterable[int]) -> None:
    """Recompute the label of every file with these contents, after a change to those files."""
    for ids in batched(content_ids, 10_000):
        connection.execute(_REFRESH, {"ids": ids})


def apply_decisions(connection: Connection, content_ids: Collection[int]) -> None:
    """Recompute standing decisions, then labels, in the transaction that added decisions."""
    for ids in batched(content_ids, 10_000):
        histories = defaultdict(list)
        for row in connection.execute(
            select(Decision).where(Decision.content_id.in_(ids)).order_by(Decision.id)
        ):
            histories[row.content_id].append(row)
        connection.execute(
            update(Content).where(Content.id == bindparam("content")),
            [{"content": content, "decided": outcome(histories[content])} for content in ids],
        )
    refresh_labels(connection, content_ids)
