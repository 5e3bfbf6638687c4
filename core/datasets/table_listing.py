"""Adding what tables declare to a listing: tables that the user named, and tables found among the files."""

import posixpath
from collections.abc import Collection, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from core.datasets.declared import OWN
from core.datasets.label_tables import LABEL_HEADERS, Described, read_embedded, read_labels, read_shard
from core.datasets.matching import PathIndex
from core.datasets.roots import RootOptions, Roots, effective
from core.datasets.tables import MissingColumnError, find_header, read_table
from core.errors import FauxlensError
from core.wording import counted

if TYPE_CHECKING:
    from core.datasets.listing import FoundTables, Listing


def add_tables(
    listing: "Listing", roots: Roots, tables: Mapping[str, "FoundTables"], rescanned: Collection[str]
) -> None:
    """`tables` has what was found under each root. A table that the user named counts most."""
    headers: dict[str, list[str]] = {root: [] for root in tables}
    named: dict[str, list[str]] = {}
    for root, found in tables.items():
        options = effective(roots, root)
        shards = chain(
            (read_embedded(parquet, options, listing.places) for parquet in found.parquet),
            (read_shard(tar, samples, options, listing.places) for tar, samples in found.shards.items()),
        )
        for described in shards:  # the shards of a folder are one table
            headers[root] += _add(listing, described, posixpath.dirname(described.own.table))
        for table in () if options.labels else found.beside:
            headers[root] += _add_found(listing, table, root, options, root in rescanned)
        if options.labels:  # roots that read one table alike read it together, since its rows span them
            alike = (options.labels, options.fake_value, options.group_by, options.time_column)
            named.setdefault(repr((alike, options.columns, options.means)), []).append(root)
    for users in named.values():
        options = effective(roots, users[0])
        table = str(options.labels)
        paths = [found.path for root in users for found in listing.files[root]]
        index = PathIndex(paths, [posixpath.dirname(table), *users[:10]])
        described = read_labels(table, index, options, listing.places)
        if not described.rows and not all(root in rescanned for root in users):
            raise _no_match(table, described)
        columns = _add_matched(listing, table, described)
        for root in users:
            headers[root] += columns
    for root, columns in headers.items():
        if columns or root not in rescanned:
            _require_columns(root, effective(roots, root) if columns else roots[root], columns)


def _require_columns(root: str, options: RootOptions, headers: list[str]) -> None:
    given = (header for header, role in (options.columns or {}).items() if role != OWN)
    for name in filter(None, (options.group_by, options.time_column, *given)):
        if not headers:
            raise FauxlensError(
                f"{root} has no table to take the column {name!r} from. Add `--labels TABLE`."
            )
        if not find_header(headers, name):
            table = options.labels or f"The table in {root}"
            raise FauxlensError(
                f"{table} has no column {name!r}. It has: {', '.join(dict.fromkeys(headers))}."
            )


def _add_found(listing: "Listing", table: str, root: str, options: RootOptions, rescan: bool) -> list[str]:
    """A found table is passed over only if it is about something else. A mistake in it is an error."""
    folder = posixpath.dirname(table)
    if not (paths := [found.path for found in listing.files[root] if found.path.startswith(folder + "/")]):
        return []
    unlabelled = not all(listing.places[path].declared_label for path in paths)
    needed = unlabelled and posixpath.basename(table).lower().startswith("labels.")
    try:
        described = read_labels(table, PathIndex(paths, [folder]), options, listing.places, named=False)
    except MissingColumnError as error:
        if needed or _has_labels(table):
            raise
        listing.notes.append(f"Passed over a table. {error}")
        return []
    if needed and not described.rows and not rescan:
        raise _no_match(table, described)
    return _add_matched(listing, table, described)


def _has_labels(table: str) -> bool:
    try:
        return bool(read_table(table, {"label": LABEL_HEADERS}).text("label").duplicated().any())
    except MissingColumnError:
        return False


def _no_match(table: str, described: Described) -> FauxlensError:
    return FauxlensError(
        f"No row of {table} matches a file{_example(described)}. "
        "Check its path column, or name another with `--column HEADER=path`."
    )


def _example(described: Described) -> str:
    return "".join(f", such as line {line}, {path!r}" for line, path in described.unmatched[:1])


def _add_matched(listing: "Listing", table: str, described: Described) -> list[str]:
    missed = len(described.unmatched)
    listing.unmatched_rows += missed
    rest = f"; {counted(missed, 'row matches', 'rows match')} no file{_example(described)}" * bool(missed)
    listing.notes.append(f"{table} describes {counted(len(described.rows), 'file')}{rest}.")
    if described.rows and not described.has_labels:
        listing.notes.append("It gives no labels. If a column holds them, add `--column HEADER=label`.")
    return _add(listing, described, table)


def _add(listing: "Listing", described: Described, pair_scope: str) -> list[str]:
    """Returns the table's headers."""
    for path, row in described.rows.items():
        if row.pair:
            row = row._replace(pair_scope=pair_scope)
        listing.rows[path] = row.over(listing.rows[path]) if path in listing.rows else row
    if not described.own.values.empty:
        listing.own_columns.append(described.own)
    return described.headers
