"""Error rates within parts of a split: by generator, source, size, JPEG quality, format and category."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from core.manifest.filters import NONE
from core.models.evaluation_set import EvaluationSet
from core.stats.estimate import Array, Estimate
from core.stats.rates import rate

Conditions = dict[str, str | int]
MOST_SLICES = 200  # of one facet, the largest; a set can have thousands of generators or categories
_EDGES = {"side": (0, 64, 128, 256, 512, 1024, 2048, None), "quality": (0, 50, 70, 80, 90, 96, 101)}


@dataclass(frozen=True)
class Slice:
    facet: str
    name: str
    conditions: Conditions
    """As `ImageFilter` takes them."""
    recall: Estimate
    false_positive_rate: Estimate
    seen: bool | None = None
    """For a generator or source: whether the model's own record has it. None where that is not known."""


def slices(scored: EvaluationSet, seen: dict[str, Collection[str]]) -> list[Slice]:
    """`seen` holds the generators and the sources on the model's record."""
    found = []
    for facet, images in (("generator", scored.where(scored.fake)), ("source", scored.where(~scored.fake))):
        for name, conditions, which in _named(images, facet):
            # An image that names no origin may be of any, so beside one nothing can be called unseen.
            known = name.casefold() in seen[facet] or (None if name == NONE or "" in seen[facet] else False)
            found.append(Slice(facet, name, conditions, *_rates(images, which), known))
    for facet in ("side", "quality", "format", "category"):
        parts = list(_ranges(scored, facet) if facet in _EDGES else _named(scored, facet))
        if len(parts) > 1:
            found += [
                Slice(facet, name, conditions, *_rates(scored, which)) for name, conditions, which in parts
            ]
    return found


def _rates(scored: EvaluationSet, which: Array) -> tuple[Estimate, Estimate]:
    flagged, groups, fake = scored.flagged[which], scored.groups[which], scored.fake[which]
    return rate(flagged, groups, fake), rate(flagged, groups, ~fake)


def _named(scored: EvaluationSet, facet: str) -> Iterator[tuple[str, Conditions, Array]]:
    for value, which in sorted(scored.by(facet).items(), key=lambda item: -len(item[1]))[:MOST_SLICES]:
        yield value or NONE, {facet: value or NONE}, which


def _ranges(scored: EvaluationSet, facet: str) -> Iterator[tuple[str, Conditions, Array]]:
    values = scored.columns[facet]
    for low, high in pairwise(_EDGES[facet]):
        if len(which := np.flatnonzero((values >= low) & (values < (high or np.inf)))):
            bounds = {f"min_{facet}": low, f"max_{facet}": high}
            conditions: Conditions = {key: bound for key, bound in bounds.items() if bound is not None}
            name = f"{low} or more" if high is None else f"{low}–{high - 1}" if low else f"under {high}"
            yield name, conditions, which
