"""From a path as a table spells it to the file that it means."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from os.path import commonprefix

from core.datasets.scan import IMAGE_SUFFIXES
from core.errors import FauxlensError


class PathIndex:
    """Finds files by absolute or relative path, name or name without suffix, as any system writes them."""

    def __init__(self, paths: Iterable[str], bases: Sequence[str] = ()) -> None:
        """`bases` are the folders that relative paths are most likely to start from."""
        self._paths = set(paths)
        self._bases = bases

    def find(self, written: str) -> str | None:
        """The one file meant, or None; an error if it could be several."""
        written = posixpath.normpath(written.replace("\\", "/"))
        for base in ("", *self._bases):
            if (path := posixpath.normpath(posixpath.join(base, written))) in self._paths:
                return path
        asked = _backwards(written)
        foreign = written.startswith(("/", "..")) or ":" in asked[-1]
        shared: dict[int, list[str]] = defaultdict(list)
        for path in self._by_stem.get(asked[0], ()):
            if _suffix(written) in ("", _suffix(path)):
                count = len(commonprefix([asked, _backwards(path)]))
                # A path from another machine starts differently, but must agree from the set's folder down.
                if count == len(asked) or count >= self._depth(path) or (foreign and count > 1):
                    shared[count].append(path)
        best = sorted(shared[max(shared)]) if shared else []
        if len(best) > 1:
            raise FauxlensError(f"{written!r} could be {best[0]} or {best[1]}; give more of its path")
        return best[0] if best else None

    def _depth(self, path: str) -> int:
        depths = (path[len(base) :].count("/") for base in self._bases if path.startswith(base + "/"))
        return min(depths, default=path.count("/"))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._paths:
            index[_backwards(path.rpartition("/")[2])[0]].append(path)
        return index


def _suffix(path: str) -> str:
    suffix = path.rpartition(".")[2].lower()
    return suffix if suffix in IMAGE_SUFFIXES else ""


def _backwards(path: str) -> list[str]:
    """A path's parts from the file's stem upwards, with letter case and accents' encoding ironed out."""
    plain = unicodedata.normalize("NFC", path).casefold().removesuffix("." + _suffix(path))
    return [part.removesuffix(".zip") for part in reversed(plain.split("/"))]
