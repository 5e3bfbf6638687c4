"""Adding a table's decisions to the record: an export, an edited export, or a plain list of labels."""

import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.manifest.copies import keep_copies
from core.manifest.database import reading, writing
from core.manifest.decisions import INSERT_DECISION
from core.manifest.inputs import digest
from core.manifest.labels import History, apply_decisions, histories, in_force, outcome, standing
from core.manifest.tables.decisions import Decision
from core.review.reviewers import name_key
from core.workspace import Workspace

Fields = dict[str, Any]
# The actions that an import makes begin with these, which is how the next import recognises them.
_LISTED, _EDITED = "import-", "edit-"


@dataclass(frozen=True)
class ImportedDecisions:
    recorded: int
    known: int
    """Rows that the workspace already had."""
    unmatched: list[int]
    """The lines whose image is not in the workspace."""
    disputed: int
    actions: list[str]
    """For `undo`: the actions made of rows that named none, or were edited."""
    by_score: int
    """The pictures on which a decision was recorded as picked by score."""


def import_decisions(
    workspace: Workspace, table: Path, reviewer: str, picked: str = "score"
) -> ImportedDecisions:
    """Add the new rows, all or none. A row overrules another person's decision only if it names it.

    `reviewer` and `picked` are for rows that give none. Whoever made the table may have looked only at what
    some detector flagged, even if this workspace has no model, so the default is picked by score.
    """
    from core.review.decision_tables import read_decisions  # imports pandas, which most commands do not need

    with reading(workspace) as connection:
        rows, unmatched = read_decisions(connection, table, reviewer, picked)
    exported = defaultdict(set)
    for row in rows:
        exported[row.picture_id].add(row.fields["action"])
    batch, added, known = uuid.uuid4().hex[:8], [], 0
    insert = INSERT_DECISION.returning(*Decision.__table__.c)
    with writing(workspace) as connection:
        found = {picture: list(history) for picture, history in histories(connection, exported).items()}
        for row in rows:
            history = found[row.picture_id]
            target = {"image_id": row.image_id, "image": row.image_id, "picture_id": row.picture_id}
            new = [
                connection.execute(insert, fields | target).one()
                for fields in _additions(history, row.fields, exported[row.picture_id], batch)
            ]
            history += new
            added += new
            known += not new
        changed = {row.picture_id for row in added}
        apply_decisions(connection, changed)
    keep_copies(workspace, changed)
    return ImportedDecisions(
        recorded=len(added),
        known=known,
        unmatched=unmatched,
        disputed=sum(outcome(found[picture]) == "disputed" for picture in changed),
        actions=sorted({row.action for row in added if batch in row.action}),
        by_score=len({row.picture_id for row in added if row.picked == "score" and row.decision != "undo"}),
    )


def _additions(history: History, row: Fields, exported: set[str], batch: str) -> list[Fields]:
    """What a row adds to its picture's history. `exported` holds the table's actions on that picture.

    A row is new if it differs from what the table said the last time, whatever was decided since.
    """
    live, action = standing(history), row["action"]
    if row["decision"] == "undo":
        return [row | {"undoes": old.id, "picked": None} for old in live if f"undo-{old.action}" == action]
    own = [old for old in live if name_key(old.reviewer) == name_key(row["reviewer"])]
    if not action:
        versions = [old for old in own if old.action.startswith(_LISTED)]
    elif versions := [old for old in history if old.action == action]:
        edits = (old for old in live if old.action.startswith(_EDITED) and old.action not in exported)
        versions += [old for old in edits if (old.overrules or "").split()[:1] == [action]]
    else:
        return [row]
    if versions and _says_the_same(versions[-1], row):
        return []
    if own and own[-1].decision == row["decision"] and own[-1] not in in_force(history):
        return []  # the reviewer repeats what someone has overruled, which must not reopen the dispute
    name = f"{_EDITED if action else _LISTED}{batch}-{digest(row['reviewer'])[:4]}"
    if any(old.action == name for old in history):
        name += f"-{len(history)}"
    # An edit names the row that it was made from first. Any row replaces its reviewer's earlier decisions.
    replaced = [action, *(row["overrules"] or "").split(), *(old.action for old in (*versions, *own))]
    return [row | {"action": name, "overrules": " ".join(dict.fromkeys(filter(None, replaced))) or None}]


def _says_the_same(old: Any, row: Fields) -> bool:
    texts = ("decision", "cause", "note")
    return all((getattr(old, name) or "").strip() == (row[name] or "") for name in texts)
