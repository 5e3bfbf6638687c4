"""The files under a set of roots, each with what its folders, options and table row declare."""

import posixpath
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from core.datasets.declared import Declared, UnlabelledFolder, word
from core.datasets.layouts import infer, without_archive
from core.datasets.roots import RootOptions, Roots, effective
from core.datasets.scan import Found, walk
from core.datasets.sidecars import Samples, shards_with_sidecars
from core.wording import counted

if TYPE_CHECKING:
    from core.datasets.own_columns import OwnColumns

KINDS_NAMED = 12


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
    skipped: Counter[str] = field(default_factory=Counter)
    """The number of files that are no images, by suffix."""


class FoundTables(NamedTuple):
    """Whatever may hold labels under one root."""

    parquet: list[str]
    """Parquet files of images."""
    shards: dict[str, Samples]
    """Tar archives with sidecar files."""
    beside: list[str]
    """Tables with a usual name, such as `labels.csv`."""


def list_files(
    roots: Roots, chosen: Sequence[str], skip: Collection[str], rescanned: Collection[str] = ()
) -> Listing:
    """List the chosen roots. Reads no image, and raises before anything is stored if a table is unusable.

    In a root that is only `rescanned`, a table may match no file: the files that it named may have gone.
    """
    listing, left_to_others = Listing(), {*skip, *roots}
    tables: dict[str, FoundTables] = {}
    for root in chosen:
        options = effective(roots, root)
        everything = [] if options.retired else list(walk(root, left_to_others))
        files = listing.files[root] = [found for found in everything if found.kind == "image"]
        listing.unreadable |= {found.path: found.problem for found in everything if found.problem}
        _from_folders_and_flags(listing, root, options)
        found_tables = FoundTables(
            [f.path.removesuffix("/0") for f in files if f.path.lower().endswith(".parquet/0")],
            shards_with_sidecars(everything),
            [f.path for f in everything if f.kind == "table"],
        )
        about_tables = options.labels or options.group_by or options.time_column or options.columns
        if files and (any(found_tables) or about_tables):
            tables[root] = found_tables
        elif files and root not in rescanned:
            listing.notes += _unused_names(files, roots[root].means or {})
        read = {
            options.labels,
            *(p for shard in found_tables.shards.values() for ps in shard.values() for p in ps),
        }
        listing.skipped.update(
            _suffix(f.path) for f in everything if f.kind == "other" and f.path not in read
        )
    if tables:
        from core.datasets.table_listing import add_tables  # imports pandas, which folders alone do not need

        add_tables(listing, roots, tables, rescanned)
    if listing.skipped:
        listing.notes.append(_about_skipped(listing.skipped))
    return listing


def _unused_names(files: list[Found], names: Collection[str]) -> list[str]:
    """With no table, `--means` can only name a folder. That folder may still be to come."""
    folders = {found.path.rpartition("/")[0] for found in files} if names else ()
    seen = {
        word(form) for path in folders for part in path.split("/") for form in (part, without_archive(part))
    }
    return [
        f"No folder is named {name!r}, so its meaning was not used."
        for name in names
        if word(name) not in seen
    ]


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower() or "without a suffix"


def _about_skipped(skipped: Counter[str]) -> str:
    kinds = [f"{count:,} {suffix}" for suffix, count in skipped.most_common(KINDS_NAMED)]
    if rest := sum(count for _, count in skipped.most_common()[KINDS_NAMED:]):
        kinds.append(f"{rest:,} of other kinds")
    files = counted(skipped.total(), "file that is not an image", "files that are not images")
    return f"Skipped {files} in a supported format: {', '.join(kinds)}."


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
