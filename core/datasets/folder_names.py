"""The names of a folder's subfolders, for a person to say what they mean."""

import os
from contextlib import suppress
from itertools import islice

from core.storage import s3
from core.storage.locations import is_url

# These bound the time that a page waits for a large tree.
MOST_FOLDERS, MOST_ENTRIES, MOST_REQUESTS = 100, 200, 10


def subfolder_names(folder: str) -> list[str]:
    """The distinct names of the first subfolders, found level by level."""
    folders = [folder]
    for parent in islice(folders, MOST_REQUESTS if is_url(folder) else MOST_FOLDERS):  # the list grows
        folders += [f"{parent}/{name}" for name in _subfolders(parent) if not name.startswith(".")]
    return sorted({found.rpartition("/")[2] for found in folders[1:]} - {""})


def _subfolders(folder: str) -> list[str]:
    if is_url(folder):
        return s3.prefixes(folder)[:MOST_ENTRIES]
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.name for entry in islice(entries, MOST_ENTRIES) if entry.is_dir(follow_symlinks=False)]
    return []
