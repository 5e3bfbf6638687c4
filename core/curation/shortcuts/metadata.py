"""File properties from a table of images that are not here yet, and the plan of which to fetch."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from core.curation.shortcuts.properties import UNNAMED, completed
from core.datasets.cells import value, whole_numbers
from core.datasets.declared import label_word, word
from core.datasets.label_tables import COLUMNS
from core.datasets.label_values import Vocabulary
from core.datasets.roots import RootOptions
from core.datasets.tables import PATH_HEADERS, Table, read_table
from core.errors import FauxlensError
from core.progress import say
from core.spreadsheet import write_csv
from core.wording import counted
from core.workspace import replacing

REQUIRED = {"path": PATH_HEADERS, "width": (), "height": ()}
NUMBERS = ("width", "height", "jpeg_quality", "bytes")
OPTIONAL = {
    **{name: COLUMNS[name] for name in ("generator", "source", "split")},
    "label": ("label_str", "label", "ground_truth"),
    "jpeg_quality": ("jpeg_quality", "compression_rate"),  # the second is GenImage's name
    **dict.fromkeys(("format", "bytes", "jpeg_tables", "subsampling"), ()),
}
LOSSLESS = ("PNG", "BMP", "GIF", "TIFF")
_FORMATS = {"JPG": "JPEG", "TIF": "TIFF"}


def metadata_properties(path: Path, hold_out: Collection[str] = ()) -> pd.DataFrame:
    """The table of properties, with `path` and `declared_split` beside them. Each row is its own group."""
    rows = read_table(path, REQUIRED, OPTIONAL)
    numbers = {name: whole_numbers(rows.text(name), rows.path) for name in NUMBERS if rows.headers[name]}
    sides = pd.concat([numbers["width"], numbers["height"]], axis=1)
    sized = ((sides >= 1) & (sides < np.inf)).all(axis=1) & (rows.text("path") != "")
    if not sized.all():
        say(f"Passing over {counted((~sized).sum(), 'row')} of {path} without a path, width or height.")
        rows = replace(rows, rows=rows.rows[sized])
    paths, fake, split = rows.text("path"), _fake(rows), rows.text("split")
    number = np.arange(len(paths))
    table = pd.DataFrame({"path": paths, "key": number, "group": number, "fake": fake})
    suffixes = rows.text("format") if rows.headers["format"] else paths.str.replace(r"^.*\.", "", regex=True)
    table["format"] = _words(suffixes, lambda name: _FORMATS.get(name.upper(), name.upper())).astype(
        "category"
    )
    table["lossless"] = table["format"].isin(LOSSLESS)
    source = _words(rows.text("source"))
    origin = _words(rows.text("generator")).mask(~fake & source.notna(), source)
    table["origin"] = origin.fillna(UNNAMED).astype("category")
    words = Vocabulary(RootOptions())
    table["declared_split"] = _words(split, lambda name: words.split(name) if words.is_split(name) else name)
    if word(rows.headers["split"] or "") != "split" and not any(map(words.is_split, split.unique())):
        table["declared_split"] = None  # `mode` is often the colour mode
    table["split"] = _splits(table, hold_out)
    for name in filter(rows.headers.get, ("jpeg_tables", "subsampling")):
        table[name] = _words(rows.text(name))
    for name, column in numbers.items():
        table[name] = column[sized].astype("float32")
    # Tables such as GenImage's give a PNG the quality 100.
    table["jpeg_quality"] = table.reindex(columns=["jpeg_quality"])["jpeg_quality"].where(
        table["format"] == "JPEG"
    )
    return completed(table.astype({"declared_split": "category"}).reset_index(drop=True))


def write_plan(table: pd.DataFrame, path: Path) -> None:
    """Write rows of `metadata_properties` as a label table, which `download` and `ingest` read."""
    fake, origin = table["fake"], table["origin"].astype("str").replace(UNNAMED, "")
    columns = {
        "path": table["path"],
        "label": fake.map({True: "fake", False: "real"}),
        "generator": origin.where(fake, ""),
        "source": origin.mask(fake, ""),
        "split": table["declared_split"].astype("str").fillna(""),
    }
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, list(columns), zip(*columns.values(), strict=True))


def _words(column: "pd.Series[str]", tidy: Callable[[str], str | None] = str) -> "pd.Series[str]":
    """Each distinct cell is tidied once. One that says nothing becomes missing."""
    codes, cells = column.factorize()
    tidied = pd.array([tidy(cell) if value(cell) else None for cell in cells], dtype="str")
    return pd.Series(tidied.take(codes), column.index)


def _fake(rows: Table) -> "pd.Series[bool]":
    """Without a label column, every generator makes fakes but one named like `nature` or `real`."""
    name = "label" if rows.headers["label"] else "generator"
    if not rows.headers[name]:
        raise FauxlensError(
            f"{rows.path} needs a label or a generator column. It has: {', '.join(rows.rows.columns[:30])}."
        )
    cells = rows.text(name)
    labels = _words(cells, label_word)
    if len(unclear := cells[(labels if name == "label" else _words(cells)).isna()]):
        raise FauxlensError(
            f"{rows.path}, line {unclear.index[0]} has the {name} {unclear.iloc[0]!r}. Every row must say "
            "real or fake; numbers are not guessed, since data sets disagree on them."
        )
    return labels != "real"


def _splits(table: pd.DataFrame, hold_out: Collection[str]) -> "pd.Series[str]":
    """Enough of what `split` will do to tell test and held-out images from the rest."""
    splits = table["declared_split"].astype("str")
    if not (splits == "test").any():
        splits = splits.replace("val", "test")
    origins = {origin.casefold(): origin for origin in table["origin"].cat.categories}
    for name in hold_out:
        if origin := origins.get(name.casefold()):
            splits = splits.mask(table["origin"] == origin, f"test_{origin}")
        else:
            say(f"The table has no {name!r} to hold out; it has {', '.join(origins.values())}.")
    return splits
