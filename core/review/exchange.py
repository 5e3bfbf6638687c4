"""Decisions as CSV: the whole record out, and a record or anyone's list of labels in."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

from sqlalchemy import Connection, select

from core.datasets.matching import PathIndex
from core.datasets.tables import Record, read_table
from core.errors import FauxlensError
from core.manifest.audits import digest
from core.manifest.database import reading, writing
from core.manifest.decisions import DECISIONS, INSERT_DECISION
from core.manifest.labels import apply_decisions, histories, in_force, standing
from core.manifest.tables.base import now
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.parallel import batched
from core.spreadsheet import write_csv
from core.workspace import Workspace

_KEPT = (
    "decision",
    "reviewer",
    "cause",
    "note",
    "created_at",
    "queue",
    "picked",
    "second",
    "action",
    "overrules",
)
COLUMNS = ("path", "sha256", *_KEPT, "in_force")
_OPTIONAL = dict.fromkeys(("sha256", *_KEPT[1:]), ()) | {"path": ("file", "filename", "image")}


@dataclass(frozen=True)
class ImportedDecisions:
    recorded: int
    known: int
    """Rows that the workspace already had."""
    unmatched: list[int]
    """The lines whose image is not in the workspace."""
    disputed: int
    actions: list[str]
    """For `undo`: the actions made of rows that named none."""

    @property
    def sentence(self) -> str:
        parts = [f"Decisions recorded: {self.recorded:,}; already here: {self.known:,}."]
        if self.unmatched:
            parts += [
                f"Rows whose image is not here: {len(self.unmatched):,}, from line {self.unmatched[0]}."
            ]
        if self.disputed:
            parts += [
                f"Images on which reviewers now differ: {self.disputed:,}; see the Disagreements queue."
            ]
        return " ".join(
            parts + [f"To take it back: fauxlens review undo {action}" for action in self.actions]
        )


def export_decisions(workspace: Workspace, stream: TextIO) -> None:
    """Write every decision and undo, image by image, oldest first."""
    with reading(workspace) as connection:
        write_csv(stream, COLUMNS, _exported(connection))


def _exported(connection: Connection) -> Iterator[list[object]]:
    files = (
        select(Content.picture_id, IMAGE_PATH, Content.sha256)
        .select_from(Content)
        .outerjoin(Image)
        .outerjoin(Root)
    )
    for ids in batched(connection.scalars(select(Decision.picture_id).distinct()), 5_000):
        found = connection.execute(
            files.where(Content.picture_id.in_(ids)).order_by(Image.status == OK, Image.id.desc())
        )
        names = {row.picture_id: (row.path, row.sha256) for row in found}
        for picture, history in histories(connection, ids).items():
            current = {row.id for row in in_force(history)}
            for row in history:
                yield [*names[picture], *(getattr(row, name) for name in _KEPT), row.id in current]


def import_decisions(workspace: Workspace, table: Path, reviewer: str) -> ImportedDecisions:
    """Add the new rows, all or none. A row overrules another person's decision only if it names it.

    `reviewer` is the name for rows that give none.
    """
    records = read_table(table, {"decision": ("decision", "label")}, _OPTIONAL)
    records = [record for record in records if record.cells["decision"]]
    rows = [_checked(table, record, reviewer) for record in records]
    with reading(workspace) as connection:
        targets = _locate(connection, table, records)
    matched = [(row, target) for row, target in zip(rows, targets, strict=True) if target]
    _refuse_contradictions(table, records, rows, targets)
    batch = f"import-{uuid.uuid4().hex[:8]}"
    with writing(workspace) as connection:
        found = {key: list(rows) for key, rows in histories(connection, {c for _, (_, c) in matched}).items()}
        added = []
        for row, (image, picture) in matched:
            if new := _against(found[picture], row, f"{batch}-{digest(row['reviewer'])[:4]}"):
                new |= {"image_id": image, "image": image, "picture_id": picture}
                added.append(connection.execute(INSERT_DECISION.returning(*Decision.__table__.c), new).one())
                found[picture].append(added[-1])
        changed = {row.picture_id for row in added}
        apply_decisions(connection, changed)
    disputed = sum(len({row.decision for row in in_force(found[picture])}) > 1 for picture in changed)
    unmatched = [record.line for record, target in zip(records, targets, strict=True) if not target]
    actions = sorted({row.action for row in added if row.action.startswith(batch)})
    return ImportedDecisions(len(added), len(matched) - len(added), unmatched, disputed, actions)


def _checked(table: Path, record: Record, reviewer: str) -> dict[str, Any]:
    cells, where = record.cells, f"{table}, line {record.line}"
    row: dict[str, Any] = {name: cells[name] or None for name in _KEPT}
    row["decision"] = re.sub(r"[ -]", "_", cells["decision"].lower())
    if row["decision"] not in (*DECISIONS, "undo"):
        raise FauxlensError(f"{where}: {cells['decision']!r} is no decision; use {', '.join(DECISIONS)}.")
    if not (cells["sha256"] or cells["path"]):
        raise FauxlensError(f"{where} names no image; it needs a path or a sha256.")
    if row["picked"] not in (None, "score", "random"):
        raise FauxlensError(f"{where}: picked must be score, random or empty, not {row['picked']!r}.")
    try:
        when = datetime.fromisoformat(cells["created_at"] or now())
    except ValueError:
        raise FauxlensError(
            f"{where}: write created_at as 2026-01-31T09:30:00Z, or leave it empty."
        ) from None
    return row | {
        "created_at": f"{when.astimezone(UTC) if when.tzinfo else when:%Y-%m-%dT%H:%M:%SZ}",
        "reviewer": cells["reviewer"] or reviewer,
        "queue": cells["queue"] or "import",
        "second": cells["second"].lower() in ("true", "1", "yes"),
        "action": "-".join(cells["action"].split()),
    }


def _locate(connection: Connection, table: Path, records: list[Record]) -> list[tuple[int, int] | None]:
    """Each row's image and picture. A SHA-256 comes first, since the path may hold other bytes now."""
    files = (
        select(Image.id, Content.picture_id, Content.sha256, IMAGE_PATH)
        .select_from(Image)
        .join(Content, Content.picture_id == Image.picture_id)
        .join(Root)
    )
    known: dict[str, tuple[int, int]] = {}
    for hashes in batched({record.cells["sha256"].lower() for record in records}, 10_000):
        rows = connection.execute(files.where(Content.sha256.in_(hashes)).order_by(Image.status == OK))
        known |= {row.sha256: (row[0], row[1]) for row in rows}
    by_path: dict[str, tuple[int, int]] = {}
    if not all(record.cells["sha256"] for record in records):
        by_path = {row.path: (row[0], row[1]) for row in connection.execute(files.where(Image.status == OK))}
    index = PathIndex(by_path, [table.resolve().parent.as_posix(), *connection.scalars(select(Root.path))])
    targets = []
    for line, cells in records:
        try:
            path = None if cells["sha256"] else index.find(cells["path"])
        except FauxlensError as error:
            raise FauxlensError(f"{table}, line {line}: {error}.") from None
        targets.append(by_path[path] if path else known.get(cells["sha256"].lower()))
    return targets


def _refuse_contradictions(
    table: Path, records: list[Record], rows: list[dict[str, Any]], targets: list[tuple[int, int] | None]
) -> None:
    """In a plain list, nothing says which of one reviewer's two answers on an image is meant."""
    first: dict[tuple[int, str], tuple[int, str]] = {}
    for record, row, target in zip(records, rows, targets, strict=True):
        if target and not row["action"]:
            line, said = first.setdefault((target[1], row["reviewer"]), (record.line, row["decision"]))
            if said != row["decision"]:
                raise FauxlensError(
                    f"{table}, line {record.line}: line {line} gives the same image as {said}."
                )


def _against(history: list[Any], row: dict[str, Any], batch: str) -> dict[str, Any] | None:
    """The decision that a row adds to a picture's history, if any."""
    live = standing(history)
    if row["decision"] == "undo":
        undone = [old for old in live if f"undo-{old.action}" == row["action"]]
        return row | {"undoes": undone[0].id} if undone else None
    same = [old for old in history if old.action == row["action"]]
    if row["action"] and not same:
        return row
    own = [old for old in live if old.reviewer == row["reviewer"]]
    said = [(old.decision, old.cause or "", (old.note or "").strip()) for old in same + own[-1:]]
    if (row["decision"], row["cause"] or "", row["note"] or "") in said:
        return None
    # A row edited after export replaces the one that it was; any row replaces its reviewer's earlier word.
    replaced = [row["overrules"], *(old.action for old in same + own)]
    action = batch + (f"-{len(history)}" if any(old.action == batch for old in history) else "")
    return row | {"action": action, "overrules": " ".join(filter(None, replaced)) or None}
