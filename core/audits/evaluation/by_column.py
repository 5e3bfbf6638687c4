"""A model's error rates for each value of one column."""

from dataclasses import dataclass

from core.audits.evaluation.measure import chosen_splits, scored_model
from core.audits.evaluation.slices import BUILT_IN_FACETS, Slice, facet_slices
from core.audits.evaluation.worst import WorstSlices, worst_slices
from core.errors import UsageError
from core.manifest.attributes import own_column
from core.manifest.database import reading
from core.manifest.filters import ALL_TESTS
from core.models.evaluation_set import load_scored, split_counts
from core.stats.rates import Confusion, confusion
from core.workspace import Workspace


@dataclass(frozen=True)
class ColumnRates:
    model: str
    column: str
    split: str
    """One split, or `tests` for test and everything held out."""
    overall: Confusion
    left_out: int
    """Labelled images not measured, since they are grouped with one that the model has seen."""
    unscored: int
    slices: list[Slice]
    """One for each value; numbers and times are in ranges."""
    worst: WorstSlices


def evaluate_by(
    workspace: Workspace, model: str | None, column: str, split: str | None = None
) -> ColumnRates:
    """Score what the model has not scored, and measure it by an own column or a built-in facet."""
    facet, split = _facet(workspace, column), split or ALL_TESTS
    name = scored_model(workspace, model)
    counts = split_counts(workspace, name)
    chosen = [counts[each] for each in chosen_splits(counts, split)]
    left_out, unscored = sum(n.left_out for n in chosen), sum(n.unscored for n in chosen)
    scored = (
        load_scored(workspace, name).held if split == ALL_TESTS else load_scored(workspace, name, split=split)
    )
    parts = facet_slices(workspace, scored, facet)
    overall = confusion(scored.flagged, scored.fake, scored.groups)
    slices = [part.measured(scored) for part in parts]
    return ColumnRates(name, column, split, overall, left_out, unscored, slices, worst_slices(scored, parts))


def _facet(workspace: Workspace, column: str) -> str:
    if column in BUILT_IN_FACETS:
        return column
    try:
        with reading(workspace) as connection:
            return own_column(connection, column).key
    except UsageError as error:
        raise UsageError(f"{error} The built-in ones are {', '.join(BUILT_IN_FACETS)}.") from None
