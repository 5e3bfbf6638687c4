"""Linear heads over frozen features: arrays in, weights out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.detectors.protocol import Flags, Floats

Features = NDArray[np.float32]
Names = NDArray[np.str_]
Folds = NDArray[np.intp]
# How much the changes weigh against the labels. At 2, shrinking moves a score by 2% of the gap between them.
STEADINESS = 2


@dataclass(frozen=True)
class TrainingTable:
    """Training images. `changes` has a row for each one marked in `paired`: what degrading it did to it."""

    features: Features
    fake: Flags
    origins: Names
    paired: Flags
    changes: Features

    def where(self, kept: Flags) -> "TrainingTable":
        changes = self.changes[kept[self.paired]]
        return TrainingTable(
            self.features[kept], self.fake[kept], self.origins[kept], self.paired[kept], changes
        )


Head = Callable[[TrainingTable, Sequence[float]], tuple[Floats, Floats]]
"""From a table and penalties to weights [feature, penalty] and a bias for each penalty."""


def logistic(table: TrainingTable, penalties: Sequence[float]) -> tuple[Floats, Floats]:
    """scikit-learn's logistic regression on the features as they are; its C is 1 / penalty."""
    from sklearn.linear_model import LogisticRegression

    fits = [LogisticRegression(C=1 / p, max_iter=1000).fit(table.features, table.fake) for p in penalties]
    return np.column_stack([fit.coef_[0] for fit in fits]), np.array([fit.intercept_[0] for fit in fits])


def ridge(table: TrainingTable, penalties: Sequence[float]) -> tuple[Floats, Floats]:
    """Ridge regression to +1 and -1 on standardised features, balanced by class and origin.

    Each change is fitted to 0. Otherwise, where the fakes happen to be the larger files, the head
    learns that a clean picture is fake and flags cameras' photos.
    """
    from sklearn.linear_model import Ridge

    weight, pairs = balance(table.fake, table.origins), len(table.changes)
    centre = (weight / weight.sum()).astype(np.float32) @ table.features
    # To unit length, so that a penalty means the same for any backbone.
    spread = moments(table.features)[1] * len(centre) ** 0.5
    rows = np.vstack([table.features - centre, table.changes])
    rows /= spread
    targets = np.r_[np.where(table.fake, 1, -1), np.zeros(pairs)].astype(np.float32)
    weight = np.r_[weight, np.full(pairs, STEADINESS * len(weight) / max(pairs, 1))]
    fit = Ridge(np.array(penalties), solver="cholesky", fit_intercept=False, copy_X=False)
    fit.fit(rows, np.tile(targets[:, None], len(penalties)), weight)
    weights = np.atleast_2d(fit.coef_).T.astype(float) / spread[:, None]
    return weights, -centre @ weights


def moments(features: Features) -> tuple[Features, Features]:
    """Each feature's mean and deviation; the floor keeps a nearly constant one from being blown up."""
    spread = features.std(0)
    return features.mean(0), spread + np.float32(0.01 * spread.mean() + 1e-6)


def balance(fake: Flags, origins: Names) -> Floats:
    """Weights with mean 1. The classes count alike, and an origin by the square root of its size."""
    weights = np.empty(len(fake))
    for rows in (fake, ~fake):
        _, which, sizes = np.unique(origins[rows], return_inverse=True, return_counts=True)
        weights[rows] = sizes[which] ** -0.5 / np.sqrt(sizes).sum() * len(fake) / 2
    return weights


def out_of_fold(head: Head, table: TrainingTable, penalties: Sequence[float], fold_of: Folds) -> Floats:
    """Each image's logit under each penalty, from a head that was trained without its fold."""
    logits = np.empty((len(fold_of), len(penalties)))
    for fold in np.unique(fold_of):
        weights, bias = head(table.where(fold_of != fold), penalties)
        logits[fold_of == fold] = table.features[fold_of == fold] @ weights + bias
    return logits
