"""CSV that is safe to open in a spreadsheet: users' text never becomes a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

# Text that already starts with apostrophes is guarded too, so that `unguard` gives it back exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r\n]")


def guard(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguard(text: str) -> str:
    """The inverse of `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(stream: TextIO, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a header and rows. Open a file for it with `newline=""`."""
    writer = csv.writer(stream)
    writer.writerow(map(guard, columns))
    writer.writerows(map(guard, row) for row in rows)
