"""The file formats of tables: delimited text, spreadsheets, Parquet and JSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from core.datasets.cells import as_text, plain
from core.errors import FauxlensError, UnreadableImageError
from core.imaging.containers import read_bytes

HEADER_WITHIN = 30  # rows of titles and notes that may come before the header
_HEAD_CHARACTERS = 100_000  # under the csv module's limit for one cell
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Sheet(NamedTuple):
    """One way to see a file as rows."""

    head: list[list[str]]
    """The first rows, one of which may be the header."""
    below: Callable[[int], pd.DataFrame]
    """The rows below the given row of `head`. Columns are numbered, and the index is the line."""
    typed: bool = False
    """Whether the format tells numbers from text."""
    name: str = ""
    """The name of a spreadsheet's sheet."""
    separator: str = ""


def sheets(path: str) -> Iterator[Sheet]:
    """One for every sheet of a spreadsheet, or for every separator that a text might use."""
    suffix = Path(path).suffix.lower()
    try:
        data = read_bytes(path)
        if suffix == ".parquet":
            yield arrow_sheet(pq.read_table(io.BytesIO(data)))
        elif suffix in _SPREADSHEETS:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            for name in book.sheet_names:
                yield _spreadsheet(book.get_sheet_by_name(name, load_merged_cells=True))
        else:
            decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
            if decoded is None:
                raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252.")
            text = str(decoded)
            if suffix in (".json", ".jsonl", ".ndjson"):
                yield _json(text)
            else:
                yield from (_delimited(path, text, separator) for separator in ",;\t|")
    except UnreadableImageError as error:
        raise FauxlensError(f"The table {path} cannot be used: {error}.") from None
    except (CalamineError, pa.ArrowException, ValueError, OSError) as error:
        raise FauxlensError(f"{path} is not a readable {suffix} file: {error}") from None


def arrow_sheet(table: pa.Table) -> Sheet:
    columns = [column.to_pandas(types_mapper=pd.ArrowDtype) for column in table.columns]
    return _typed(table.column_names, columns)


def _typed(headers: list[str], columns: list["pd.Series[Any]"]) -> Sheet:
    rows = pd.DataFrame(dict(enumerate(map(plain, columns))))
    rows.index += 1
    return Sheet([headers], lambda _: rows, typed=True)


def _delimited(path: str, text: str, separator: str) -> Sheet:
    start = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
    head = list(islice(csv.reader(start, delimiter=separator, skipinitialspace=True), HEADER_WITHIN))
    width = max(map(len, head), default=0) + 1  # some rows may end with a separator
    return Sheet(head, partial(_parse, path, text, separator, width), separator=separator)


def _parse(path: str, text: str, separator: str, width: int, header: int) -> pd.DataFrame:
    try:
        chunks = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(width),
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=100_000,
        )
        rows = pd.concat(chunks)
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(path, int(line[1])) from None
        if row := re.search(r"string starting at row (\d+)", str(error)):
            raise FauxlensError(f"{path}, line {int(row[1]) + 1} has a quote that is never closed.") from None
        raise FauxlensError(f"{path} is not a readable table: {error}") from None
    rows.index += 1
    return rows.iloc[header + 1 :]


def too_many_cells(path: str, line: int) -> FauxlensError:
    return FauxlensError(f"{path}, line {line} has more cells than the header; quote its separators.")


def _spreadsheet(sheet: Any) -> Sheet:
    cells = [list(map(as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down several rows holds for each of them.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in cells[top + 1 : bottom + 1]:
            row[column : column + 1] = cells[top][column : column + 1]
    rows = pd.DataFrame(cells, index=range(1, len(cells) + 1), dtype="str")
    return Sheet(cells[:HEADER_WITHIN], lambda header: rows.iloc[header + 1 :], name=sheet.name)


def _json(text: str) -> Sheet:
    """A list of objects, or one object after another."""
    decoder, start, objects = json.JSONDecoder(), re.compile(r"[^\s\x1a\ufeff]"), []
    end = 0
    while found := start.search(text, end):
        item, end = decoder.raw_decode(text, found.start())
        objects += item if isinstance(item, list) else [item]
    if not all(isinstance(item, dict) for item in objects):
        raise ValueError("each row must be an object with a key for each column.")
    return objects_sheet([row for item in objects for row in _task_rows(item)])


def objects_sheet(objects: list[dict[str, Any]]) -> Sheet:
    rows = pd.DataFrame(objects, dtype=object)
    return _typed(list(rows.columns), [column for _, column in rows.items()])


def _task_rows(item: dict[str, Any]) -> list[dict[str, Any]]:
    """Label Studio's full export nests a task's annotations. Each becomes a row, as in its CSV export."""
    if not (isinstance(item.get("data"), dict) and isinstance(item.get("annotations"), list)):
        return [item]
    rows = [
        item["data"]
        | {
            result.get("from_name", "choice"): ", ".join(result["value"]["choices"])
            for result in annotation.get("result", ())
            if "choices" in result.get("value", ())
        }
        for annotation in item["annotations"]
        if not annotation.get("was_cancelled")
    ]
    return rows or [item["data"]]
