"""How well the label can be guessed from traits alone."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from core.curation.shortcuts.properties import TRAITS, shuffled
from core.stats.estimate import Estimate, unmeasured
from core.stats.ranking import auc

PER_CLASS = 10_000  # fixes an AUC to within 0.01
FOLDS = 5
FEWEST_GROUPS = 15  # of each class; with fewer, cross-validation finds patterns in noise


def cross_validated(table: pd.DataFrame) -> tuple[dict[str, Estimate | None], Estimate]:
    """The out-of-fold AUC of each trait (None where all images share one value), and of all together."""
    table = _sample(table)
    numbers, fake, groups = _numbers(table), table["fake"].to_numpy(), table["group"].to_numpy()
    varying = [name for name in map(str, numbers) if numbers[name].nunique() > 1]
    # Dealing out the groups of one class and then of the other gives each fold its share of both.
    order = table.assign(luck=shuffled(table["group"], 1)).sort_values(["fake", "luck"])["group"].unique()
    folds = pd.Index(order).get_indexer(pd.Index(groups)) % FOLDS

    def measure(names: list[str]) -> Estimate:
        if not _enough(table):
            return unmeasured(len(table))
        values, scores = numbers[names].to_numpy(), np.zeros(len(table))
        for fold in range(FOLDS if names else 0):
            held = folds == fold
            scores[held] = _guess(values[~held], fake[~held], values[held])
        return auc(scores, fake, groups)

    return {name: measure([name]) if name in varying else None for name in map(str, numbers)}, measure(
        varying
    )


def held_out(train: pd.DataFrame, test: pd.DataFrame) -> Estimate | None:
    """The AUC on `test` of all traits fitted on `train`, or None where either lacks a class."""
    if train["fake"].nunique() < 2 or test["fake"].nunique() < 2:
        return None
    train, test = _sample(train), _sample(test)
    values = _numbers(pd.concat([train, test])).to_numpy()
    scores = _guess(values[: len(train)], train["fake"].to_numpy(), values[len(train) :])
    return auc(scores, test["fake"].to_numpy(), test["group"].to_numpy())


def _enough(table: pd.DataFrame) -> bool:
    return all(table["group"][table["fake"] == fake].nunique() >= FEWEST_GROUPS for fake in (False, True))


def _sample(table: pd.DataFrame) -> pd.DataFrame:
    order, fake = np.argsort(shuffled(table["key"])), table["fake"].to_numpy()
    return table.iloc[np.concatenate([order[fake[order] == side][:PER_CLASS] for side in (False, True)])]


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Trees split on order, so words become how common they are; a tie-break keeps them apart."""
    columns = {}
    for name in TRAITS.keys() & set(table):
        column = table[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.map(column.value_counts().rank(method="first"))
        columns[name] = column.astype(float).fillna(-1)
    return pd.DataFrame(columns, columns=[name for name in TRAITS if name in columns])


def _guess(
    known: NDArray[np.float64], fake: NDArray[np.bool_], asked: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Log-odds less those of the class balance, so that scores of different folds can be pooled."""
    trees = HistGradientBoostingClassifier(
        max_iter=15, learning_rate=0.4, min_samples_leaf=5, l2_regularization=1, early_stopping=False
    )
    prior = np.log(fake.sum() / (~fake).sum())
    return np.asarray(np.round(trees.fit(known, fake).decision_function(asked) - prior, 5))
