"""Recording and undoing decisions. Both only add rows."""

import uuid
from collections.abc import Mapping
from typing import Any

from sqlalchemy import bindparam, exists, insert, select
from sqlalchemy.orm import aliased

from core.errors import UsageError
from core.manifest.copies import keep_copies
from core.manifest.database import writing
from core.manifest.labels import apply_decisions, histories, standing
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import Image
from core.workspace import Workspace

DECISIONS = ("real", "fake", "cannot_tell", "exclude")
_undo = aliased(Decision)
STANDING = (Decision.decision != "undo") & ~exists().where(_undo.undoes == Decision.id)
"""The condition that a decision is no undo and has not been undone."""
INSERT_DECISION = insert(Decision).values(
    content_id=select(Image.content_id).where(Image.id == bindparam("image")).scalar_subquery()
)
"""Takes the id of the file on screen as `image` too, and records which bytes that file holds."""


def decide(
    workspace: Workspace,
    shown: Mapping[int, int],
    decision: str,
    reviewer: str,
    queue: str,
    *,
    action: str | None = None,
    seen: int | None = None,
    second: bool = False,
    picked: str | None = None,
    cause: str | None = None,
    note: str | None = None,
) -> str:
    """Record one decision on the images shown, and return the action that `undo` takes.

    `shown` maps each image's id to the id of the picture that was on screen, so that a file replaced in the
    meantime is not labelled unseen. Repeating an action records nothing.

    It overrules only what the reviewer knew of: decisions up to the label version `seen` (by default all,
    for a `second` review none), and their own from the same browser tab, whose actions are named
    `tab/number`. To differ from any other makes the image disputed.
    """
    if decision not in DECISIONS:
        raise UsageError(f"{decision!r} is not a decision; choose from {', '.join(DECISIONS)}.")
    if not (reviewer := reviewer.strip()):
        raise UsageError("A decision needs the reviewer's name.")
    action = action or uuid.uuid4().hex
    tab = action.partition("/")[0] + "/"

    def known(row: Any) -> bool:
        own = row.reviewer == reviewer and row.action.startswith(tab)
        return own or (not second and (seen is None or row.id <= seen))

    common = {"decision": decision, "reviewer": reviewer, "queue": queue, "action": action}
    details = {"second": second, "picked": picked, "cause": cause or None, "note": note or None}
    images = {picture: image for image, picture in shown.items()}
    with writing(workspace) as connection:
        if images and not connection.scalar(select(Decision.id).where(Decision.action == action).limit(1)):
            rows = [
                {
                    "picture_id": picture,
                    "image_id": images[picture],
                    "image": images[picture],
                    "overrules": " ".join(row.action for row in standing(history) if known(row)) or None,
                }
                for picture, history in histories(connection, images).items()
            ]
            connection.execute(INSERT_DECISION, [row | common | details for row in rows])
            apply_decisions(connection, images)
    keep_copies(workspace, images)
    return action


def undo(workspace: Workspace, action: str, reviewer: str) -> int:
    """Withdraw all of an action's standing decisions, and say how many there were."""
    with writing(workspace) as connection:
        rows = connection.execute(select(Decision).where(Decision.action == action, STANDING)).all()
        if rows:
            connection.execute(insert(Decision), [withdrawal(row, reviewer) for row in rows])
            apply_decisions(connection, [row.picture_id for row in rows])
    return len(rows)


def withdrawal(row: Any, reviewer: str) -> dict[str, Any]:
    """The row that undoes a decision."""
    same = {
        "picture_id": row.picture_id,
        "image_id": row.image_id,
        "content_id": row.content_id,
        "queue": row.queue,
        "second": False,
    }
    return same | {"decision": "undo", "reviewer": reviewer, "action": f"undo-{row.action}", "undoes": row.id}
