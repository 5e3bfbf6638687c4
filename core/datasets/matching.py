"""From a path as a table spells it to the file that it means."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from os.path import commonprefix
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from core.datasets.declared import SPLIT_WORDS, label_word, word
from core.datasets.scan import IMAGE_SUFFIXES
from core.errors import FauxlensError
from core.storage.files import names_in
from core.storage.locations import S3, is_url

# Label Studio puts eight digits before the name of an upload, and drops its spaces and punctuation.
_UPLOAD = re.compile(r"(?:^|/)upload/\d+/[0-9a-f]{8}-([^/]+)$")
_LOCAL_FILE = "/data/local-files/?d="


class _Match(NamedTuple):
    path: str
    start: str
    """The folder below which the file's path agrees with the written one."""
    elsewhere: tuple[str, ...] = ()
    """The written folders that stand in for `start`, innermost first. Empty if the whole path agrees."""


class PathIndex:
    """Finds files by absolute or relative path, URL, name or name without suffix.

    A path from another machine may start differently, but must agree from the set's folder down.
    """

    def __init__(self, paths: Iterable[str], bases: Sequence[str] = ()) -> None:
        """`bases` are the folders that relative paths are most likely to start from."""
        self._paths = set(paths)
        self._bases = bases
        self._stands_for = cache(self._may_stand_for)
        self._names_in = cache(names_in)

    def find(self, written: str) -> str | None:
        """The one file meant, or None; an error if it could be several."""
        return _only(written, self._matches(written))

    def candidates(self, written: str) -> set[str]:
        """Every file that could be meant."""
        return {match.path for match in self._matches(written)}

    def find_all(self, table: str, rows: Iterable[tuple[Hashable, str]]) -> list[str | None]:
        """The file that each line and path of a table means.

        Once a row has named a folder as it is here, another name in that place is another folder.
        """
        found: list[str | None] = []
        unsure, starts = [], set()
        for line, written in rows:
            matches = self._matches(written)
            if len(matches) == 1:
                starts.add(matches[0].start)
            if len(matches) > 1 or (matches and matches[0].elsewhere):
                unsure.append((len(found), line, written, matches))
            found.append(matches[0].path if matches else None)
        named = cache(lambda folder: any(folder.startswith(start + "/") for start in starts))
        claims: dict[str, _Match] = {}
        for place, line, written, matches in unsure:
            matches = [match for match in matches if not (match.elsewhere and named(match.start))]
            try:
                found[place] = path = _only(written, matches)
                if path and claims.setdefault(path, matches[0]).elsewhere[:1] != matches[0].elsewhere[:1]:
                    raise FauxlensError(f"{written!r} and a row for another folder could both be {path}")
            except FauxlensError as error:
                raise FauxlensError(f"{table}, line {line}: {error}.") from None
        return found

    def _matches(self, written: str) -> list[_Match]:
        if "//" in written:  # a URL, or a key with an empty part
            for base in ("", *self._bases):
                if (path := posixpath.join(base, written)) in self._paths:
                    return [_Match(path, base or self._base_of(path))]
        for spelling in _spellings(written):
            for base in ("", *self._bases):
                if (path := _joined(base, spelling)) in self._paths:
                    return [_Match(path, base or self._base_of(path))]
            if matches := self._by_ending(spelling):
                return matches
        if upload := _UPLOAD.search(unquote(written)):
            return [_Match(path, posixpath.dirname(path)) for path in self._uploads.get(upload[1], ())]
        return []

    def _by_ending(self, written: str) -> list[_Match]:
        """The files whose paths end most like this one."""
        asked = _backwards(written)
        shared: dict[int, list[_Match]] = defaultdict(list)
        for path in self._by_stem.get(asked[0], ()):
            if _suffix(written) in ("", _suffix(path)):
                count = len(commonprefix([asked, _backwards(path)]))
                elsewhere = tuple(part for part in written.split("/")[-count - 1 :: -1] if part != "..")
                start = path.rsplit("/", count)[0]
                if not elsewhere or self._stands_for(elsewhere, start):
                    shared[count].append(_Match(path, start, elsewhere))
        return shared[max(shared)] if shared else []

    def _may_stand_for(self, elsewhere: tuple[str, ...], folder: str) -> bool:
        """Whether these written folders can be another name for a folder here."""
        if not any(f"{top}/".startswith(f"{folder}/") for top in self._tops):
            return False
        if elsewhere[0] and self._lies_beside(elsewhere[0], folder):
            return False
        for meaning in (label_word, SPLIT_WORDS.get):
            nearest = (elsewhere[:2], folder.split("/")[-2:])
            theirs, ours = ({meaning(word(part)) for part in parts} - {None} for parts in nearest)
            if theirs and ours and not theirs & ours:
                return False
        return True

    def _lies_beside(self, name: str, folder: str) -> bool:
        """Whether the name is that of another folder, next to this one."""
        parent, own = posixpath.split(folder)
        if is_url(folder):
            return name != own and is_url(parent) and name in self._names_in(parent)
        beside = posixpath.join(parent, name)
        return os.path.isdir(beside) and os.path.realpath(beside) != os.path.realpath(folder)

    def _base_of(self, path: str) -> str:
        return next((base for base in self._bases if path.startswith(base + "/")), posixpath.dirname(path))

    @cached_property
    def _tops(self) -> list[str]:
        """For each base, the innermost folder that holds all its files."""
        folders = {path.rpartition("/")[0] + "/" for path in self._paths}
        starts = ("/", S3, *(base + "/" for base in self._bases))
        inside = ([folder for folder in folders if folder.startswith(start)] for start in starts)
        return [commonprefix(some).rpartition("/")[0] for some in inside if some]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            index[_backwards(path.rpartition("/")[2])[0]].append(path)
        return index

    @cached_property
    def _uploads(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            index[re.sub(r"[^-\w.]", "", path.rpartition("/")[2].replace(" ", "_"))].append(path)
        return index


def _only(written: str, matches: list[_Match]) -> str | None:
    if len(matches) > 1:
        first, second, *_ = sorted(match.path for match in matches)
        raise FauxlensError(f"{written!r} could be {first} or {second}; give more of its path")
    return matches[0].path if matches else None


def _joined(base: str, path: str) -> str:
    scheme = S3 if is_url(base) else ""
    return scheme + posixpath.normpath(posixpath.join(base.removeprefix(scheme), path))


def _spellings(written: str) -> Iterator[str]:
    """The path as it is written, and then as a URL would mean it."""
    written = written.replace("\\", "/").strip('"')
    if _LOCAL_FILE in written:
        written = written.partition(_LOCAL_FILE)[2]
    elif is_url(written):  # `#` and `?` are part of a key
        written = "/" + written.removeprefix(S3).partition("/")[2]
    elif re.match(r"\w\w+://[^\[\]]*$", written):
        written = urlsplit(written).path
    yield posixpath.normpath(written)
    if "%" in written:
        yield posixpath.normpath(unquote(written).replace("\\", "/"))


def _suffix(path: str) -> str:
    suffix = path.rpartition(".")[2].lower()
    return suffix if suffix in IMAGE_SUFFIXES else ""


def _backwards(path: str) -> list[str]:
    """A path's parts from the file's stem upwards, with letter case and accents' encoding ironed out."""
    plain = unicodedata.normalize("NFC", path).casefold().removesuffix("." + _suffix(path))
    return [part.removesuffix(".zip").removesuffix(".tar") for part in reversed(plain.split("/"))]
