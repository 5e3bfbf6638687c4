"""The metadata baseline: how well file properties alone predict the label."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from core.curation.shortcuts.properties import PROPERTIES, shuffled
from core.stats.estimate import Estimate, unmeasured
from core.stats.ranking import auc
from core.stats.sampling import FOLDS, balanced_sample, group_folds

MOST_IMAGES = 20_000  # fixes an AUC to within 0.01
FEWEST_GROUPS = 15  # of each class; with fewer, cross-validation finds patterns in noise
_THREADS = ThreadpoolController()


def cross_validated(table: pd.DataFrame) -> tuple[dict[str, Estimate | None], Estimate]:
    """The out-of-fold AUC of each property (None where all images share one value), and of all together."""
    table = sample(table)
    numbers, fake, groups = _numbers(table), table["fake"].to_numpy(), table["group"].to_numpy()
    varying = [name for name in map(str, numbers) if numbers[name].nunique() > 1]
    folds = group_folds(fake, groups) if enough_groups(table) else None

    def measure(names: list[str]) -> Estimate:
        if folds is None:
            return unmeasured(len(table))
        values, scores = numbers[names].to_numpy(), np.zeros(len(table))
        for fold in range(FOLDS if names else 0):
            held = folds == fold
            scores[held] = _predict(values[~held], fake[~held], values[held])
        return auc(scores, fake, groups)

    alone = {name: measure([name]) if name in varying else None for name in map(str, numbers)}
    return alone, measure(varying)


def held_out(train: pd.DataFrame, test: pd.DataFrame) -> Estimate | None:
    """The AUC on `test` of all properties trained on `train`, or None where either lacks a class."""
    if train["fake"].nunique() < 2 or test["fake"].nunique() < 2:
        return None
    train, test = sample(train), sample(test)
    values = _numbers(pd.concat([train, test])).to_numpy()
    scores = _predict(values[: len(train)], train["fake"].to_numpy(), values[len(train) :])
    return auc(scores, test["fake"].to_numpy(), test["group"].to_numpy())


def enough_groups(table: pd.DataFrame) -> bool:
    return all(table["group"][table["fake"] == fake].nunique() >= FEWEST_GROUPS for fake in (False, True))


def sample(table: pd.DataFrame) -> pd.DataFrame:
    order = np.argsort(shuffled(table["key"]))
    return table.iloc[order[balanced_sample(table["fake"].to_numpy()[order], MOST_IMAGES)]]


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Trees split on order, so words become how common they are; a tie-break keeps them apart."""
    columns = {}
    for name in PROPERTIES.keys() & set(table):
        column = table[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.map(column.value_counts().rank(method="first"))
        columns[name] = column.astype(float).fillna(-1)
    return pd.DataFrame(columns, columns=[name for name in PROPERTIES if name in columns])


def _predict(
    known: NDArray[np.float64], fake: NDArray[np.bool_], asked: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Log-odds less those of the class balance, so that scores of different folds can be pooled."""
    trees = HistGradientBoostingClassifier(
        max_iter=15, learning_rate=0.4, min_samples_leaf=5, l2_regularization=1, early_stopping=False
    )
    prior = np.log(fake.sum() / (~fake).sum())
    # The fit is too small to share out: OpenMP's threads would spend their time waiting for each other.
    with _THREADS.limit(limits=1, user_api="openmp"):
        return np.asarray(np.round(trees.fit(known, fake).decision_function(asked) - prior, 5))
