"""Which split each file goes to. Arrays in, arrays out; `assign` reads and writes the manifest."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.errors import FauxlensError
from core.manifest.tables.images import OPEN_SPLITS, protection

Ints = NDArray[np.int64]
Outcome = tuple[str | None, str | None]
"""A split, or the reason for having none."""
BLANK = "blank image"
LARGE_GROUP = 5
"""From this size groups are balanced by label alone. One origin has too few of them to fill three splits."""


@dataclass(frozen=True)
class SplitSettings:
    """The `[split]` section of `fauxlens.toml`."""

    hold_out: list[str] = field(default_factory=list)
    val: float = 0.15
    test: float = 0.15
    max_val: int = 10_000
    """More validation images than this improve no calibration, and are better spent on training."""
    seed: int = 0
    test_from: date | None = None
    """Images that arrived on this day (UTC) or later are the test set, and earlier ones are not."""
    val_from: date | None = None
    """From this day until `test_from`, they are the validation set."""

    def __post_init__(self) -> None:
        if not (self.val > 0 and self.test >= 0 and self.val + self.test < 1 and self.max_val > 0):
            raise FauxlensError("In [split] of fauxlens.toml, val must be above 0 and val + test below 1.")
        if self.val_from and not (self.test_from and self.val_from < self.test_from):
            raise FauxlensError("In [split] of fauxlens.toml, val_from needs a test_from that is later.")


class FileKind(NamedTuple):
    """All that the plan needs to know of a file. Many files share one."""

    label: str | None
    generator: str | None = None
    source: str | None = None
    category: str | None = None
    allowed: tuple[str, ...] = OPEN_SPLITS
    """Where its set, a hold-out or the way it was picked lets it go; the least protected first."""
    declared: bool = False
    """Whether its set or a hold-out, rather than chance, gave it a place."""
    was: str | None = None
    """The file's split until now."""
    remembered: str | None = None
    """The most protected split that its picture has been on."""
    blank: bool = False


def plan(
    kinds: Sequence[FileKind], kind: Ints, group: Ints, draw: Ints, settings: SplitSettings
) -> tuple[list[Outcome], Ints]:
    """The distinct outcomes, and each file's index into them.

    `kind` indexes `kinds`, and `draw` is a number drawn from each file's picture.
    """
    names = sorted(
        {*OPEN_SPLITS, *(s for k in kinds for s in (*k.allowed, k.remembered) if s)}, key=protection
    )
    claims = np.array(
        [max((names.index(split) for split in _claims(k)), default=-1) for k in kinds], np.int64
    )
    _, group = np.unique(group, return_inverse=True)
    split = np.full(group.max(initial=-1) + 1, -1)
    np.maximum.at(split, group, claims[kind])
    _assign(kinds, kind, group, draw, split, names, settings)

    pairs, index = np.unique(kind * (len(names) + 1) + split[group] + 1, return_inverse=True)
    chosen = [None, *names]
    return [_outcome(kinds[pair // len(chosen)], chosen[pair % len(chosen)]) for pair in pairs], index


def _claims(kind: FileKind) -> list[str]:
    """The splits that a file needs its group to be at least as protected as."""
    fixed = kind.declared and len(kind.allowed) == 1
    return (
        []
        if kind.blank
        else [split for split in (kind.remembered, kind.allowed[0] if fixed else None) if split]
    )


def _outcome(kind: FileKind, split: str | None) -> Outcome:
    if kind.blank:
        return None, BLANK
    if split is None or not (kind.label or kind.was or kind.declared):
        return None, None
    # A group follows what is held out, except other generators' images, which would blur its figures.
    follows = split not in OPEN_SPLITS and kind.generator is None and kind.allowed[0] in OPEN_SPLITS
    fits = split in kind.allowed and (len(kind.allowed) == 1 or kind.remembered in (None, split))
    if split == kind.was or fits or follows or (split == kind.remembered and not kind.declared):
        return split, None
    return None, f"grouped with an image in {split}"


def _assign(
    kinds: Sequence[FileKind],
    kind: Ints,
    group: Ints,
    draw: Ints,
    split: Ints,
    names: list[str],
    settings: SplitSettings,
) -> None:
    """Fill in `split` for groups that have none, keeping each stratum near the wanted shares as it grows."""
    usable = np.flatnonzero(np.array([bool(k.label) and not k.blank for k in kinds], bool)[kind])
    freedom = np.array([len(k.allowed) for k in kinds], np.int64)
    mixed = (
        draw[usable].astype(np.uint64) ^ np.uint64(random.Random(settings.seed).getrandbits(64))
    ) * np.uint64(
        0x9E3779B97F4A7C15  # Fibonacci hashing: it spreads a change of seed over the leading bits
    )
    real = np.array([k.label == "real" for k in kinds], bool)
    order = usable[np.lexsort((mixed, real[kind[usable]], freedom[kind[usable]]))]
    _, first, sizes = np.unique(group[order], return_index=True, return_counts=True)
    shuffled = np.argsort(first)
    leaders, sizes = order[first[shuffled]], sizes[shuffled]  # the most constrained member, fakes first

    origins = [(k.label, k.generator, k.source, k.category, k.allowed) for k in kinds]
    mostly_real = 2 * np.bincount(group[usable], real[kind[usable]])[group[leaders]] > sizes
    strata = [
        (("real" if is_real else "fake"), kinds[k].allowed) if size >= LARGE_GROUP else origins[k]
        for k, size, is_real in zip(kind[leaders].tolist(), sizes.tolist(), mostly_real.tolist(), strict=True)
    ]
    val = min(settings.val, settings.max_val / max(1, int((freedom[kind[usable]] > 1).sum())))
    shares = {"train": 1 - val - settings.test, "val": val, "test": settings.test}
    counts: dict[object, Counter[str]] = defaultdict(Counter)
    current = split[group[leaders]].tolist()
    for stratum, place, size in zip(strata, current, sizes.tolist(), strict=True):
        if place >= 0:
            counts[stratum][names[place]] += size
    # A stratum's own offsets make rounding fair, so that many tiny strata do not all land in train.
    offsets = {
        s: {name: random.Random(f"{settings.seed}{s}{name}").random() for name in shares} for s in set(strata)
    }
    mostly_large = 2 * sizes[sizes >= LARGE_GROUP].sum() > sizes.sum()
    for stratum, place, size, leader in zip(strata, current, sizes.tolist(), leaders.tolist(), strict=True):
        if place < 0:
            allowed, so_far = stratum[-1], counts[stratum]
            name = _neediest(allowed, shares, so_far, offsets[stratum], size)
            if mostly_large and LARGE_GROUP <= size <= so_far[allowed[0]] * 2 / 3:
                # With only a few sellers, a split that is too large is better than an empty one.
                name = next((s for s in reversed(allowed[1:]) if shares[s] and not so_far[s]), name)
            counts[stratum][name] += size
            split[group[leader]] = names.index(name)


def _neediest(
    allowed: tuple[str, ...],
    shares: dict[str, float],
    counts: Counter[str],
    offsets: dict[str, float],
    size: int,
) -> str:
    total = counts.total() + size
    scale = 1 if allowed[0] == "train" else sum(shares[name] for name in allowed)
    for name in reversed(allowed[1:]):
        if counts[name] + (size + 1) / 2 <= shares[name] / scale * total + offsets[name]:
            return name
    return allowed[0]
