"""Error rates within parts of a split: by origin, by file properties, and by the user's own columns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from core.manifest.attributes import NONE, PREFIX, column_values, group_columns, own_column, own_columns
from core.manifest.bins import holds_names, value_bins
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.models.evaluation_set import EvaluationSet
from core.stats.estimate import Array, Estimate
from core.stats.rates import rate
from core.workspace import Workspace

Conditions = dict[str, str | int]
BUILT_IN_FACETS = ("generator", "source", "side", "quality", "format", "category")
MOST_SLICES = 200  # of one facet, the largest; a set can have thousands of generators or categories
FEWEST_IMAGES = 5  # in an own column's slice; it also keeps ids and addresses out of the report
_EDGES = {"side": (0, 64, 128, 256, 512, 1024, 2048, None), "quality": (0, 50, 70, 80, 90, 96, 101)}
_CLASS = {"generator": "fake", "source": "real"}


@dataclass(frozen=True)
class Slice:
    facet: str
    """One of `BUILT_IN_FACETS`, or `column.NAME`."""
    name: str
    conditions: Conditions
    """As `ImageFilter.with_params` takes them."""
    recall: Estimate
    false_positive_rate: Estimate
    seen: bool | None = None
    """For a generator or source: whether the model's own record has it. None where that is not known."""


@dataclass(frozen=True)
class SliceImages:
    """A slice before it is measured."""

    facet: str
    name: str
    conditions: Conditions
    positions: Array
    groups: Array
    """Of each image. For a group column they are duplicates only, or each value would count as one image."""

    def measured(self, scored: EvaluationSet, seen: bool | None = None) -> Slice:
        flagged, fake = scored.flagged[self.positions], scored.fake[self.positions]
        rates = (rate(flagged, self.groups, among) for among in (fake, ~fake))
        return Slice(self.facet, self.name, self.conditions, next(rates), next(rates), seen)


def all_slices(workspace: Workspace, scored: EvaluationSet) -> list[list[SliceImages]]:
    """The slices of every facet that tells these images apart."""
    with reading(workspace) as connection:
        own = [column.key for column in own_columns(connection).values()]
    facets = []
    for facet in (*BUILT_IN_FACETS, *own):
        parts = facet_slices(workspace, scored, facet, FEWEST_IMAGES if facet in own else 1)
        if facet in own:
            parts = (
                parts
                if any(part.name != NONE and len(part.positions) < len(scored) for part in parts)
                else []
            )
        if len(parts) > 1 or facet in (*own, *_CLASS):
            facets.append(parts)
    return facets


def measure_slices(
    scored: EvaluationSet, facets: Sequence[Sequence[SliceImages]], seen: dict[str, Collection[str]]
) -> list[Slice]:
    """`seen` holds the generators and the sources on the model's record."""

    def known(part: SliceImages) -> bool | None:
        if (record := seen.get(part.facet)) is None:
            return None
        # An image that names no origin may be of any, so beside one nothing can be called unseen.
        return part.name.casefold() in record or (None if part.name == NONE or "" in record else False)

    return [part.measured(scored, known(part)) for parts in facets for part in parts[:MOST_SLICES]]


def facet_slices(
    workspace: Workspace, scored: EvaluationSet, facet: str, fewest: int = 1
) -> list[SliceImages]:
    """The slices of one facet that have at least `fewest` images."""
    if facet.startswith(PREFIX):
        return _own(workspace, scored, facet, fewest)
    parts = _ranges(scored, facet) if facet in _EDGES else _named(scored, facet)
    return [
        SliceImages(facet, name, conditions, which, scored.groups[which])
        for name, conditions, which in parts
        if len(which) >= fewest
    ]


def _own(workspace: Workspace, scored: EvaluationSet, facet: str, fewest: int) -> list[SliceImages]:
    with reading(workspace) as connection:
        column = own_column(connection, facet)
        values = column_values(connection, column, scored.image_id.tolist())
        names = holds_names(connection, column)
        groups = scored.duplicates if column in group_columns(connection) else scored.groups
    return [
        SliceImages(
            facet,
            part.name,
            {**ImageFilter(columns=(part.condition,)).to_params()},
            part.positions,
            groups[part.positions],
        )
        for part in value_bins(column, values, names=names)
        if len(part.positions) >= fewest
    ]


def _named(scored: EvaluationSet, facet: str) -> Iterator[tuple[str, Conditions, Array]]:
    among = np.flatnonzero(scored.is_("label", _CLASS[facet])) if facet in _CLASS else np.arange(len(scored))
    for value, which in sorted(scored.where(among).by(facet).items(), key=lambda item: -len(item[1])):
        yield value or NONE, {facet: value or NONE}, among[which]


def _ranges(scored: EvaluationSet, facet: str) -> Iterator[tuple[str, Conditions, Array]]:
    values = scored.columns[facet]
    for low, high in pairwise(_EDGES[facet]):
        if len(which := np.flatnonzero((values >= low) & (values < (high or np.inf)))):
            bounds = {f"min_{facet}": low, f"max_{facet}": high}
            conditions: Conditions = {key: bound for key, bound in bounds.items() if bound is not None}
            name = f"{low} or more" if high is None else f"{low}–{high - 1}" if low else f"under {high}"
            yield name, conditions, which
