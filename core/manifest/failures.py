"""SQLite's failures, in words that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import BusyError, FauxlensError

BUSY_SECONDS = 60
_REMEDIES = {
    "SQLITE_FULL": "the disk is full. Free some space and run the command again",
    "SQLITE_IOERR": "the disk failed or is full. Check it and run the command again",
    "SQLITE_READONLY": "it is read-only for this user. The commands `sql` and `backup` still work",
    "SQLITE_CANTOPEN": "it cannot be opened. Check its permissions and the free space",
    "SQLITE_CORRUPT": "it is damaged. Restore a backup",
    "SQLITE_NOTADB": "it is not a SQLite database. Restore a backup",
}


@contextmanager
def explained(path: Path | str) -> Iterator[None]:
    """Explain what a user can put right, whether it came from `sqlite3` or through SQLAlchemy."""
    try:
        yield
    except Exception as error:
        name = getattr(getattr(error, "orig", error), "sqlite_errorname", "")
        kind = "_".join(name.split("_")[:2])
        if kind == "SQLITE_BUSY":
            raise BusyError(f"Another program has kept {path} locked for {BUSY_SECONDS} s.") from error
        if kind in _REMEDIES:
            raise FauxlensError(f"Cannot use {path}: {_REMEDIES[kind]}.") from error
        raise
