"""A filter's values as text in a URL, and back."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any, get_args, get_origin

from core.errors import UsageError
from core.manifest.attributes import NONE
from core.manifest.cells import to_time, utc

_MISSING = ("None", "nan", "NaT", "<NA>")  # how Python and pandas print a missing value
_FLAGS = {"true": "1", "false": "0"}


def split_bound(name: str) -> tuple[str, str]:
    """`min_`, `max_` or nothing, and the rest of a parameter's name."""
    return (name[:4], name[4:]) if name.startswith(("min_", "max_")) else ("", name)


def each(value: Any) -> tuple[Any, ...]:
    """The values of a condition that has none, one or several."""
    return () if value is None else tuple(value) if isinstance(value, tuple | list) else (value,)


def encoded(value: object) -> str:
    """Several values, or one that could be mistaken for several, are written as a JSON list."""
    texts = [str(one) for one in each(value)]
    plain = len(texts) == 1 and not texts[0].startswith('["')
    return texts[0] if plain else json.dumps(texts, ensure_ascii=False, separators=(",", ":"))


def decoded(name: str, given: object) -> tuple[str, ...]:
    """A parameter's values as text. A list of one string is how a parsed URL gives that string."""
    if isinstance(given, list) and len(given) == 1 and isinstance(given[0], str):
        given = given[0]
    if isinstance(given, str) and given.startswith('["'):
        with suppress(ValueError):
            given = json.loads(given)
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise UsageError(f"The filter {name} has an empty list of values. Give a value, or leave it out.")
    return () if given is None else tuple(dict.fromkeys(filter(None, map(_text, values))))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if str(value) in _MISSING:
        return NONE
    return utc(value) if isinstance(value, date) else str(value).lower()


def only(name: str, texts: tuple[str, ...]) -> str:
    if len(texts) > 1:
        raise UsageError(f"The filter {name} takes one value, not {', '.join(texts)}.")
    return texts[0]


def typed(name: str, texts: tuple[str, ...], hint: Any) -> object:
    """The value for a field with this type hint, which has a tuple in it if the field takes several."""
    kind, *others = get_args(hint)
    if not (several := any(get_origin(other) is tuple for other in others)):
        only(name, texts)
    if name.endswith("_added") and not re.fullmatch(r"\d{4}(-\d\d){0,2}", texts[0]):
        if time := to_time(texts[0]):
            return time
        raise UsageError(f"The filter {name} must be a date such as 2026-03-31, not {texts[0]!r}.")
    read = _whole if kind is int else kind
    try:
        values = tuple(text if text == NONE and several else read(text) for text in texts)
    except (ValueError, OverflowError):
        raise UsageError(f"The filter {name} must be a number, not {', '.join(texts)!r}.") from None
    return values if len(values) > 1 else values[0]


def _whole(text: str) -> int:
    number = int(_FLAGS.get(text, text))
    number.to_bytes(8, signed=True)  # as much as SQLite holds
    return number
