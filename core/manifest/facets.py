"""Filters by the names that users write, and how many images each value of a filter would give."""

from collections.abc import Collection, Mapping

from sqlalchemy import func

from core.errors import UsageError
from core.manifest.attributes import NONE, PREFIX, own_columns, valid_columns
from core.manifest.database import reading
from core.manifest.filters import BUILT_IN, ImageFilter
from core.manifest.params import split_bound
from core.workspace import Workspace


def parse_filter(
    workspace: Workspace, conditions: Mapping[str, object], ignore: Collection[str] = ()
) -> ImageFilter:
    """A filter from a URL's parameters or a call's keywords. A name that is not in `ignore` must exist.

    An own column may go by its bare name, with or without `min_` or `max_`, unless a built-in filter has it.
    """
    with reading(workspace) as connection:
        columns = own_columns(connection)
        params = {}
        for name, value in conditions.items():
            end, rest = split_bound(name)
            if name in BUILT_IN or rest.startswith(PREFIX):
                params[name] = value
            elif name in ignore:
                continue
            elif name in columns:
                params[PREFIX + name] = value
            elif rest in columns:
                params[end + PREFIX + rest] = value
            else:
                raise UsageError(
                    f"There is no filter {name!r}. {valid_columns(columns)} "
                    f"The built-in filters are {', '.join(BUILT_IN)}."
                )
        return ImageFilter.from_params(params).checked(connection)


def count_by(workspace: Workspace, wanted: ImageFilter, name: str, limit: int = 1000) -> dict[str, int]:
    """The commonest values of a filter or own column, counted under all the other conditions.

    Each key is the filter's value that gives those images; `NONE` stands for an empty one.
    """
    with reading(workspace) as connection:
        query, value = wanted.with_params({name: None}).checked(connection).select_field(connection, name)
        counts = query.add_columns(func.count()).group_by(value).order_by(func.count().desc(), value)
        rows = connection.execute(counts.limit(limit))
        return {_param(found): count for found, count in rows}


def _param(value: object) -> str:
    return NONE if value is None else str(int(value) if isinstance(value, bool) else value)
