"""An own column's values in a few named parts: for slices in an evaluation, and for colours."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection

from core.manifest.attributes import NONE, ColumnFilter, OwnColumn, column_values, group_columns, own_column
from core.manifest.cells import Value, plain_number
from core.stats.estimate import Array

MOST_BINS = 12  # as many as colours can tell apart
QUANTILES = 5
OTHER = "(other)"
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code))$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class ValueBin:
    name: str
    condition: ColumnFilter
    """Matches exactly the values in this bin."""
    positions: Array


def holds_names(connection: Connection, column: OwnColumn) -> bool:
    """Whether the values have no useful order: text, and numbers that stand for a seller or a shop."""
    return (
        column.kind == "text" or column in group_columns(connection) or bool(_CODE_NAME.search(column.name))
    )


def value_bins(column: OwnColumn, values: Sequence[Value | None], *, names: bool) -> list[ValueBin]:
    """With `names`, a bin for each value, the largest first; otherwise ranges in order. `NONE` comes last."""
    places: dict[Any, list[int]] = defaultdict(list)
    for position, value in enumerate(values):
        places[value].append(position)
    empty = places.pop(None, None)
    parts: list[tuple[str, ColumnFilter, list[int]]] = []
    if names or not places or (column.kind == "number" and len(places) <= MOST_BINS):
        for value in sorted(places, key=lambda value: (-len(places[value]) * names, value)):
            parts.append((str(value), ColumnFilter(column.name, (str(value),)), places[value]))
    else:
        ordered = np.array(sorted(places), object)
        known = [value for value in values if value is not None]
        for name, low, high in _periods(ordered[0], ordered[-1]) if column.kind == "time" else _ranges(known):
            start = 0 if low is None else np.searchsorted(ordered, low)
            end = len(ordered) if high is None else np.searchsorted(ordered, high)
            least, most = (None if bound is None else str(bound) for bound in (low, high))
            positions = sorted(position for value in ordered[start:end] for position in places[value])
            parts.append((name, ColumnFilter(column.name, (), least, most), positions))
    parts.append((NONE, ColumnFilter(column.name, (NONE,)), empty or []))
    return [ValueBin(name, condition, np.array(found)) for name, condition, found in parts if found]


def bin_names(connection: Connection, name: str, image_ids: Sequence[int]) -> tuple[list[str], list[str]]:
    """For colouring by a column: each image's entry in the legend, and the legend in order."""
    column = own_column(connection, name)
    values, names = column_values(connection, column, image_ids), holds_names(connection, column)
    entries, legend = np.full(len(image_ids), OTHER, object), []
    for place, part in enumerate(value_bins(column, values, names=names)):
        legend.append(OTHER if names and place >= MOST_BINS - 2 and part.name != NONE else part.name)
        entries[part.positions] = legend[-1]
    return entries.tolist(), list(dict.fromkeys(legend))


def _ranges(numbers: list[Any]) -> Iterator[tuple[str, Any, Any]]:
    """About equal counts, with edges as round as keeps them apart."""
    values = np.sort(np.array(numbers, float))
    exact = set(values[np.arange(1, QUANTILES) * len(values) // QUANTILES].tolist())
    if values[0] in exact:  # the commonest value is the smallest, as 0 often is, and gets its own range
        exact = exact - {values[0]} | set(values[values > values[0]][:1].tolist())
    for digits in range(2, 18):
        edges = sorted({plain_number(float(f"{edge:.{digits}g}")) or 0 for edge in exact})
        if len(edges) == len(exact) and all(values[0] < edge <= values[-1] for edge in edges):
            break
    for low, high in pairwise([None, *edges, None]):
        if high is None:
            yield ("any value" if low is None else f"{low} or more"), low, high
        else:
            yield (f"under {high}" if low is None else f"{low} to under {high}"), low, high


def _periods(first: str, last: str) -> Iterator[tuple[str, str, str | None]]:
    """Days, weeks, months or years: the shortest of which few enough cover the times."""
    start, end = (date.fromisoformat(time[:10]) for time in (first, last))
    monday = start - timedelta(start.weekday())
    months = range(start.year * 12 + start.month - 1, end.year * 12 + end.month)
    if (end - start).days < MOST_BINS:
        form, starts = "{}", [start + timedelta(n) for n in range((end - start).days + 1)]
    elif (end - monday).days < 7 * MOST_BINS:
        form, starts = "week of {}", [monday + timedelta(n) for n in range(0, (end - monday).days + 1, 7)]
    elif len(months) <= 2 * MOST_BINS:
        form, starts = "{:%Y-%m}", [date(month // 12, month % 12 + 1, 1) for month in months]
    else:
        form, starts = "{0.year}", [date(year, 1, 1) for year in range(start.year, end.year + 1)]
    for day, following in zip(starts, [*starts[1:], None], strict=True):
        yield form.format(day), day.isoformat(), following.isoformat() if following else None
