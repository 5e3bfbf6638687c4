"""The columns of a label table that Fauxlens has no meaning for. They are kept for filters and slices."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from core.datasets.cells import times, with_numbers
from core.datasets.roots import RootOptions
from core.datasets.tables import Table, find_header
from core.errors import FauxlensError


@dataclass(frozen=True)
class OwnColumns:
    table: str
    values: pd.DataFrame
    """A row for each file, indexed by its path, under the headers as written: Int64, Float64 or text."""
    group_by: str | None = None
    """The header of the column whose values are groups."""
    time_column: str | None = None
    """The header of the column of arrival times, which are written as 2026-01-31T09:30:00Z."""


def own_columns(
    table: Table, files: "pd.Series[str]", used: Collection[str | None], options: RootOptions
) -> OwnColumns:
    """The columns that are not `used`, and those that the options name. `files` has a path for each line."""
    group_by, time_column = (
        find_header(table.rows.columns, name) if name else None
        for name in (options.group_by, options.time_column)
    )
    values = table.rows[[h for h in table.rows.columns if h not in used or h in (group_by, time_column)]]
    if time_column:
        values[time_column] = times(values[time_column][files.index].astype("str").fillna(""), table.path)
    if not table.typed:
        values = with_numbers(values.fillna(""), semicolons=table.separator == ";")
    values = values.loc[files.index]
    for header in [name for name in values.columns if values[name].dtype == "str"]:
        if _all_dates(values[header]):
            with suppress(FauxlensError):
                values[header] = times(values[header], table.path)
        values[header] = values[header].mask(values[header] == "")
    values.index = pd.Index(files.array)
    if values.index.has_duplicates:
        by_file = values.groupby(level=0, sort=False)
        if group_by and (several := by_file[group_by].nunique() > 1).any():
            raise FauxlensError(f"{table.path} gives {several.idxmax()} two values of {group_by}; keep one.")
        values = by_file.last()
    return OwnColumns(table.path, values, group_by, time_column)


def _all_dates(column: "pd.Series[str]") -> bool:
    """Whether these are ISO dates that need one form before they can be compared as text."""
    dates = column.str.match(r"\d{4}-\d\d-\d\d")
    return bool((dates | (column == "")).all() and not column[dates].str.fullmatch(r".{10}T.{8}Z").all())
