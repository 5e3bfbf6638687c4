"""The one reader for tables that people saved. It finds the header, and keeps the rows as columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from core.datasets.declared import word
from core.datasets.table_formats import Sheet, sheets, too_many_cells
from core.errors import FauxlensError
from core.spreadsheet import unguard

Columns = Mapping[str, Sequence[str]]
"""The name that a column gets, and the headers that may stand for it, the best first."""

PATH_HEADERS = (
    *("path", "filepath", "file_path", "image_path", "img_path", "relative_path", "filename", "file_name"),
    *("file", "image_name", "image_file", "image", "img", "image_url", "url", "image_id", "name", "id"),
)
_PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"


class MissingColumnError(FauxlensError):
    """No row of a table is a header with the required columns."""


class Record(NamedTuple):
    line: int
    cells: dict[str, str]
    """Every column asked for, as trimmed text; empty where the table has no value."""


@dataclass(frozen=True)
class Table:
    path: str
    rows: pd.DataFrame
    """Every column, by its header as written. The index is the line. Text is trimmed, and never missing."""
    headers: dict[str, str | None]
    """The header of each column asked for, or None if the table lacks it."""
    typed: bool
    """Whether the file tells numbers from text. If not, every column is text."""
    separator: str

    def text(self, name: str) -> "pd.Series[str]":
        """A column that was asked for. Every cell is empty if the table lacks it."""
        if header := self.headers[name]:
            return self.rows[header].astype("str").fillna("")
        return pd.Series("", self.rows.index, "str")

    def records(self) -> list[Record]:
        columns = [self.text(name).tolist() for name in self.headers]
        return [
            Record(line, dict(zip(self.headers, cells, strict=True)))
            for line, *cells in zip(self.rows.index, *columns, strict=True)
            if any(cells)
        ]


def read_table(
    path: str | Path, required: Columns, optional: Columns | None = None, advice: str = ""
) -> Table:
    """The rows under the header that has the required columns and the most optional ones."""
    return from_sheets(str(path), sheets(str(path)), required, optional or {}, advice)


def from_sheets(
    path: str, readings: Iterable[Sheet], required: Columns, optional: Columns, advice: str = ""
) -> Table:
    wanted = {**required, **optional}
    candidates = list(_candidates(readings, wanted))
    if not (usable := [header for header in candidates if required.keys() <= header.places.keys()]):
        raise _no_header(path, candidates, required, advice)
    best = max(usable, key=lambda header: len(header.places))
    sheet, number, cells, places = best
    for name in (word(cells[place]) for place in places.values()):
        if list(map(word, cells)).count(name) > 1:
            raise FauxlensError(f"{path} has two columns named {name!r}; remove or rename one.")
    for other in usable:
        if other.sheet.name != sheet.name and other.places.keys() == places.keys():
            raise FauxlensError(
                f"{path} has the same columns in the sheets {sheet.name!r} and {other.sheet.name!r}. "
                "Put all the rows in one sheet, and remove the other."
            )
    rows = pd.DataFrame({place: _trimmed(column) for place, column in sheet.below(number).items()})
    named = dict(_distinct(cells))
    if not sheet.typed:
        filled = rows.ne("")
        if len(long := rows.index[filled.iloc[:, len(cells) :].any(axis=1)]):
            raise too_many_cells(path, long[0])
        repeats = [rows[place].str.lower() == cells[place].lower() for place in places.values()]
        rows = rows[filled.any(axis=1) & ~pd.concat(repeats, axis=1).all(axis=1)]
    headers = {name: named[places[name]] if name in places else None for name in wanted}
    return Table(path, rows[list(named)].rename(columns=named), headers, sheet.typed, sheet.separator)


def table_headers(path: str | Path) -> list[str]:
    """The headers of a table of files, even if none of them is known."""
    return _likely_headers(_candidates(sheets(str(path)), {"path": PATH_HEADERS}))


def find_header(headers: Iterable[str], asked: str) -> str | None:
    """The header that a user means, whatever its letter case and spacing."""
    return min((h for h in headers if _key(h) == _key(asked)), key=lambda h: h != asked, default=None)


class _Header(NamedTuple):
    sheet: Sheet
    number: int
    cells: list[str]
    places: dict[str, int]


def _candidates(readings: Iterable[Sheet], wanted: Columns) -> Iterator[_Header]:
    for sheet in readings:
        for number, row in enumerate(sheet.head):
            cells = [unguard(cell.strip(_PADDING)) for cell in row]
            yield _Header(sheet, number, cells, _places(cells, wanted))


def _likely_headers(candidates: Iterable[_Header]) -> list[str]:
    likely = max(candidates, key=lambda h: (len(h.places), sum(map(bool, h.cells))), default=None)
    return [header for _, header in _distinct(likely.cells)] if likely else []


def _key(header: str) -> str:
    return word(header).replace("_", "")


def _places(cells: list[str], wanted: Columns) -> dict[str, int]:
    keys = [_key(cell) for cell in cells]
    places = {}
    for name, aliases in wanted.items():
        if found := next((key for key in map(_key, aliases or (name,)) if key in keys), None):
            places[name] = keys.index(found)
    return places


def _no_header(path: str, candidates: list[_Header], required: Columns, advice: str) -> MissingColumnError:
    if not (headers := _likely_headers(candidates)):
        return MissingColumnError(f"The table {path} is empty.")
    needs = "; ".join(
        f"{name} (or {', '.join(others[:5])})" if (others := [a for a in aliases if a != name]) else name
        for name, aliases in required.items()
        if not _places(headers, {name: aliases})
    )
    has = ", ".join(header[:40] for header in headers[:30])
    return MissingColumnError(
        f"{path} has no header row with the columns it needs: {needs}. It has: {has}. {advice}".strip()
    )


def _trimmed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if column.dtype != "str":
        return column
    column = column.fillna("").str.strip(_PADDING)
    if (guarded := column.str.startswith("'")).any():
        column[guarded] = column[guarded].map(unguard)
    return column


def _distinct(cells: list[str]) -> Iterator[tuple[int, str]]:
    """The place and header of each column that has one. A header that repeats gets a number."""
    seen = Counter[str]()
    for place, header in enumerate(cells):
        seen[header] += 1
        if header and not header.startswith(("Unnamed: ", "__index_level_")):  # pandas' row numbers
            yield place, header if seen[header] == 1 else f"{header} ({seen[header]})"
