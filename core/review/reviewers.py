"""Reviewers' names. Names that differ only in case or spacing belong to one person."""

import unicodedata
from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from core.manifest.tables.decisions import Decision

REVIEWER = Decision.reviewer.collate("NOCASE")
"""For comparing names in SQL, since a manifest may already hold two spellings of one."""


def name_key(name: str) -> str:
    """What all the spellings of a name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def first_spellings(connection: Connection, names: Iterable[str]) -> dict[str, str]:
    """For each name, the spelling to record: that of the reviewer's first decision, if there is one."""
    used = select(Decision.reviewer).group_by(Decision.reviewer).order_by(func.min(Decision.id))
    first: dict[str, str] = {}
    names = sorted(set(names))
    for name in (*connection.scalars(used), *names):
        first.setdefault(name_key(name), name)
    return {name: first[name_key(name)] for name in names}
