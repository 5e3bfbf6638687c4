"""What a key press asks for. A browser resends an action until it is acknowledged, so each is idempotent."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, delete, func, insert, select

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.decisions import STANDING, decide, undo
from core.manifest.filters import ImageFilter
from core.manifest.tables.decisions import Decision, Skip, SubsetImage
from core.manifest.tables.images import Content, Image, Picture
from core.manifest.tags import change_tag, undo_tagging
from core.review.reviewers import REVIEWER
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
class Action:
    """One key press or click."""

    id: str
    kind: Literal["real", "fake", "cannot_tell", "exclude", "skip", "tag", "untag", "undo"]
    queue: str
    images: tuple[Shown, ...] = ()
    subset: str | None = None
    """Stands for `images` where all that match a filter were selected."""
    tag: str = ""
    seen: int = 0
    picked: Literal["score", "random"] | None = None
    cause: str | None = None
    note: str | None = None
    target: str = ""
    """The action that an undo withdraws."""


@dataclass(frozen=True)
class Step:
    """An earlier action that can be undone, with one of its images."""

    id: str
    kind: str
    count: int
    image_id: int
    picture_id: int
    picked: str | None
    cause: str | None
    note: str | None
    created_at: str = ""


def record(workspace: Workspace, reviewer: str, action: Action) -> int:
    """Record an action, and say how many of its images it left disputed by someone else's decision."""
    if action.kind == "undo":
        if not (undo(workspace, action.target, reviewer) or undo_tagging(workspace, action.target, reviewer)):
            unskip(workspace, reviewer, action.queue, [image.picture_id for image in action.images])
        return 0
    if not (shown := _pictures_shown(workspace, action)):
        raise UsageError("An image is no longer in the workspace, so that decision was not recorded.")
    pictures = list(shown.values())
    if action.kind in ("tag", "untag"):
        chosen = (
            ImageFilter(status="any", subset=action.subset).select(Image.picture_id)
            if action.subset
            else pictures
        )
        change_tag(workspace, chosen, action.tag, reviewer, action.id, added=action.kind == "tag")
        return 0
    if action.kind == "skip":
        with writing(workspace) as connection:
            rows = [
                {"picture_id": picture, "reviewer": reviewer, "queue": action.queue} for picture in pictures
            ]
            connection.execute(insert(Skip).prefix_with("OR IGNORE"), rows)
        return 0
    second = action.queue.startswith("second_review")
    decide(
        workspace,
        shown,
        action.kind,
        reviewer,
        action.queue,
        action=action.id,
        seen=action.seen,
        second=second,
        picked=action.picked,
        cause=action.cause,
        note=action.note,
    )
    if second:  # telling them would let them undo until they agree
        return 0
    with reading(workspace) as connection:
        decided = select(Decision.picture_id).where(Decision.action == action.id)
        disputed = select(func.count()).where(Picture.id.in_(decided), Picture.decided == "disputed")
        return connection.scalar(disputed) or 0


def _pictures_shown(workspace: Workspace, action: Action) -> dict[int, int]:
    """By image id, the pictures that an action is for. Empty if one that was on screen has been erased."""
    held = select(Image.id, Image.picture_id, Content.sha256)
    # Any content of the picture will do: the file's metadata may have been edited since it was shown.
    held = held.join(Content, Content.picture_id == Image.picture_id)
    ids = (
        select(SubsetImage.image_id).filter_by(subset=action.subset)
        if action.subset
        else [image.image_id for image in action.images]
    )
    with reading(workspace) as connection:
        found: Any = connection.execute(held.where(Image.id.in_(ids)))
        known = {Shown(*row) for row in found}
    if not known.issuperset(action.images):
        return {}
    return dict(sorted((image.image_id, image.picture_id) for image in known))


def unskip(workspace: Workspace, reviewer: str, queue: str, pictures: list[int] | None = None) -> None:
    """Put these skipped pictures, or all of them, back in the queue."""
    skips = delete(Skip).where(Skip.reviewer.collate("NOCASE") == reviewer, Skip.queue == queue)
    with writing(workspace) as connection:
        connection.execute(skips if pictures is None else skips.where(Skip.picture_id.in_(pictures)))


def last_steps(connection: Connection, reviewer: str, queue: str, limit: int, prefix: str) -> list[Step]:
    """The reviewer's latest actions in a queue that have not been undone, oldest first.

    Only actions whose id begins with `prefix` count, since people who gave no name share one.
    """
    mine: Any = select(
        Decision.action, Decision.decision, func.count(), Decision.image_id, Decision.picture_id
    )
    mine = mine.add_columns(Decision.picked, Decision.cause, Decision.note, Decision.created_at).where(
        STANDING
    )
    mine = mine.where(Decision.queue == queue, reviewer == REVIEWER)
    mine = mine.where(Decision.action.startswith(prefix, autoescape=True)).group_by(Decision.action)
    rows = connection.execute(mine.order_by(func.max(Decision.id).desc()).limit(limit)).all()
    return [Step(*row) for row in reversed(rows)]
