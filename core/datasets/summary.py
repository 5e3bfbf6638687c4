"""What an ingest found and changed, in counts and in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from core.datasets.listing import Listing
from core.manifest.copies import RetentionSettings
from core.manifest.database import reading
from core.manifest.tables.images import FORGOTTEN, GONE, OK, Image
from core.wording import counted
from core.workspace import Workspace

_TITLES = {
    "declared_label": "Labels",
    "declared_split": "Splits",
    "generator": "Generators",
    "source": "Sources",
    "category": "Categories",
}


@dataclass(frozen=True)
class Ingested:
    files: int
    read: int
    added: int
    changed: int
    moved: int
    missing: int
    """Files that have gone since the last ingest."""
    unreadable: int
    conflicts: int
    """Files that have an identical twin with the other label."""
    unmatched_rows: int
    skipped: dict[str, int]
    """The number of files that are no images, by suffix."""
    sentences: list[str]


def about_copies(workspace: Workspace) -> str:
    if not workspace.settings("retention", RetentionSettings).reviewed_days:
        return (
            "Reviewed images leave training when their files are deleted, since [retention] keeps no copies."
        )
    return (
        f"Each image that is reviewed here is copied to {workspace.copies_dir}, so that it stays usable "
        "after its file is deleted. To keep none, set reviewed_days = 0 under [retention] in fauxlens.toml."
    )


def summarise(workspace: Workspace, listing: Listing, root_ids: list[int], counts: Counter[str]) -> Ingested:
    present = Image.root_id.in_(root_ids[:30_000]) & Image.status.not_in(GONE)
    facets = [Image.status, *(getattr(Image, name) for name in _TITLES)]
    with reading(workspace) as connection:
        rows = connection.execute(
            select(*facets, func.count().label("files")).where(present).group_by(*facets)
        ).all()
        conflicts = connection.scalar(
            select(func.count()).where(Image.label_state == "conflict", Image.status == OK)
        )
    files, missing = len(listing.places), max(0, counts["missing"] - counts["moved"] - counts["copies"])
    changes = {
        "new": counts["added"],
        "changed": counts["changed"],
        "moved": counts["moved"],
        "missing": missing,
        "deleted but kept as reviewed copies": counts["copies"],
    }
    news = ", ".join(f"{count:,} {what}" for what, count in changes.items() if count) or "nothing new"
    sentences = [f"Found {counted(files, 'file')}: {news}.", *_inferred(rows), *listing.notes]
    reasons = _count_by(rows, "status")
    del reasons[OK], reasons[FORGOTTEN]
    if reasons:
        causes = "; ".join(f"{count:,} {reason}" for reason, count in reasons.most_common(5))
        sentences.append(f"Unreadable: {reasons.total():,} ({causes}).")
    if conflicts:
        sentences.append(
            f"Label conflict: {conflicts:,} files hold the same picture as a file with the other label. "
            "They have no label until someone reviews them."
        )
    return Ingested(
        files, counts["read"], counts["added"], counts["changed"], counts["moved"], missing,
        reasons.total(), conflicts or 0, listing.unmatched_rows, dict(listing.skipped), sentences,
    )  # fmt: skip


def _count_by(rows: Sequence[Any], column: str) -> Counter[str | None]:
    counts = Counter[str | None]()
    for row in rows:
        counts[getattr(row, column)] += row.files
    return counts


def _inferred(rows: Sequence[Any]) -> Iterator[str]:
    for column, title in _TITLES.items():
        counts = _count_by(rows, column)
        if column != "declared_label":
            del counts[None]
        if counts:
            shown = ", ".join(f"{value or 'none'} {count:,}" for value, count in counts.most_common(12))
            yield f"{title}: {shown}" + (f", and {len(counts) - 12:,} more." if len(counts) > 12 else ".")
