"""Keeping one copy of a cluster and excluding the others, and taking such exclusions back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import func, insert, select

from core.manifest.database import reading, writing
from core.manifest.decisions import STANDING, withdrawal
from core.manifest.labels import apply_decisions
from core.manifest.pictures import files
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import IMAGE_PATH, OK, Image, protection
from core.parallel import batched
from core.workspace import Workspace


@dataclass(frozen=True)
class Copy:
    """A picture of a cluster, through the file of it that has the best claim to stay in use."""

    image_id: int
    picture_id: int
    path: str
    excluded: bool
    usable: bool
    """It has a label, and the last split did not leave it out."""
    split: str | None
    """Where it is, or where its set declares it to be."""

    @property
    def claim(self) -> tuple[bool, tuple[int, str]]:
        """A cluster stays in its most protected split, even when the copy there is excluded."""
        return self.usable, protection(self.split) if self.usable and self.split else (-1, "")


def copies(workspace: Workspace, cluster_id: int) -> list[Copy]:
    """Every picture of a cluster."""
    query = files(
        Image.id,
        Image.picture_id,
        IMAGE_PATH,
        Image.label_state == "exclude",
        Image.label.is_not(None) & Image.left_out.is_(None),
        func.coalesce(Image.assigned, Image.declared_split),
    ).where(Image.cluster_id == cluster_id, Image.status == OK)
    with reading(workspace) as connection:
        found = [Copy(*row) for row in connection.execute(query.order_by(Image.id.desc()))]
    return list({copy.picture_id: copy for copy in sorted(found, key=lambda copy: copy.claim)}.values())


def copy_to_keep(cluster: Sequence[Copy], chosen: Copy) -> Copy:
    """The chosen copy, unless keeping it alone would leave no copy in use; then the one that is in use.

    The training copy of a leak is left out, and excluding the test copy does not bring it back.
    """
    return max((chosen, *(copy for copy in reversed(cluster) if not copy.excluded)), key=lambda c: c.claim)


def restore(workspace: Workspace, picture_ids: Collection[int], reviewer: str) -> None:
    """Undo every standing exclusion of these pictures. Other pictures of the same actions keep theirs."""
    with writing(workspace) as connection:
        for ids in batched(picture_ids, 10_000):
            exclusions = select(Decision).where(
                Decision.picture_id.in_(ids), Decision.decision == "exclude", STANDING
            )
            if rows := [withdrawal(row, reviewer) for row in connection.execute(exclusions)]:
                connection.execute(insert(Decision), rows)
        apply_decisions(connection, picture_ids)
