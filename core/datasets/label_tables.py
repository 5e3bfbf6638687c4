"""What a label table, or the columns of a Parquet file of images, declare."""

import json
from collections.abc import Iterable
from contextlib import suppress

from core.datasets.declared import LABEL_WORDS, NO_LABEL, SPLIT_WORDS, Declared, word
from core.datasets.matching import PathIndex
from core.datasets.tables import Record, read_table, value
from core.errors import FauxlensError

PATH_COLUMN = {
    "path": (
        *("path", "filepath", "file_path", "image_path", "relative_path", "filename", "file_name", "file"),
        *("image_name", "image", "img", "image_id", "name", "id"),
    )
}
COLUMNS = {
    "label": (
        "label_str",
        "label",
        "binary_label",
        "labels",
        "target",
        "is_fake",
        "is_real",
        "is_ai",
        "class",
    ),
    "split": ("split", "subset", "mode"),
    "generator": (),
    "source": (),
    "category": (),
    "pair": ("pair", "pair_id"),
    "fold": (),
}
_UNKNOWN = {"unknown", "unlabelled", "unlabeled", "?"}


def read_labels(
    table: str, files: PathIndex, fake_value: str | None
) -> tuple[dict[str, Declared], list[Record]]:
    """What the table declares for each file, and its rows that match no file."""
    matched, unmatched = [], []
    for record in read_table(table, PATH_COLUMN, COLUMNS):
        try:
            path = files.find(record.cells["path"])
        except FauxlensError as error:
            raise FauxlensError(f"{table}, line {record.line}: {error}.") from None
        if path:
            matched.append((path, record))
        else:
            unmatched.append(record)
    return _join_pairs(_declarations(table, matched, fake_value), files), unmatched


def read_embedded(parquet: str, fake_value: str | None) -> dict[str, Declared]:
    """What the other columns of a Parquet file of images declare for its rows."""
    import pyarrow.parquet as pq

    schema = pq.read_schema(parquet)
    headers = {word(name): name for name in schema.names}
    # Hugging Face stores the names behind its class numbers, which makes them words and no guess.
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    columns: dict[str, list[str]] = {}
    for name, aliases in COLUMNS.items():
        if header := next((headers[alias] for alias in (*aliases, name) if alias in headers), None):
            names = dict(enumerate(features.get(header, {}).get("names", ())))
            if name == "label" and not all(word(text) in LABEL_WORDS for text in names.values()):
                names = {}
            cells = pq.read_table(parquet, columns=[header]).column(0).to_pylist()
            columns[name] = ["" if cell is None else str(names.get(cell, cell)) for cell in cells]
    blank = dict.fromkeys(COLUMNS, "")
    rows = (blank | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return _declarations(
        parquet, ((f"{parquet}/{n}", Record(n + 1, row)) for n, row in enumerate(rows)), fake_value
    )


def _declarations(
    table: str, rows: Iterable[tuple[str, Record]], fake_value: str | None
) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    codes = {_code(fake_value): "fake"} if fake_value is not None else {}
    for path, (line, cells) in rows:
        where = f"{table}, line {line}"
        label, split = _label(cells["label"], codes, where), _split(cells["split"], where)
        row = Declared(label, split, *(value(cells[name]) for name in Declared._fields[2:-1]))
        if declared.setdefault(path, row) != row:
            raise FauxlensError(f"{where} says something else about {path} than an earlier row; keep one.")
    return declared


def _code(text: str) -> str:
    with suppress(ValueError):
        return f"{float(text.replace(',', '.')):g}"
    return word(text)


def _label(cell: str, codes: dict[str, str], where: str) -> str | None:
    """`codes` starts with the value that means fake, and learns the one other value, which means real."""
    if value(cell) is None:
        return None
    if (code := _code(cell)) in _UNKNOWN:
        return NO_LABEL
    if code in LABEL_WORDS:
        return LABEL_WORDS[code]
    if not codes:
        raise FauxlensError(
            f"{where} has the label {cell!r}, which is neither real nor fake. Sets disagree on "
            "what such values mean, so say which one is fake, for example `--fake-value 1`."
        )
    # Beside a numeric code, a word is a slip of the pen and not the code for real.
    if code not in codes and (len(codes) > 1 or code[-1:].isdigit() != min(codes)[-1:].isdigit()):
        raise FauxlensError(f"{where} has the label {cell!r}, an unknown value beside {' and '.join(codes)}.")
    return codes.setdefault(code, "real")


def _split(cell: str, where: str) -> str | None:
    if value(cell) is None:
        return None
    if word(cell) in SPLIT_WORDS or cell.startswith("test_"):
        return SPLIT_WORDS.get(word(cell), cell)
    raise FauxlensError(f"{where} has the split {cell!r}; use train, val, test or test_<name>.")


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
