"""Recording and undoing decisions. Both only add rows."""

import uuid
from collections.abc import Mapping

from sqlalchemy import exists, insert, select
from sqlalchemy.orm import aliased

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.labels import apply_decisions
from core.manifest.tables.decisions import Decision
from core.workspace import Workspace

DECISIONS = ("real", "fake", "cannot_tell", "exclude")
_undo = aliased(Decision)
STANDING = (Decision.decision != "undo") & ~exists().where(_undo.undoes == Decision.id)
"""The condition that a decision is no undo and has not been undone."""


def decide(
    workspace: Workspace,
    shown: Mapping[int, int],
    decision: str,
    reviewer: str,
    queue: str,
    *,
    action: str | None = None,
    second: bool = False,
    picked: str | None = None,
    cause: str | None = None,
    note: str | None = None,
) -> str:
    """Record one decision on the images shown, and return the action that `undo` takes.

    `shown` maps each image's id to the id of the content that was on screen, so that a file replaced in the
    meantime is not labelled unseen. Repeating an action records nothing.
    """
    if decision not in DECISIONS:
        raise UsageError(f"{decision!r} is not a decision; choose from {', '.join(DECISIONS)}.")
    if not reviewer.strip():
        raise UsageError("A decision needs the reviewer's name.")
    action = action or uuid.uuid4().hex
    common = {"decision": decision, "reviewer": reviewer.strip(), "queue": queue, "action": action}
    details = {"second": second, "picked": picked, "cause": cause or None, "note": note or None}
    images = {content: image for image, content in shown.items()}
    with writing(workspace) as connection:
        if images and not connection.scalar(select(Decision.id).where(Decision.action == action).limit(1)):
            rows = [{"content_id": c, "image_id": i, **common, **details} for c, i in images.items()]
            connection.execute(insert(Decision), rows)
            apply_decisions(connection, images)
    return action


def undo(workspace: Workspace, action: str, reviewer: str) -> int:
    """Withdraw all of an action's standing decisions, and say how many there were."""
    with writing(workspace) as connection:
        rows = connection.execute(select(Decision).where(Decision.action == action, STANDING)).all()
        common = {"decision": "undo", "reviewer": reviewer, "action": f"undo-{action}", "second": False}
        if rows:
            connection.execute(
                insert(Decision),
                [
                    {
                        "content_id": r.content_id,
                        "image_id": r.image_id,
                        "queue": r.queue,
                        "undoes": r.id,
                        **common,
                    }
                    for r in rows
                ],
            )
            apply_decisions(connection, [row.content_id for row in rows])
    return len(rows)


def last_action(workspace: Workspace, reviewer: str, queue: str) -> str | None:
    """The reviewer's latest action in a queue that has not been undone."""
    mine = select(Decision.action).where(Decision.reviewer == reviewer, Decision.queue == queue, STANDING)
    with reading(workspace) as connection:
        return connection.scalar(mine.order_by(Decision.id.desc()).limit(1))
