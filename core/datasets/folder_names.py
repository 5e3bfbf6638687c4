"""The names of a folder's subfolders, for a person to say what they mean."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

# These bound the time that a page waits for a large tree.
MOST_FOLDERS, MOST_ENTRIES = 100, 200


def subfolder_names(folder: Path) -> list[str]:
    """The distinct names of the first subfolders, found level by level."""
    folders = [folder]
    for parent in islice(folders, MOST_FOLDERS):  # the list grows as it is read
        with suppress(OSError), os.scandir(parent) as entries:
            inside = (entry for entry in islice(entries, MOST_ENTRIES) if not entry.name.startswith("."))
            folders += [Path(entry) for entry in inside if entry.is_dir(follow_symlinks=False)]
    return sorted({found.name for found in folders[1:]})
