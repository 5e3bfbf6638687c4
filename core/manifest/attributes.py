"""Users' own columns: which there are, conditions on them, and their values."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, Text, cast, exists, false, func, or_, select

from core.errors import UsageError
from core.manifest.cells import STORED_TIME, Value, to_number, to_time
from core.manifest.tables.images import Attribute, AttributeName, Image, Root
from core.parallel import batched

NONE = "(none)"
"""As a filter's value: the images where that column is empty."""
PREFIX = "column."
"""Stands before an own column's name wherever a built-in name could stand, so that the two never clash."""
NARROW = 200_000  # matches; with more, reading the images in order is quicker than using the index
Kind = Literal["number", "time", "text"]


@dataclass(frozen=True)
class OwnColumn:
    id: int
    name: str
    """As in the table's header."""
    kind: Kind
    low: Value
    high: Value
    """The smallest and the largest value."""

    @property
    def key(self) -> str:
        return PREFIX + self.name

    @property
    def value(self) -> Any:
        """`Attribute.value` in one type. A code may be a number in one table and text in another."""
        mixed = isinstance(self.low, str) != isinstance(self.high, str)
        return cast(Attribute.value, Text) if mixed else Attribute.value

    @property
    def of_image(self) -> Any:
        """The value for the row of `images` in an enclosing query, or null."""
        own = Attribute.image_id == Image.id, Attribute.name_id == self.id
        return select(self.value).where(*own).correlate(Image).scalar_subquery()


def own_columns(connection: Connection) -> dict[str, OwnColumn]:
    """The columns that hold a value, by name, in the order in which they first came."""
    low, high = (
        select(end(Attribute.value)).where(Attribute.name_id == AttributeName.id).scalar_subquery()
        for end in (func.min, func.max)
    )
    rows = connection.execute(
        select(AttributeName.id, AttributeName.name, low, high).order_by(AttributeName.id)
    )
    return {
        name: OwnColumn(number, name, _kind(least, most), least, most)
        for number, name, least, most in rows
        if least is not None
    }


def _kind(low: Value, high: Value) -> Kind:
    if not isinstance(high, str):  # SQLite sorts every number before all text
        return "number"
    return "time" if all(STORED_TIME.fullmatch(str(end)) for end in (low, high)) else "text"


def own_column(connection: Connection, name: str) -> OwnColumn:
    """The column with this name, which may have `PREFIX`. A misspelt name raises."""
    columns = own_columns(connection)
    if found := columns.get(name.removeprefix(PREFIX)) or columns.get(name):
        return found
    raise UsageError(f"There is no column {name.removeprefix(PREFIX)!r}. {valid_columns(columns)}")


def valid_columns(names: Collection[str]) -> str:
    if not names:
        return "No table has added a column of its own."
    return f"Your columns are {', '.join(map(repr, names))}."


def own_values(connection: Connection, image_ids: Iterable[int]) -> dict[int, dict[str, Value]]:
    """Each image's values by column name, in the columns' order. An empty value has no entry."""
    values: dict[int, dict[str, Value]] = {image: {} for image in image_ids}
    query = select(Attribute.image_id, AttributeName.name, Attribute.value).join(AttributeName)
    for ids in batched(values, 10_000):
        rows = query.where(Attribute.image_id.in_(ids)).order_by(Attribute.image_id, Attribute.name_id)
        for image, name, value in connection.execute(rows):
            values[image][name] = value
    return values


def column_values(connection: Connection, column: OwnColumn, image_ids: Sequence[int]) -> list[Value | None]:
    """These images' values in one column, in the same order."""
    query = select(Attribute.image_id, column.value).where(Attribute.name_id == column.id)
    ids = select(func.json_each(json.dumps(image_ids)).table_valued("value"))
    rows = connection.execute(query.where(Attribute.image_id.in_(ids)))
    found: dict[int, Value] = dict(rows.all())
    return [found.get(image) for image in image_ids]


def plain_name(header: str) -> str:
    """A header without its letter case and spacing, which differ between tables."""
    return re.sub(r"[\s_-]+", "", header.casefold())


def role_names(connection: Connection, option: Literal["group_by", "time_column"]) -> set[str]:
    """The `plain_name`s that any root gives for this option. They have that role in every table."""
    names = connection.scalars(select(func.json_extract(Root.options, f"$.{option}")).distinct())
    return {plain_name(name) for name in names if name}


def group_columns(connection: Connection) -> list[OwnColumn]:
    names = role_names(connection, "group_by")
    return [column for column in own_columns(connection).values() if plain_name(column.name) in names]


@dataclass(frozen=True)
class ColumnFilter:
    """A condition on one own column. Values and bounds are text, as in a URL."""

    name: str
    values: tuple[str, ...] = ()
    """The image has one of these. `NONE` stands for an empty value."""
    low: str | None = None
    high: str | None = None
    """Numbers or ISO 8601 times. `low` is included and `high` is not."""
    narrow: bool = field(default=False, compare=False)
    """Few images match. It changes how quick a query is, and never its result."""

    def condition(self) -> ColumnElement[bool]:
        """SQLite starts from the index for a `narrow` condition, and tests any other image by image."""
        own = Attribute.image_id == Image.id
        empty = NONE in self.values and not (self.low or self.high)
        unset = ~exists(ColumnFilter(self.name).matches().where(own)) if empty else false()
        if self.values == (NONE,):
            return unset
        return or_(Image.id.in_(self.matches()) if self.narrow else exists(self.matches().where(own)), unset)

    def matches(self) -> Select[int]:
        """The ids of the images that have a matching value."""
        name_id = select(AttributeName.id).filter_by(name=self.name).scalar_subquery()
        rows = (
            select(Attribute.image_id).where(Attribute.name_id == name_id, *self._bounds()).correlate(Image)
        )
        forms = [form for text in self.values for form in (text, to_number(text), to_time(text))]
        return rows.where(Attribute.value.in_([f for f in forms if f is not None])) if forms else rows

    def check(self, columns: dict[str, OwnColumn]) -> None:
        """Raise unless the column exists and has the kind of values that the bounds are."""
        if self.name not in columns:
            raise UsageError(f"There is no column {self.name!r}. {valid_columns(columns)}")
        kind = columns[self.name].kind
        for bound in filter(None, (self.low, self.high)):
            if kind == "text":
                raise UsageError(f"The column {self.name!r} holds text, so it has no minimum or maximum.")
            if isinstance(self._bound(bound), str) != (kind == "time"):
                raise UsageError(f"The column {self.name!r} holds {kind}s, and {bound!r} is no {kind}.")

    def _bounds(self) -> list[ColumnElement[bool]]:
        tests = []
        if self.low:
            tests.append(Attribute.value >= self._bound(self.low))
        if self.high:
            tests.append(Attribute.value < self._bound(self.high))
        return tests

    def _bound(self, text: str) -> Value:
        bound = to_time(text) or to_number(text)
        if bound is None:
            raise UsageError(
                f"A bound on {self.name!r} must be a number or a date such as 2026-03-31, not {text!r}."
            )
        return bound


def checked_filters(connection: Connection, filters: Sequence[ColumnFilter]) -> tuple[ColumnFilter, ...]:
    """The same conditions, with the narrowest one marked. One that cannot be right raises."""
    columns, sizes = own_columns(connection) if filters else {}, {}
    for own in filters:
        own.check(columns)
        if NONE not in own.values:
            first = own.matches().limit(NARROW).subquery()
            sizes[own] = connection.execute(select(func.count()).select_from(first)).scalar_one()
    fewest = min((own for own in sizes if sizes[own] < NARROW), key=sizes.__getitem__, default=None)
    return tuple(replace(own, narrow=own == fewest) for own in filters)
