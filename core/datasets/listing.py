"""The files under a set of roots, each with what its folders, options and table row declare."""

import posixpath
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from core.datasets.declared import Declared
from core.datasets.label_tables import read_embedded, read_labels
from core.datasets.layouts import infer
from core.datasets.matching import PathIndex
from core.datasets.roots import RootOptions, Roots, effective
from core.datasets.scan import Found, walk
from core.errors import FauxlensError


@dataclass
class Listing:
    files: dict[str, list[Found]] = field(default_factory=dict)
    """By root."""
    places: dict[str, Declared] = field(default_factory=dict)
    """By folder and root's options: what each file's path declares."""
    rows: dict[str, Declared] = field(default_factory=dict)
    """What a table declares, for the paths that have a row."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Paths that could not be opened, with the reason. Any of them may be a folder or an archive."""
    notes: list[str] = field(default_factory=list)
    unmatched_rows: int = 0


def list_files(
    roots: Roots, chosen: Sequence[str], skip: Collection[str], rescanned: Collection[str] = ()
) -> Listing:
    """List the chosen roots. Reads no image, and raises before anything is stored if a table is unusable.

    In a root that is only `rescanned`, a table may match no file: the files that it named may have gone.
    """
    listing, others, left_to_others = Listing(), Counter[str](), {*skip, *roots}
    named: dict[tuple[str, str | None], list[str]] = {}
    for root in chosen:
        options = effective(roots, root)
        everything = [] if options.retired else list(walk(root, left_to_others))
        files = listing.files[root] = [found for found in everything if found.kind == "image"]
        listing.unreadable |= {found.path: found.problem for found in everything if found.problem}
        others.update(
            posixpath.splitext(f.path)[1].lower() or "no suffix" for f in everything if f.kind == "other"
        )
        _from_folders_and_flags(listing, root, options)
        if options.labels and files:
            named.setdefault((options.labels, options.fake_value), []).append(root)
        elif not options.labels:
            for table in (found.path for found in everything if found.kind == "table"):
                _from_table_beside(listing, table, root, options.fake_value, root in rescanned)
    for (table, fake_value), users in named.items():
        paths = [found.path for root in users for found in listing.files[root]]
        index = PathIndex(paths, [posixpath.dirname(table), *users[:10]])
        _from_table(listing, table, index, fake_value, all(root in rescanned for root in users))
    if others:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(4))
        listing.notes.append(f"Passed over files that are not named as images: {kinds}.")
    return listing


def _from_folders_and_flags(listing: Listing, root: str, options: RootOptions) -> None:
    folders = [found.path.rpartition("/")[0] for found in listing.files[root]]
    flags = Declared(
        options.label, options.split, options.generator, options.source, pair_scope=options.pair_scope
    )
    by_folder = {}
    for folder, declared in infer(root, set(folders)).items():
        by_folder[folder] = flags.over(_given_label(declared, options.label))
    listing.places.update(
        (f.path, by_folder[folder]) for f, folder in zip(listing.files[root], folders, strict=True)
    )
    for folder in by_folder:
        if folder.lower().endswith(".parquet") and f"{folder}/0" in listing.places:
            # The Parquet files of a folder are shards of one table.
            _add_rows(listing, read_embedded(folder, options.fake_value), posixpath.dirname(folder))


def _given_label(folder: Declared, label: str | None) -> Declared:
    """The origin that an unlabelled folder names is a generator, once its files turn out to be fake."""
    if label == "fake" and folder.declared_label is None and folder.generator is None:
        return folder._replace(generator=folder.source, source=None)
    return folder


def _add_rows(listing: Listing, rows: dict[str, Declared], table: str) -> None:
    shared: dict[Declared, Declared] = {}  # most rows are alike, so they share one tuple
    for path, row in rows.items():
        if row.pair:
            row = row._replace(pair_scope=table)
        if path in listing.rows:
            row = row.over(listing.rows[path])
        listing.rows[path] = shared.setdefault(row, row)


def _from_table(listing: Listing, table: str, files: PathIndex, fake_value: str | None, rescan: bool) -> None:
    rows, unmatched = read_labels(table, files, fake_value)
    example = f", such as line {unmatched[0].line}, {unmatched[0].cells['path']!r}" if unmatched else ""
    if not rows and not rescan:
        raise FauxlensError(f"No row of {table} matches a file{example}. Check its path column.")
    _add_rows(listing, rows, table)
    listing.unmatched_rows += len(unmatched)
    missed = f"; {len(unmatched):,} of its rows match no file{example}" if unmatched else ""
    listing.notes.append(f"{table} describes {len(rows):,} files{missed}.")


def _from_table_beside(listing: Listing, table: str, root: str, fake_value: str | None, rescan: bool) -> None:
    """A table that was found, not named, may be unusable so long as no file depends on it for a label."""
    folder = posixpath.dirname(table)
    paths = [found.path for found in listing.files[root] if found.path.startswith(folder + "/")]
    try:
        if paths:
            _from_table(listing, table, PathIndex(paths, [folder]), fake_value, rescan)
    except FauxlensError as error:
        if not all(listing.places[path].declared_label for path in paths):
            raise
        listing.notes.append(f"Took new labels from the folders alone. {error}")
