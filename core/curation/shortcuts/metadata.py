"""File properties from a table of images that are not here yet, and the plan of which to fetch."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from core.curation.shortcuts.properties import UNNAMED, completed
from core.datasets.declared import LABEL_WORDS, SPLIT_WORDS, word
from core.errors import FauxlensError
from core.progress import say
from core.spreadsheet import write_csv
from core.workspace import replacing

# GenImage's names for ours.
ALIASES = {"mode": "split", "compression_rate": "jpeg_quality"}
NUMBERS = ("width", "height", "jpeg_quality", "bytes")
OPTIONAL = ("label", "generator", "source", "split", "format", "jpeg_tables", "subsampling")
LOSSLESS = ("PNG", "BMP", "GIF", "TIFF")
_FORMATS = {"JPG": "JPEG", "TIF": "TIFF"}


def metadata_properties(path: Path, hold_out: Collection[str] = ()) -> pd.DataFrame:
    """The table of properties, with `path` and `declared_split` beside them. Each row is its own group."""
    rows = _read(path)

    def words(name: str, tidy: Callable[[str], str | None] = str.strip) -> "pd.Series[str]":
        column = rows[name] if name in rows else pd.Series(None, rows.index, "str")
        return column.astype("category").map(lambda cell: tidy(str(cell)), na_action="ignore").astype("str")

    fake = _fake(path, rows, words("label" if "label" in rows else "generator", _label))
    suffixes = rows["format"] if "format" in rows else rows["path"].str.replace(r"^.*\.", "", regex=True)
    rows["format"] = suffixes
    table = pd.DataFrame({"path": rows["path"], "key": rows.index, "group": rows.index, "fake": fake})
    table["format"] = words("format", lambda name: _FORMATS.get(name.upper(), name.upper())).astype(
        "category"
    )
    table["lossless"] = table["format"].isin(LOSSLESS)
    origin = words("generator").mask(~fake & words("source").notna(), words("source"))
    table["origin"] = origin.fillna(UNNAMED).astype("category")
    table["declared_split"] = words("split", lambda name: SPLIT_WORDS.get(word(name), name)).astype(
        "category"
    )
    table["split"] = _splits(table, hold_out)
    for name in rows.columns.intersection(["jpeg_tables", "subsampling"]):
        table[name] = words(name)
    for name in rows.columns.intersection(list(NUMBERS)):
        table[name] = pd.to_numeric(rows[name], errors="coerce").astype("float32")
    # Tables such as GenImage's give a PNG the quality 100.
    table["jpeg_quality"] = table.reindex(columns=["jpeg_quality"])["jpeg_quality"].where(
        table["format"] == "JPEG"
    )
    sides = table[["width", "height"]]
    sized = ((sides >= 1) & (sides < np.inf)).all(axis=1) & table["path"].notna()
    if not sized.all():
        say(f"Passing over {(~sized).sum():,} rows of {path} that lack a path, width or height.")
    return completed(table[sized])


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


def _read(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            rows = pd.read_parquet(path)
        else:
            rows = pd.read_csv(
                path, sep="\t" if path.suffix.lower() in (".tsv", ".tab") else ",", engine="pyarrow"
            )
    except (pa.ArrowException, ValueError) as error:
        raise FauxlensError(f"Cannot read {path} as CSV, TSV or Parquet: {error}") from None
    names = [word(str(name)) for name in rows.columns]
    rows.columns = pd.Index(
        [name if ALIASES.get(name) in names else ALIASES.get(name, name) for name in names]
    )
    if not ({"path", "width", "height"} <= set(rows) and {"label", "generator"} & set(rows)):
        raise FauxlensError(
            f"{path} needs the columns path, width, height, and label or generator; "
            f"it has {', '.join(names[:20])}."
        )
    rows = rows.loc[:, rows.columns.isin(["path", *NUMBERS, *OPTIONAL]) & ~rows.columns.duplicated()]
    return rows.reset_index(drop=True).astype({"path": "str"})


def _label(cell: str) -> str | None:
    return LABEL_WORDS.get(word(cell))


def _fake(path: Path, rows: pd.DataFrame, labels: "pd.Series[str]") -> "pd.Series[bool]":
    """Without a label column, every generator makes fakes but one named like `nature` or `real`."""
    name = "label" if "label" in rows else "generator"
    if (unclear := labels.isna() if name == "label" else rows[name].isna()).any():
        row = int(unclear.argmax())
        raise FauxlensError(
            f"Row {row + 1} of {path} has the {name} '{rows[name].iloc[row]}'. Every row must say "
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
