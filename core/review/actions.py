"""What a key press asks for. A browser resends a move until it is acknowledged, so each is idempotent."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, delete, func, insert, select

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.decisions import STANDING, decide, undo
from core.manifest.tables.decisions import Decision, Skip
from core.manifest.tables.images import Content, Image, Picture
from core.workspace import Workspace

CAUSES = (
    "heavy compression",
    "illustration",
    "filter or retouching",
    "screenshot",
    "blur or upscaling",
    "studio look",
    "3D render",
    "text or graphics",
)


@dataclass(frozen=True)
class ReviewSettings:
    """The `[review]` section of `fauxlens.toml`."""

    causes: tuple[str, ...] = CAUSES


@dataclass(frozen=True)
class Shown:
    image_id: int
    picture_id: int
    sha256: str


@dataclass(frozen=True)
class Move:
    action: str
    kind: Literal["real", "fake", "cannot_tell", "exclude", "skip", "undo"]
    queue: str
    images: tuple[Shown, ...] = ()
    seen: int = 0
    picked: Literal["score", "random"] | None = None
    cause: str | None = None
    note: str | None = None
    target: str = ""
    """The action that an undo withdraws."""


@dataclass(frozen=True)
class Step:
    """An earlier action that can be undone, with one of its images."""

    action: str
    kind: str
    count: int
    image_id: int
    picture_id: int
    picked: str | None
    cause: str | None
    note: str | None


def play(workspace: Workspace, reviewer: str, move: Move) -> int:
    """Record a move, and say how many of its images it left disputed by someone else's decision."""
    contents = [image.picture_id for image in move.images]
    if move.kind == "undo":
        if not undo(workspace, move.target, reviewer):
            unskip(workspace, reviewer, move.queue, contents)
        return 0
    with reading(workspace) as connection:
        known = set(
            connection.execute(
                select(Content.picture_id, Content.sha256).where(Content.picture_id.in_(contents))
            )
        )
        files = set(
            connection.scalars(select(Image.id).where(Image.id.in_([i.image_id for i in move.images])))
        )
    if not contents or any(
        (i.picture_id, i.sha256) not in known or i.image_id not in files for i in move.images
    ):
        raise UsageError("An image is no longer in the workspace, so that decision was not recorded.")
    if move.kind == "skip":
        with writing(workspace) as connection:
            rows = [
                {"picture_id": content, "reviewer": reviewer, "queue": move.queue} for content in contents
            ]
            connection.execute(insert(Skip).prefix_with("OR IGNORE"), rows)
        return 0
    second = move.queue.startswith("second_review")
    decide(
        workspace,
        {image.image_id: image.picture_id for image in move.images},
        move.kind,
        reviewer,
        move.queue,
        action=move.action,
        seen=move.seen,
        second=second,
        picked=move.picked,
        cause=move.cause,
        note=move.note,
    )
    if second:  # telling them would let them undo until they agree
        return 0
    with reading(workspace) as connection:
        disputed = select(func.count()).where(Picture.id.in_(contents), Picture.decided == "disputed")
        return connection.scalar(disputed) or 0


def unskip(workspace: Workspace, reviewer: str, queue: str, contents: list[int] | None = None) -> None:
    """Put these skipped contents, or all of them, back in the queue."""
    skips = delete(Skip).filter_by(reviewer=reviewer, queue=queue)
    with writing(workspace) as connection:
        connection.execute(skips if contents is None else skips.where(Skip.picture_id.in_(contents)))


def last_steps(connection: Connection, reviewer: str, queue: str, limit: int) -> list[Step]:
    """The reviewer's latest actions in a queue that have not been undone, oldest first."""
    mine: Any = select(
        Decision.action, Decision.decision, func.count(), Decision.image_id, Decision.picture_id
    )
    mine = mine.add_columns(Decision.picked, Decision.cause, Decision.note).where(STANDING)
    mine = mine.where(Decision.queue == queue, Decision.reviewer == reviewer).group_by(Decision.action)
    rows = connection.execute(mine.order_by(func.max(Decision.id).desc()).limit(limit)).all()
    return [Step(*row) for row in reversed(rows)]
