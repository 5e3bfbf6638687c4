"""What a label table, or the columns of a Parquet file of images, declare."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from core.datasets.cells import value
from core.datasets.declared import OWN, Declared
from core.datasets.label_values import Vocabulary
from core.datasets.matching import PathIndex
from core.datasets.own_columns import OwnColumns, own_columns
from core.datasets.roots import RootOptions
from core.datasets.sidecars import Samples, read_sidecars
from core.datasets.table_formats import Sheet, arrow_sheet, objects_sheet
from core.datasets.tables import PATH_HEADERS, Table, find_header, from_sheets, read_table
from core.errors import FauxlensError
from core.storage.files import find, open_file

LABEL_HEADERS = (
    *("label_str", "label", "binary_label", "labels", "ground_truth", "true_label", "target", "is_fake"),
    *("is_real", "is_ai", "class", "choice", "cls"),
)
COLUMNS: dict[str, tuple[str, ...]] = {
    "label": LABEL_HEADERS,
    "split": ("split", "subset", "mode"),
    "generator": ("generator",),
    "source": ("source",),
    "category": ("category",),
    "pair": ("pair", "pair_id"),
    "fold": ("fold",),
}
# These headers often hold something else, such as a colour mode, so their values must show what they are.
_UNSURE = ("subset", "mode", "choice", "ground_truth")


@dataclass(frozen=True)
class Described:
    """What one table says about the files that its rows match."""

    headers: list[str]
    rows: dict[str, Declared]
    own: OwnColumns
    has_labels: bool
    unmatched: list[tuple[int, str]] = field(default_factory=list)
    """The line and path of each row that matches no file."""


def read_labels(
    path: str, files: PathIndex, options: RootOptions, places: Mapping[str, Declared], named: bool = True
) -> Described:
    """Read a table that the user `named`, or that lies among the files. `places` is what folders declare."""
    columns = headers_for(options)
    required = {"path": columns.pop("path")}
    table = read_table(path, required, columns, "Name the column of paths with `--column HEADER=path`.")
    written = table.text("path")
    written = written[written != ""]
    found = pd.Series(files.find_all(path, written.items()), written.index, "str")
    described = _describe(table, found.dropna(), options, places, named)
    unmatched = list(zip(written.index[found.isna()], written[found.isna()], strict=True))
    return dataclasses.replace(described, rows=_join_pairs(described.rows, files), unmatched=unmatched)


def read_embedded(parquet: str, options: RootOptions, places: Mapping[str, Declared]) -> Described:
    """What the other columns of a Parquet file of images declare for its rows."""
    if (file := find(parquet)) is None:
        raise FauxlensError(f"{parquet} went away while it was being read. Run the command again.")
    with open_file(file) as stream, pq.ParquetFile(stream) as opened:
        schema = opened.schema_arrow
        data = opened.read([f.name for f in schema if "binary" not in str(f.type)])
    # Hugging Face stores the names behind its class numbers, which makes them words and no guess.
    info = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {})
    words, label_headers = Vocabulary(options), headers_for(options)["label"]
    for place, header in enumerate(data.column_names):
        feature = info.get("features", {}).get(header)
        names = dict(enumerate(feature.get("names", ()))) if isinstance(feature, dict) else {}
        # Where the user explains a label's numbers and not its names, the numbers stay.
        numbers = any(words.is_label(str(number)) for number in names) and find_header(label_headers, header)
        if names and (not numbers or all(map(words.is_label, names.values()))):
            cells = pa.array([names.get(cell) for cell in data[header].to_pylist()], pa.string())
            data = data.set_column(place, header, cells)
    table = _without_paths(parquet, arrow_sheet(data), options)
    files = pd.Series([f"{parquet}/{line - 1}" for line in table.rows.index], table.rows.index, "str")
    return _describe(table, files, options, places, named=True)


def read_shard(tar: str, samples: Samples, options: RootOptions, places: Mapping[str, Declared]) -> Described:
    """What the sidecar files in a WebDataset shard declare."""
    table = _without_paths(tar, objects_sheet(list(map(read_sidecars, samples.values()))), options)
    files = pd.Series(list(samples), range(1, len(samples) + 1), "str")[table.rows.index]
    return _describe(table, files, options, places, named=False)


def _without_paths(path: str, sheet: Sheet, options: RootOptions) -> Table:
    columns = headers_for(options)
    del columns["path"]
    return from_sheets(path, [sheet], {}, columns)


def headers_for(options: RootOptions) -> dict[str, tuple[str, ...]]:
    """The headers that may stand for each role. A header that the user named has only the role they gave."""
    given = options.columns or {}
    return {
        role: tuple(header for header in given if given[header] == role)
        or tuple(alias for alias in aliases if not find_header(given, alias))
        for role, aliases in {"path": PATH_HEADERS, **COLUMNS}.items()
    }


def _describe(
    table: Table, files: "pd.Series[str]", options: RootOptions, places: Mapping[str, Declared], named: bool
) -> Described:
    """`files` has the path of the file that each line means."""
    words, paths = Vocabulary(options), files.tolist()
    by_folder = pd.Series([places[path].declared_label for path in paths], files.index, "str")
    headers = dict(table.headers)
    for role, known in (("label", words.is_label), ("split", words.is_split)):
        header = headers[role]
        if not header or find_header(options.columns or (), header):
            continue
        # A table that nobody asked for may hold codes or subjects, where the folders give every label.
        spare = role == "label" and not named and by_folder.notna().all()
        cells = [cell for cell in table.text(role).unique() if value(cell)]
        if (spare or find_header(_UNSURE, header)) and cells and not any(map(known, cells)):
            headers[role] = None
    used = {*headers.values(), *_label_copies(table, options)}
    table = dataclasses.replace(table, headers=headers)
    own = own_columns(table, files, used, options)
    if not headers["label"] and paths:
        _require_label_column(table, by_folder, used, options)
    readers = {"label": words.label, "split": words.split}
    columns = [_read_cells(table, role, files.index, readers.get(role, value)) for role in COLUMNS]
    rows: dict[str, Declared] = {}
    shared: dict[Declared, Declared] = {}  # most rows are alike, so they share one tuple
    for line, path, *cells in zip(files.index, paths, *columns, strict=True):
        row = Declared(*cells)
        if rows.setdefault(path, shared.setdefault(row, row)) != row:
            raise FauxlensError(
                f"{table.path}, line {line} says something else about {path} than an earlier row; keep one."
            )
    return Described(list(table.rows.columns), rows, own, bool(headers["label"]))


def _label_copies(table: Table, options: RootOptions) -> list[str]:
    """Columns such as `label` beside `label_str`, which only repeat the label."""
    labels = table.text("label")
    return [
        header
        for header in table.rows.columns
        if table.headers["label"] not in (None, header)
        and find_header(headers_for(options)["label"], header)
        and table.rows[header].groupby(labels).nunique().le(1).all()
    ]


def _require_label_column(
    table: Table, by_folder: "pd.Series[str]", used: set[str | None], options: RootOptions
) -> None:
    """Refuse a table that was plainly meant to give labels, in a column whose header is not known."""
    words = Vocabulary(options)
    kept = [header for header, role in (options.columns or {}).items() if role == OWN]
    for header in table.rows.columns:
        if header in used or find_header(kept, header):
            continue
        cells = table.rows[header][by_folder.index].astype("str").fillna("")
        meanings = {cell: words.word_label(cell) for cell in cells.value_counts().index[:10]}
        labels = cells.map(meanings).dropna()
        if len(labels) * 2 > (cells != "").sum() and (labels != by_folder[labels.index]).any():
            raise FauxlensError(
                f"{table.path} has no label column, but its column {header!r} says real or fake. Add "
                f'`--column "{header}=label"` to use it, or `--column "{header}=own"` if it is not the label.'
            )
    if options.fake_value is not None and by_folder.isna().any():
        raise FauxlensError(
            f"{table.path} has no label column for `--fake-value`. Its columns are "
            f"{', '.join(table.rows.columns)}. Name the right one with `--column HEADER=label`."
        )


def _read_cells(
    table: Table, role: str, lines: "pd.Index[int]", read: Callable[[str], str | None]
) -> list[str | None]:
    cells, meanings = table.text(role)[lines], {}
    for line, cell in cells.drop_duplicates().items():
        try:
            meanings[cell] = read(cell)
        except FauxlensError as error:
            raise FauxlensError(
                f"{table.path}, line {line}, column {table.headers[role]!r}: {error}"
            ) from None
    return [meanings[cell] for cell in cells.tolist()]


def _join_pairs(declared: dict[str, Declared], files: PathIndex) -> dict[str, Declared]:
    """A pair is a shared id, or the path of the counterpart; the second kind becomes the first."""
    partners = {
        path: other
        for path, row in declared.items()
        if row.pair and "." in row.pair and (other := files.find(row.pair))
    }
    for path, other in partners.items():
        for member in (path, other):
            row = declared.get(member, Declared())
            declared[member] = row._replace(pair=min(other, partners.get(other, other)))
    return declared
