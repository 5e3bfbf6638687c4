"""Labels, origins, categories and splits from folder names."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from core.datasets.declared import LABEL_WORDS, SPLIT_WORDS, Declared, word

Parts = tuple[str, ...]
# These words are also ordinary names for folders of photos or projects.
_WEAK = {"ai", "nature", "authentic", "generated", "synthetic"}
_NO_MEANING = re.compile(r"images?|imgs?|data|dataset|default|shard_?\d+|.*\.parquet")
_PARQUET_SPLIT = re.compile(r"([a-z]+)(?:[_.].*)?\.parquet")
_LEVELS_ABOVE = 3  # enough for a root such as train/fake/sdxl


class _Reading(NamedTuple):
    label: str | None
    split: str | None
    above: Parts
    below: Parts


def set_folder(root: str) -> str:
    """Where a root's layout starts: above the root if that is itself part of one, such as `set/train`."""
    top = start = Path(root)
    for folder in (start, *start.parents)[: _LEVELS_ABOVE + (not start.is_dir())]:
        name, beside = _name(folder.name), set()
        if name in LABEL_WORDS or name in SPLIT_WORDS:
            with suppress(OSError):
                beside = {_name(other) for other in os.listdir(folder.parent)} - {name}
        plain_label = folder == start and name in LABEL_WORDS.keys() - _WEAK
        if plain_label or _opposed(name, beside) or (name in SPLIT_WORDS and beside & SPLIT_WORDS.keys()):
            top = folder.parent
    return (top.parent if top.suffix.lower() == ".parquet" else top).as_posix()


def infer(root: str, folders: Collection[str]) -> dict[str, Declared]:
    """What each folder under a root declares for the files in it."""
    top = set_folder(root)
    paths = {folder: tuple(filter(None, folder[len(top) :].split("/"))) for folder in folders}
    children: dict[Parts, set[str]] = defaultdict(set)
    for parts in paths.values():
        for depth, part in enumerate(parts):
            children[parts[:depth]].add(_name(part))
    readings = {folder: _read(parts, children) for folder, parts in paths.items()}

    # Folders that wrap the whole set say nothing, and a name that recurs across classes is a subject.
    wrapping = len(os.path.commonprefix([r.above for r in readings.values() if r.label]))
    owners: dict[str, set[object]] = defaultdict(set)
    for reading in readings.values():
        if reading.label and reading.below:
            owners[reading.below[0]].add((reading.label, reading.above))
    declared = {}
    for folder, (label, split, above, below) in readings.items():
        names = above[wrapping:] + below if label else below
        if label and not above[wrapping:] and (not below or len(owners[below[0]]) > 1):
            names = (above[-1] if above else "", *below)
        origin, category = (name or None for name in (*names, "", "")[:2])
        generator, source = (origin, None) if label == "fake" else (None, origin)
        declared[folder] = Declared(label, split, generator, source, category)
    return declared


def _name(part: str) -> str:
    return word(part).removesuffix(".zip")


def _opposed(name: str, beside: Collection[str]) -> bool:
    return name in LABEL_WORDS and any(
        LABEL_WORDS.get(other) not in (None, LABEL_WORDS[name]) for other in beside
    )


def _read(parts: Parts, children: Mapping[Parts, set[str]]) -> _Reading:
    names = [_name(part) for part in parts]
    candidates = []
    for depth, name in enumerate(names):
        beside = children[parts[:depth]]
        opposed = _opposed(name, beside)
        if name in LABEL_WORDS and (opposed or name not in _WEAK or beside == {name}):
            candidates.append((opposed, name not in _WEAK, depth))
    at = max(candidates)[2] if candidates else -1

    split, split_at = None, -1
    for depth, name in enumerate(names):
        shard = _PARQUET_SPLIT.fullmatch(name)
        if found := SPLIT_WORDS.get(shard[1] if shard else name):
            split, split_at = found, depth

    def meaningful(start: int, stop: int) -> Parts:
        kept = (parts[d] for d in range(start, stop) if d != split_at and not _NO_MEANING.fullmatch(names[d]))
        plain = (re.sub(r"(?i)\.zip$", "", part) for part in kept)
        return tuple(dict.fromkeys(part for part in plain if at < 0 or word(part) != names[at]))

    label = LABEL_WORDS[names[at]] if candidates else None
    return _Reading(label, split, meaningful(0, at), meaningful(at + 1, len(parts)))
