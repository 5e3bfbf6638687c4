"""Runs one user's query, as a script in a process of its own, and prints its rows as lines of JSON.

Only a process can be held to a limit: SQLite's heap limit covers a whole process, and a single function
call cannot be interrupted. The standard library alone is imported, so that it starts in milliseconds.
"""

import json
import math
import os
import sqlite3
import sys
from itertools import islice
from threading import Timer

MEMORY_BYTES = 256 << 20
VALUE_BYTES = 10 << 20
OUT_OF_TIME = 3
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}
_REFUSED = "only queries that read are allowed"


def _authorise(action: int, name: str | None, *_: object) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and str(name).lower() in _DESCRIBING)
        # SQLite asks this while it sets up json_each and its like. The file is read-only all the same.
        or (action == sqlite3.SQLITE_UPDATE and name == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def answer(uri: str, sql: str, rows: int, size: int) -> None:
    """Print the column names, then at most `rows` rows. The URI opens the manifest read-only."""
    connection = sqlite3.connect(uri, uri=True, isolation_level=None)
    connection.executescript(f"PRAGMA hard_heap_limit = {MEMORY_BYTES}; PRAGMA query_only = ON")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
    connection.set_authorizer(_authorise)
    cursor = connection.execute(sql)
    if cursor.description is None:
        sys.exit("it has no statement that returns rows")
    print(json.dumps([column[0] for column in cursor.description]))
    for row in islice(cursor, rows):
        line = json.dumps(list(map(_plain, row)))
        if (size := size - len(line)) < 0:
            sys.exit("its result is too large; select fewer rows or columns")
        print(line)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    timer = Timer(request.pop("seconds"), os._exit, [OUT_OF_TIME])
    timer.daemon = True
    timer.start()
    try:
        answer(**request)
    except MemoryError:
        sys.exit(f"it needs more than {MEMORY_BYTES >> 20} MB of memory")
    except (sqlite3.Error, ValueError) as error:
        sys.exit(_REFUSED if getattr(error, "sqlite_errorname", "") == "SQLITE_AUTH" else str(error))
