"""The files under a set of roots, each with what it declares: from a table, else a flag, else its folders."""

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
    declared: dict[str, Declared] = field(default_factory=dict)
    """By path."""
    notes: list[str] = field(default_factory=list)
    unmatched_rows: int = 0


def list_files(roots: Roots, chosen: Sequence[str], skip: Collection[str]) -> Listing:
    """List the chosen roots. Reads no image, and raises before anything is stored if a table is unusable."""
    listing, others, left_to_others = Listing(), Counter[str](), {*skip, *roots}
    named: dict[tuple[str, str | None], list[str]] = {}
    for root in chosen:
        options = effective(roots, root)
        everything = [] if options.retired else list(walk(root, left_to_others))
        files = listing.files[root] = [found for found in everything if found.kind == "image"]
        others.update(
            posixpath.splitext(f.path)[1].lower() or "no suffix" for f in everything if f.kind == "other"
        )
        _from_folders_and_flags(listing, root, options)
        if options.labels and files:
            named.setdefault((options.labels, options.fake_value), []).append(root)
        elif not options.labels:
            for table in (found.path for found in everything if found.kind == "table"):
                _from_table_beside(listing, table, root, options.fake_value)
    for (table, fake_value), users in named.items():
        paths = [found.path for root in users for found in listing.files[root]]
        _from_table(listing, table, PathIndex(paths, [posixpath.dirname(table), *users[:10]]), fake_value)
    if others:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(4))
        listing.notes.append(f"Passed over files that are not named as images: {kinds}.")
    return listing


def _from_folders_and_flags(listing: Listing, root: str, options: RootOptions) -> None:
    folders = [found.path.rpartition("/")[0] for found in listing.files[root]]
    flags = Declared(options.label, options.split, options.generator, options.source)
    by_folder = {}
    for folder, declared in infer(root, set(folders)).items():
        by_folder[folder] = flags.over(_given_label(declared, options.label))
    listing.declared.update(
        (f.path, by_folder[folder]) for f, folder in zip(listing.files[root], folders, strict=True)
    )
    for folder in by_folder:
        if folder.lower().endswith(".parquet") and f"{folder}/0" in listing.declared:
            _overlay(listing, read_embedded(folder, options.fake_value))


def _given_label(folder: Declared, label: str | None) -> Declared:
    """The origin that an unlabelled folder names is a generator, once its files turn out to be fake."""
    if label == "fake" and folder.declared_label is None and folder.generator is None:
        return folder._replace(generator=folder.source, source=None)
    return folder


def _overlay(listing: Listing, rows: dict[str, Declared]) -> None:
    merged: dict[tuple[Declared, Declared], Declared] = {}  # most rows are alike, so they share one tuple
    for path, row in rows.items():
        key = row, listing.declared[path]
        if key not in merged:
            merged[key] = row.over(key[1])
        listing.declared[path] = merged[key]


def _from_table(listing: Listing, table: str, files: PathIndex, fake_value: str | None) -> None:
    rows, unmatched = read_labels(table, files, fake_value)
    example = f", such as line {unmatched[0].line}, {unmatched[0].cells['path']!r}" if unmatched else ""
    if not rows:
        raise FauxlensError(f"No row of {table} matches a file{example}. Check its path column.")
    _overlay(listing, rows)
    listing.unmatched_rows += len(unmatched)
    missed = f"; {len(unmatched):,} of its rows match no file{example}" if unmatched else ""
    listing.notes.append(f"{table} describes {len(rows):,} files{missed}.")


def _from_table_beside(listing: Listing, table: str, root: str, fake_value: str | None) -> None:
    """A table that was found, not named, may be unusable so long as no file depends on it for a label."""
    folder = posixpath.dirname(table)
    paths = [found.path for found in listing.files[root] if found.path.startswith(folder + "/")]
    try:
        if paths:
            _from_table(listing, table, PathIndex(paths, [folder]), fake_value)
    except FauxlensError as error:
        if not all(listing.declared[path].declared_label for path in paths):
            raise
        listing.notes.append(f"Took labels from the folders alone. {error}")
