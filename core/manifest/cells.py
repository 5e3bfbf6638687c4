"""Numbers and times as the manifest stores them. Ingest and the filters read text with the same rules."""

import math
import re
from datetime import UTC, date, datetime, time

Value = int | float | str
"""A value of an own column. A time is text in the form that `utc` gives."""

STORED_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_NUMBER = re.compile(r"-?(?:(0|[1-9]\d*)|(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ])")


def plain_number(number: int | float) -> int | float | None:
    """A whole number as an integer. None where SQLite cannot hold the number exactly."""
    if isinstance(number, int):
        return number if -(2**63) <= number < 2**63 else None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def to_number(text: str) -> int | float | None:
    """None for text that is no number, and for codes such as `007` and `+4930123`, which would lose signs."""
    match = _NUMBER.fullmatch(text) if len(text) < 100 else None
    return plain_number(int(text) if match[1] else float(text)) if match else None


def utc(moment: date) -> str:
    """ISO 8601 in UTC, to the second. A time without a zone is in UTC, and a day starts at midnight."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="seconds") + "Z"


def to_time(text: str) -> str | None:
    """None unless the text is an ISO 8601 date, with or without a time."""
    try:
        return utc(datetime.fromisoformat(text.removesuffix(" UTC"))) if _ISO_DATE.match(text) else None
    except (ValueError, OverflowError):
        return None
