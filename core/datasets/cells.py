"""The values in a table's columns: text, numbers and times, however they were written."""

import json
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from core.errors import FauxlensError
from core.manifest.cells import utc

EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"})
"""The ways to write 'nothing', in lower case."""
# No leading zero, no plus sign and at most 15 digits: other digits are an id, which a number would alter.
_NUMBERS = {
    point: rf"-?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{groups}]\d{{3}}){{1,4}})([{point}]\d+)?([eE][-+]\d+)?"
    for point, groups in ((".", ",'\xa0\u202f "), (",", ".\xa0\u202f "))
}
_YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d\d)\b"


def value(cell: str) -> str | None:
    """A cell that holds a name or code, or None where it is one of the ways to write 'nothing'."""
    return None if cell.lower() in EMPTY else cell


def as_text(cell: object) -> str:
    """One cell of a spreadsheet, a JSON file or a DataFrame."""
    match cell:
        case str():
            return cell
        case list() | dict() | tuple() | np.ndarray():
            return json.dumps(cell.tolist() if isinstance(cell, np.ndarray) else cell, default=str)
        case _ if pd.isna(cell):
            return ""
        case bool() | np.bool_():
            return str(cell).lower()
        case float() if cell.is_integer():
            return str(int(cell))
        case date():
            return utc(cell)
    return str(cell)


def plain(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column of any type as Int64, Float64 or text. Text is empty where a value is missing."""
    kind = infer_dtype(column) if column.notna().any() else "empty"
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        numbers = column.astype("Float64")
        if kind == "integer" and numbers.abs().max() < 2**63:
            return column.astype("Int64")
        if kind != "integer":
            return _whole_if_possible(numbers)
    if kind == "string":
        return column.astype("str").fillna("")
    return pd.Series([as_text(cell) for cell in column], column.index, "str")


def with_numbers(text: pd.DataFrame, semicolons: bool) -> pd.DataFrame:
    """Columns of text as numbers, where every cell that has a value is one.

    1,234 and 1.234 depend on the decimal sign, which other cells must show. Otherwise they stay text,
    except that a point is the decimal sign in a table that is not separated by `semicolons`.
    """
    filled = {header: _filled(text[header]) for header in text.columns}
    signs = {
        header: {sign for sign, form in _NUMBERS.items() if len(cells) and cells.str.fullmatch(form).all()}
        for header, cells in filled.items()
    }
    shown = {sign for possible in signs.values() if len(possible) == 1 for sign in possible}
    numbers = {}
    for header, cells in filled.items():
        possible = signs[header]
        if len(possible) > 1 and cells.str.contains(r"[.,]").any():
            possible = shown or ({"."} if not semicolons and not cells.str.contains(",").any() else set())
        elif possible:
            possible = {min(possible)}
        if len(possible) == 1:
            digits = cells.str.replace(rf"[^-+\deE{min(possible)}]", "", regex=True).str.replace(",", ".")
            numbers[header] = _whole_if_possible(digits.astype("float64[pyarrow]").astype("Float64"))
    return pd.DataFrame({header: numbers.get(header, text[header]) for header in text.columns}, text.index)


def _filled(text: "pd.Series[str]") -> "pd.Series[str]":
    return text[~text.str.lower().isin(EMPTY)]


def whole_numbers(text: "pd.Series[str]", table: str) -> "pd.Series[float]":
    """Sizes and counts, indexed by line. They have no fraction, so 1,024 and 1.024 are both 1024."""
    filled = _filled(text)
    odd = filled[~filled.str.fullmatch("[0-9]+")].str.normalize("NFKC")
    digits = odd.str.replace(r"^(\d+)[.,](0{1,2}|0{4,})$|^(\d{3,})[.,]000$", r"\1\3", regex=True)
    digits = digits.mask(digits.str.fullmatch(r"\d{1,3}(\D\d{3})+([.,]0{1,2})?"), _ungrouped(digits))
    numbers = pd.to_numeric(digits.str.replace(",", "."), errors="coerce")
    if len(unread := odd[numbers.isna()]):
        raise FauxlensError(
            f"{table}, line {unread.index[0]}: {text.name} is {unread.iloc[0]!r}, which is not a number."
        )
    simple = filled.drop(odd.index).astype("float64[pyarrow]")
    return pd.concat([simple.astype("float64"), numbers.astype("float64")]).reindex(text.index)


def _ungrouped(digits: "pd.Series[str]") -> "pd.Series[str]":
    return digits.str.replace(r"[.,]0{1,2}$|\D", "", regex=True)


def _whole_if_possible(numbers: "pd.Series[Any]") -> "pd.Series[Any]":
    numbers = numbers.where(np.isfinite(numbers.to_numpy("float64", na_value=np.nan)))
    whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
    return numbers.astype("Int64") if whole else numbers


def times(text: "pd.Series[str]", table: str) -> "pd.Series[str]":
    """A column of dates or times, indexed by line, as 2026-01-31T09:30:00Z. A time without a zone is UTC."""
    filled = _filled(text)
    counted = filled.str.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}")
    counts = filled[counted].astype("float64")  # Unix time, in seconds or milliseconds
    unix = pd.to_datetime(counts.where(counts < 1e11, counts / 1000), unit="s", utc=True)
    written = filled[~counted].str.replace(r"\s+", " ", regex=True)
    parsed = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    others = written[parsed.isna()]
    day_first = _day_first(others, table)
    # The parser fills in whatever is missing, so it gets only cells with a year, a month and a day.
    whole = others[others.str.contains(r"\d+[./-]\d+[./-]\d+|[A-Za-z]{3}.*\d{4}|\d-[A-Za-z]{3}-\d\d")]
    rest = pd.to_datetime(whole, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    moments = pd.concat([part.dt.as_unit("s") for part in (unix, parsed.dropna(), rest.dropna())])
    if len(unread := filled.drop(moments.index)):
        raise FauxlensError(
            f"{table}, line {unread.index[0]}: {text.name} is {unread.iloc[0]!r}, which is not a date. "
            "Write it as 2026-01-31 or 2026-01-31T09:30:00Z, or leave it empty."
        )
    iso = np.datetime_as_string(moments.dt.tz_localize(None).to_numpy(), timezone="UTC")
    return pd.Series(iso, moments.index, "str").reindex(text.index, fill_value="")


def _day_first(written: "pd.Series[str]", table: str) -> bool:
    """Whether dates such as 01/02/2026 start with the day. Other cells of the column must show it."""
    parts = written.str.extract(_YEAR_LAST).dropna().astype(int)
    dotted = written.str.match(r"\d\d?\.\d\d?\.").any()  # no country puts the month first with dots
    day_first, month_first = bool(dotted or (parts[0] > 12).any()), bool((parts[1] > 12).any())
    if day_first == month_first and len(unclear := parts[parts[0] != parts[1]]):
        line = unclear.index[0]
        raise FauxlensError(
            f"{table}, line {line}: {written.name} is {written[line]!r}, and either number could be "
            "the month. Write dates as 2026-01-31."
        )
    return day_first
