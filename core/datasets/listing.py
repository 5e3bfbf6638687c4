"""The files under a set of roots, each with what its folders, options and table row declare."""

import posixpath
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from core.datasets.declared import Declared, UnlabelledFolder
from core.datasets.layouts import infer
from core.datasets.roots import RootOptions, Roots, effective
from core.datasets.scan import Found, walk

if TYPE_CHECKING:
    from core.datasets.own_columns import OwnColumns


@dataclass
class Listing:
    files: dict[str, list[Found]] = field(default_factory=dict)
    """By root."""
    places: dict[str, Declared] = field(default_factory=dict)
    """By folder and root's options: what each file's path declares."""
    rows: dict[str, Declared] = field(default_factory=dict)
    """What a table declares, for the paths that have a row."""
    own_columns: list["OwnColumns"] = field(default_factory=list)
    """The other columns of each table. Where two tables describe a file, the later one counts."""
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
    tables: dict[str, list[str]] = {}
    for root in chosen:
        options = effective(roots, root)
        everything = [] if options.retired else list(walk(root, left_to_others))
        files = listing.files[root] = [found for found in everything if found.kind == "image"]
        listing.unreadable |= {found.path: found.problem for found in everything if found.problem}
        others.update(
            posixpath.splitext(f.path)[1].lower() or "no suffix" for f in everything if f.kind == "other"
        )
        _from_folders_and_flags(listing, root, options)
        beside = [found.path for found in everything if found.kind == "table"]
        embedded = [f.path[:-2] for f in files if f.path.lower().endswith(".parquet/0")]
        about_tables = options.labels or options.group_by or options.time_column or options.columns
        if files and (beside or embedded or about_tables):
            tables[root] = embedded + beside
    if tables:
        from core.datasets.table_listing import add_tables  # imports pandas, which folders alone do not need

        add_tables(listing, roots, tables, rescanned)
    if others:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(4))
        listing.notes.append(f"Passed over files that are not named as images: {kinds}.")
    return listing


def _from_folders_and_flags(listing: Listing, root: str, options: RootOptions) -> None:
    folders = [found.path.rpartition("/")[0] for found in listing.files[root]]
    flags = Declared(
        options.label, options.split, options.generator, options.source, pair_scope=options.pair_scope
    )
    by_folder = {
        folder: _place(declared, flags)
        for folder, declared in infer(root, set(folders), options.means).items()
    }
    listing.places.update(
        (f.path, by_folder[folder]) for f, folder in zip(listing.files[root], folders, strict=True)
    )


def _place(folder: Declared, flags: Declared) -> Declared:
    if folder.declared_label or not folder.source:
        return flags.over(folder)
    if flags.declared_label == "fake":
        return flags.over(UnlabelledFolder(*folder).of_fakes())
    named = flags.declared_label or flags.generator or flags.source
    return flags.over(folder) if named else UnlabelledFolder(*flags.over(folder))
