"""How a file property's values are spread over the classes, generators and sources."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

MOST_BINS = 12
OTHER = "other"


@dataclass(frozen=True)
class HistogramBin:
    """One value, or the numbers from `low` up to but not including `high`; neither for OTHER and none."""

    name: str
    value: str | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Spread:
    label: str
    origin: str
    counts: list[int]


@dataclass(frozen=True)
class Distribution:
    bins: list[HistogramBin]
    spreads: list[Spread]

    def of_class(self, label: str) -> list[int]:
        return [sum(s.counts[bin] for s in self.spreads if s.label == label) for bin in range(len(self.bins))]


def distribution(table: "pd.DataFrame", name: str) -> Distribution:
    """Count every image of a table of properties into a few bins."""
    import pandas as pd

    column = table[name]
    counts = column.value_counts()
    counts = counts[counts > 0]
    if column.dtype.name in ("category", "bool"):
        common = counts.index[:MOST_BINS]
        bins = [HistogramBin({True: "yes", False: "no"}.get(value, value), str(value)) for value in common]
        bins.append(HistogramBin(OTHER))
        positions = common.get_indexer(pd.Index(column)) % len(bins)
    else:
        bins = _ranges(counts.sort_index())
        positions = (
            np.searchsorted(np.array([bin.low for bin in bins], float), column.to_numpy(), "right") - 1
        )
    positions[column.isna()] = len(bins)
    bins.append(HistogramBin("none"))
    cells = table.groupby(["fake", "origin", positions], observed=True).size().unstack(fill_value=0)
    spreads = [
        Spread("fake" if fake else "real", origin, row)
        for (fake, origin), row in zip(cells.index, cells.to_numpy().tolist(), strict=True)
    ]
    return Distribution([bins[position] for position in cells.columns.to_numpy(int)], spreads)


def _ranges(counts: "pd.Series[int]") -> list[HistogramBin]:
    """Bins of about equal counts. A value as common as a whole bin, such as 512 px, gets its own."""
    values, shares = counts.index.to_numpy(float), counts.to_numpy() / max(counts.sum(), 1)
    starts = np.arange(len(values))
    if len(values) > MOST_BINS:
        common = shares > 0.5 / MOST_BINS
        steps = np.diff(((shares.cumsum() - shares) * MOST_BINS).astype(int), prepend=-1)
        starts = starts[(steps > 0) | common | np.roll(common, 1)]
    bins = []
    for start, end in zip(starts, [*starts[1:], len(values)][: len(starts)], strict=True):
        first, last = (
            f"{value:.0f}" if value >= 100 else f"{value:.3g}" for value in (values[start], values[end - 1])
        )
        high = float(values[end]) if end < len(values) else None
        bins.append(
            HistogramBin(first if first == last else f"{first}–{last}", None, float(values[start]), high)
        )
    return bins
