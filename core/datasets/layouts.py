"""Labels, origins, categories and splits from folder names."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from core.datasets.declared import IGNORE, LABEL_WORDS, SPLIT_WORDS, Declared, label_word, tokens, word
from core.storage.files import names_in
from core.storage.locations import is_url, parents

Parts = tuple[str, ...]
Means = Mapping[str, str] | None
# These words are also ordinary names for folders of photos or projects.
_WEAK = {"ai", "nature", "authentic", "generated", "synthetic"}
_NO_MEANING = re.compile(r"images?|imgs?|pictures?|data|dataset|default|shard_?\d+")
_SHARD = re.compile(r"(?:.*_)?\d{4,}(?:_of_\d+)?\.tar|.*\.parquet")
_YEAR, _DAY = r"(19|20)\d\d", r"[0-3]?\d"
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH = "(0?[1-9]|1[0-2]|" + "|".join(f"{name}|{name[:3]}" for name in _MONTH_NAMES.split()) + ")"
_DATE = re.compile(
    rf"(\w+=)?({_YEAR}([_.]?({_MONTH}([_.]?{_DAY}([t_][\d_:.]+z?)?)?|w\d\d?|q[1-4]))?"
    rf"|({_DAY}[_.])?({_DAY}|{_MONTH})[_.]{_YEAR})"
)
_PART_OF_DATE = re.compile(rf"(\w+=)?(\d\d?|{_MONTH})")
_LEVELS_ABOVE = 3  # enough for a root such as train/fake/sdxl


class _Name(NamedTuple):
    """What a folder's name may mean, before the folders beside it are known."""

    word: str
    label: str | None
    split: str | None
    given: str | None
    """What the user said that it means."""

    @property
    def certain(self) -> bool:
        return bool(self.label) and (
            bool(self.given) or (self.word in LABEL_WORDS and self.word not in _WEAK)
        )


class _Level(NamedTuple):
    """What the folders that lie beside each other may mean."""

    folders: int
    labels: set[str]
    splits: set[str]

    @classmethod
    def of(cls, names: Collection[_Name]) -> "_Level":
        return cls(len(names), {n.label for n in names if n.label}, {n.split for n in names if n.split})


class _Reading(NamedTuple):
    label: str | None
    split: str | None
    above: Parts
    below: Parts


def set_folder(root: str, means: Means = None, *, ask_server: bool = False) -> str:
    """Where a root's layout starts: above the root if that is itself part of one, such as `set/train`.

    Unless the server is asked, a prefix that is named like a label or a split is taken to be one.
    """
    is_file = bool(posixpath.splitext(root)[1]) if is_url(root) else not os.path.isdir(root)
    top, upwards = root, [root, *parents(root)]
    for folder, parent in list(pairwise(upwards))[: _LEVELS_ABOVE + is_file]:
        name = _name(posixpath.basename(folder), means)
        opposed = bool(name.label or name.split)
        if opposed and (ask_server or not is_url(root)):
            beside = _Level.of({_name(other, means) for other in names_in(parent)})
            opposed = bool((name.label and len(beside.labels) > 1) or (name.split and len(beside.splits) > 1))
        if opposed or (folder == root and name.certain) or name.given not in (None, IGNORE):
            top = parent
    return next(iter(parents(top)), top) if _SHARD.fullmatch(word(posixpath.basename(top))) else top


def infer(root: str, folders: Collection[str], means: Means = None) -> dict[str, Declared]:
    """What each folder under a root declares for the files in it. `means` gives some names a meaning."""
    top = set_folder(root, means, ask_server=bool(folders))
    paths = {folder: tuple(filter(None, folder[len(top) :].split("/"))) for folder in folders}
    known = {part: _name(part, means) for part in {part for parts in paths.values() for part in parts}}
    children: dict[Parts, set[_Name]] = defaultdict(set)
    for parts in paths.values():
        for depth, part in enumerate(parts):
            children[parts[:depth]].add(known[part])
    levels = {parent: _Level.of(beside) for parent, beside in children.items()}
    readings = {folder: _read(parts, [known[p] for p in parts], levels) for folder, parts in paths.items()}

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


def without_archive(part: str) -> str:
    """An archive's name as that of the folder that it stands for."""
    return re.sub(r"(?i)\.(zip|tar)$", "", part)


def _name(part: str, means: Means) -> _Name:
    plain = without_archive(part)
    given = next((m for name, m in (means or {}).items() if word(name) in (word(plain), word(part))), None)
    if given:
        return _Name(word(plain), label_word(given), SPLIT_WORDS.get(given), given)
    label = label_word(plain)
    words = tokens(plain) if label or _SHARD.fullmatch(word(part)) else [word(plain)]
    return _Name(word(plain), label, next(filter(None, map(SPLIT_WORDS.get, words)), None), None)


def _read(parts: Parts, names: list[_Name], levels: Mapping[Parts, _Level]) -> _Reading:
    candidates, split, split_at = [], None, -1
    for depth, name in enumerate(names):
        beside = levels[parts[:depth]]
        opposed = len(beside.labels) > 1
        if name.label and (opposed or name.certain or (name.word in _WEAK and beside.folders == 1)):
            candidates.append((bool(name.given), opposed, name.certain, depth))
        # A set that has only `training_real` and `training_fake` still needs a test split.
        if name.split and (not name.label or len(beside.splits) > 1):
            split, split_at = name.split, depth
    at = max(candidates)[-1] if candidates else -1
    silent = {split_at, *_meaningless(parts, names)}

    def meaningful(start: int, stop: int) -> Parts:
        kept = (without_archive(parts[depth]) for depth in range(start, stop) if depth not in silent)
        label = at >= 0 and tokens(without_archive(parts[at]))
        return tuple(dict.fromkeys(part for part in kept if tokens(part) != label))

    below = meaningful(at + 1, len(parts))
    if at >= 0 and names[at].given and not label_word(parts[at]) and not parts[at].isdigit():
        below = (without_archive(parts[at]), *below)  # `midjourney=fake` names a generator too
    return _Reading(names[at].label if candidates else None, split, meaningful(0, at), below)


def _meaningless(parts: Parts, names: list[_Name]) -> Iterable[int]:
    """The depths of the folders that name no origin, such as `images`, a shard or `2026/01/31`."""
    dated = False
    for depth, (part, name) in enumerate(zip(parts, names, strict=True)):
        dated = bool(_DATE.fullmatch(name.word) or (dated and _PART_OF_DATE.fullmatch(name.word)))
        if dated or name.given == IGNORE or _NO_MEANING.fullmatch(name.word) or _SHARD.fullmatch(word(part)):
            yield depth
