"""The one reader for tables that people saved: CSV, TSV, xlsx and Parquet."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from core.datasets.declared import word
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import read_bytes
from core.spreadsheet import unguard

Columns = Mapping[str, Sequence[str]]
"""The name that a column gets, and the headers that may stand for it, the best first."""
Rows = Iterator[tuple[int, Sequence[object]]]

HEADER_WITHIN = 30  # rows of titles and notes that may come before the header
_EMPTY = {"na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"}


class Record(NamedTuple):
    line: int
    cells: dict[str, str]
    """Every column asked for, as trimmed text; empty where the table has no value."""


def read_table(path: str | Path, required: Columns, optional: Columns | None = None) -> list[Record]:
    """The rows under the first header that has the required columns."""
    wanted = {**required, **(optional or {})}
    try:
        for rows in _readings(Path(path)):
            for _, row in islice(rows, HEADER_WITHIN):
                header = [word(_text(cell)) for cell in row]
                places = _places(path, header, wanted)
                if required.keys() <= places.keys():
                    return list(_records(path, rows, header, places, wanted))
    except UnreadableImageError as error:
        raise FauxlensError(f"The table {path} cannot be used: {error}.") from None
    needs = "; ".join(" or ".join(dict.fromkeys((name, *aliases))) for name, aliases in required.items())
    raise FauxlensError(f"{path} has no header row with the columns it needs: {needs}.")


def _places(path: str | Path, header: list[str], wanted: Columns) -> dict[str, int]:
    places = {}
    for name, aliases in wanted.items():
        if found := next((alias for alias in map(word, (*aliases, name)) if alias in header), None):
            if header.count(found) > 1:
                raise FauxlensError(f"{path} has two columns named {found!r}; remove or rename one.")
            places[name] = header.index(found)
    return places


def _records(
    path: str | Path, rows: Rows, header: list[str], places: dict[str, int], wanted: Iterable[str]
) -> Iterator[Record]:
    blank = dict.fromkeys(wanted, "")
    for line, row in rows:
        if any(map(_text, row[len(header) :])):
            raise FauxlensError(f"{path}, line {line} has more cells than the header; quote its separators.")
        cells = {name: _text(row[place]) if place < len(row) else "" for name, place in places.items()}
        repeats_header = all(word(cells[name]) == header[place] for name, place in places.items())
        if any(cells.values()) and not repeats_header:
            yield Record(line, blank | cells)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None or cell != cell else unguard(str(cell).strip(" \t\r\n\xa0\ufeff\u200b\x1a"))


def value(cell: str) -> str | None:
    """A cell that holds a name or code, or None where it is one of the ways to write 'nothing'."""
    return None if cell.lower() in _EMPTY else cell or None


def _readings(path: Path) -> Iterator[Rows]:
    """Each way to see the file as rows: one for every sheet, or for every separator."""
    data = read_bytes(str(path))
    if path.suffix.lower() in (".parquet", ".xlsx", ".xlsm", ".xls"):
        yield from (iter(enumerate(sheet, 1)) for sheet in _sheets(path, data))
        return
    from charset_normalizer import from_bytes

    text = str(from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    for separator in ",;\t|":
        yield _delimited(path, text, separator)


def _delimited(path: Path, text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if row and row[-1].endswith("\n") and text.endswith(row[-1]):
                raise csv.Error("a quote before here is never closed")
            yield reader.line_num, row
    except csv.Error as error:
        raise FauxlensError(f"{path}, line {reader.line_num}: {error}.") from None


def _sheets(path: Path, data: bytes) -> Sequence[Sequence[Sequence[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet as pq

            table = pq.read_table(io.BytesIO(data))
            return [[table.column_names, *zip(*(column.to_pylist() for column in table), strict=True)]]
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return [_unmerged(book.get_sheet_by_name(name, load_merged_cells=True)) for name in book.sheet_names]
    except (CalamineError, ValueError, OSError) as error:
        raise FauxlensError(f"{path} is not a readable {path.suffix} file: {error}") from None


def _unmerged(sheet: Any) -> list[list[object]]:
    """A cell merged down several rows holds for each of them."""
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows
