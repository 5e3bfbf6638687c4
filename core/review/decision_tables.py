"""Reading a table of decisions: checking its rows, finding their pictures, and putting them in order."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from core.datasets.cells import times, value
from core.datasets.declared import label_word, word
from core.datasets.matching import PathIndex
from core.datasets.tables import PATH_HEADERS, Record, read_table
from core.errors import FauxlensError, UsageError
from core.manifest.decisions import DECISIONS
from core.manifest.pictures import files
from core.manifest.tables.base import now
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Root
from core.parallel import batched
from core.review.exporting import COLUMNS, FIELDS, NO_SCORE
from core.review.reviewers import first_spellings

PICKED = {"score": "score", "random": "random", NO_SCORE: None}
"""What a table may say about how an image was chosen for review, and what is stored for it."""
_HASHES = ("sha256", "pixel_hash")
_CODES = (*_HASHES, "picked", "action", "overrules")  # a note or a name may well be "None"
_OPTIONAL = {name: () for name in COLUMNS if name != "decision"} | {"path": PATH_HEADERS}


@dataclass(frozen=True)
class TableRow:
    line: int
    image_id: int
    picture_id: int
    number: float
    """Its `decision_id` in the workspace that exported it; infinite for any other row."""
    fields: dict[str, Any]
    """Values for the table `decisions`. `action` is empty unless the row was exported."""


def read_decisions(
    connection: Connection, table: Path, reviewer: str, picked: str
) -> tuple[list[TableRow], list[int]]:
    """The rows in the order to record them, and the lines whose image is not in the workspace.

    `reviewer` and `picked` are for rows that give none. The order of the table's rows has no effect.
    """
    if picked not in PICKED:
        raise UsageError(f"picked must be one of {', '.join(PICKED)}, not {picked!r}.")
    read = read_table(table, {"decision": ("decision", "label", "choice")}, _OPTIONAL)
    records = [record for record in read.records() if value(record.cells["decision"])]
    made = times(read.text("created_at")[[record.line for record in records]], str(table))
    for record, moment in zip(records, made, strict=True):
        record.cells.update({name: value(record.cells[name]) or "" for name in _CODES}, created_at=moment)
    defaults = {"reviewer": reviewer, "picked": picked, "queue": "import", "created_at": now()}
    checked = [_checked(table, record, defaults) for record in records]
    spellings = first_spellings(connection, (fields["reviewer"] for fields in checked))
    rows, unmatched = [], []
    for record, fields, target in zip(records, checked, _locate(connection, table, records), strict=True):
        if target is None:
            unmatched.append(record.line)
            continue
        number = record.cells["decision_id"]
        fields["reviewer"] = spellings[fields["reviewer"]]
        rows.append(TableRow(record.line, *target, float(number) if number.isdecimal() else inf, fields))
    return _without_repeats(table, sorted(rows, key=_order)), unmatched


def _checked(table: Path, record: Record, defaults: dict[str, str]) -> dict[str, Any]:
    cells, where = record.cells, f"{table}, line {record.line}"
    fields: dict[str, Any] = {name: cells[name] or defaults.get(name) for name in FIELDS}
    decision, picked = label_word(fields["decision"]) or word(fields["decision"]), word(fields["picked"])
    if decision not in (*DECISIONS, "undo"):
        raise FauxlensError(f"{where}: {cells['decision']!r} is no decision; use {', '.join(DECISIONS)}.")
    if not any(cells[name] for name in ("path", *_HASHES)):
        raise FauxlensError(f"{where} names no image; it needs a path or a sha256.")
    if picked not in PICKED:
        raise FauxlensError(f"{where}: picked must be {', '.join(PICKED)} or empty, not {cells['picked']!r}.")
    return fields | {
        "decision": decision,
        "picked": PICKED[picked],
        "second": cells["second"].lower() in ("true", "1", "yes"),
        "action": "-".join(cells["action"].split()),
    }


def _locate(connection: Connection, table: Path, records: list[Record]) -> list[tuple[int, int] | None]:
    """Each row's image and picture. A row with a hash is never found by path, which may hold another now."""
    by_hash = {name: _by_hash(connection, name, records) for name in _HASHES}
    by_path: dict[str, tuple[int, int]] = {}
    if not all(any(record.cells[name] for name in _HASHES) for record in records):
        usable = files(IMAGE_PATH, Image.id, Image.picture_id).where(Image.status == OK)
        by_path = {row.path: (row.id, row.picture_id) for row in connection.execute(usable)}
    index = PathIndex(by_path, [table.resolve().parent.as_posix(), *connection.scalars(select(Root.path))])
    unhashed = {line: cells["path"] for line, cells in records if not any(cells[name] for name in _HASHES)}
    paths = dict(zip(unhashed, index.find_all(str(table), unhashed.items()), strict=True))
    targets = []
    for line, cells in records:
        if found := [by_hash[name].get(cells[name].lower()) for name in _HASHES if cells[name]]:
            targets.append(next(filter(None, found), None))
        else:
            targets.append(by_path.get(paths[line] or ""))
    return targets


def _by_hash(connection: Connection, name: str, records: list[Record]) -> dict[str, tuple[int, int]]:
    """Any bytes that a picture ever had lead to it, so a hash from before a file was tagged still does."""
    column = getattr(Content, name)
    query = (
        select(column, Image.id, Image.picture_id)
        .join_from(Content, Image, Image.picture_id == Content.picture_id)
        .order_by(Image.status == OK, Image.content_id == Content.id, Image.id.desc())  # the best comes last
    )
    return {
        value: (image, picture)
        for hashes in batched({record.cells[name].lower() for record in records}, 10_000)
        for value, image, picture in connection.execute(query.where(column.in_(hashes)))
    }


def _order(row: TableRow) -> tuple[Any, ...]:
    """As they were made. Without numbers, an undo comes last and a decision after those that it overrules."""
    fields = row.fields
    overruled = len((fields["overrules"] or "").split())
    made = row.number, fields["decision"] == "undo", fields["created_at"], fields["second"], overruled
    return *made, row.image_id, *(str(fields[name]) for name in FIELDS)


def _without_repeats(table: Path, rows: list[TableRow]) -> list[TableRow]:
    """Join the rows that give one decision on several files of a picture, and refuse those that differ."""
    groups: dict[tuple[int, str, str], list[TableRow]] = defaultdict(list)
    for row in rows:
        groups[row.picture_id, row.fields["action"], row.fields["reviewer"]].append(row)
    for first, *others in groups.values():
        for other in others:
            if other.fields["decision"] != first.fields["decision"]:
                earlier, later = sorted((first, other), key=lambda row: row.line)
                raise FauxlensError(
                    f"{table}, line {later.line}: line {earlier.line} gives the same image "
                    f"as {earlier.fields['decision']}."
                )
            first.fields["cause"] = first.fields["cause"] or other.fields["cause"]
            if other.fields["picked"] == "score":
                first.fields["picked"] = "score"
        notes = dict.fromkeys(row.fields["note"] for row in (first, *others) if row.fields["note"])
        first.fields["note"] = "; ".join(notes) or None
    return [first for first, *_ in groups.values()]
