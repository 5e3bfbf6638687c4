"""Whether one of the user's own columns predicts the label.

No detector sees a column. But if most fakes come from one country, it can learn how its photos look.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from core.manifest.attributes import column_values, group_columns, own_columns
from core.manifest.bins import holds_names
from core.manifest.database import reading
from core.stats.estimate import Array, Estimate
from core.stats.ranking import auc
from core.stats.sampling import FOLDS, group_folds
from core.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

MOST_RANGES = 10
# Whole numbers that hardly ever repeat are ids. They follow the label wherever a table is sorted by it.
ID_SHARE = 0.98


@dataclass(frozen=True)
class ColumnAuc:
    name: str
    auc: Estimate | None
    """On the images that have a value. None where it was not measured, for the `reason`."""
    reason: str = ""


def column_aucs(workspace: Workspace, table: "pd.DataFrame") -> list[ColumnAuc]:
    """The out-of-fold AUC of each own column, on a table of properties."""
    import pandas as pd

    from core.curation.shortcuts.baseline import enough_groups, sample

    with reading(workspace) as connection:
        columns = own_columns(connection).values()
        grouping = group_columns(connection)
        table = sample(table) if columns else table
        ids = table["image_id"].tolist()
        read = [(c, column_values(connection, c, ids), holds_names(connection, c)) for c in columns]
    found = []
    for column, cells, names in read:
        values = pd.Series(cells, table.index, object).dropna()
        rows = table.loc[values.index]
        fake, groups = rows["fake"].to_numpy(), rows["group"].to_numpy()
        folds = group_folds(fake, groups) if enough_groups(rows) else None
        whole = all(isinstance(value, int) for value in values)
        if column in grouping:
            found.append(ColumnAuc(column.name, None, "a group column: no value is in two splits"))
        elif folds is None:
            found.append(ColumnAuc(column.name, None, "too few reals or fakes have a value"))
        elif (names or whole) and values.nunique() >= ID_SHARE * len(values):
            found.append(ColumnAuc(column.name, None, "an id: its values do not repeat"))
        else:
            parts = pd.factorize(values, sort=True)[0]
            if not names and parts.max() >= MOST_RANGES:
                parts = np.searchsorted(np.sort(parts), parts) * MOST_RANGES // len(parts)
            found.append(ColumnAuc(column.name, auc(_out_of_fold(parts, fake, folds), fake, groups)))
    return found


def _out_of_fold(parts: Array, fake: Array, folds: Array) -> Array:
    """For each image, how far the share of fakes among other folds' images of its part is from the usual."""
    scores, size = np.zeros(len(parts)), parts.max() + 1
    for fold in range(FOLDS):
        known = folds != fold
        excess = np.bincount(parts[known], fake[known] - fake[known].mean(), size)
        scores[~known] = (excess / (np.bincount(parts[known], minlength=size) + 1))[parts[~known]]
    return scores.round(9)
