"""Linear heads over frozen features: arrays in, weights out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.detectors.protocol import Flags, Floats

Features = NDArray[np.float32]
Axes = NDArray[np.float16]  # half precision is enough, and halves what the package carries
Names = NDArray[np.str_]
Folds = NDArray[np.intp]
# How much the changes weigh against the labels. On the starter's folds, 1.5 costs 0.009 of AUC; 0.15 gains
# 0.005, but turning an image grey then costs twice as much recall.
STEADINESS = 0.5
# An origin's offset takes up half of its mean error once it has this many images.
OFFSET_PENALTY = 12
# What it costs to change an earlier head's scores on its own training images, beside changing its weights.
# Chosen on the starter's folds: 3,000 loses accuracy on the user's images, and 0 loses it on all others.
RETENTION = 300
AXES = 128  # the variance along any further principal axis is too small for `RETENTION` to matter


@dataclass(frozen=True)
class TrainingTable:
    """Training images. `changes` has a row for each one marked in `paired`: what editing did to it."""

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


@dataclass(frozen=True)
class Start:
    """An earlier head's weights, and how the features varied in its training set: see `principal_axes`."""

    weights: Floats
    spread: Features
    axes: Axes | None = None

    def damped(self, rows: Features) -> Features:
        """Standardised rows, shrunk along the axes so that a ridge penalty also holds the earlier scores."""
        if self.axes is None:
            return rows
        axes = self.axes.astype(np.float32)
        divisor = np.sqrt(1 + RETENTION * np.square(axes).sum(1))
        removed = RETENTION / (divisor * (divisor + 1))  # (1 - 1 / divisor) / the axis's squared length
        return np.asarray(rows - (rows @ axes.T * removed) @ axes)


Head = Callable[[TrainingTable, Sequence[float]], tuple[Floats, Floats]]
"""From a table and penalties to weights [feature, penalty] and a bias for each penalty."""


def logistic(table: TrainingTable, penalties: Sequence[float]) -> tuple[Floats, Floats]:
    """scikit-learn's logistic regression on the features as they are; its C is 1 / penalty."""
    from sklearn.linear_model import LogisticRegression

    fits = [LogisticRegression(C=1 / p, max_iter=1000).fit(table.features, table.fake) for p in penalties]
    return np.column_stack([fit.coef_[0] for fit in fits]), np.array([fit.intercept_[0] for fit in fits])


def ridge(
    table: TrainingTable, penalties: Sequence[float], *, start: Start | None = None, offsets: bool = False
) -> tuple[Floats, Floats]:
    """Ridge regression to +1 and -1 on standardised features, balanced by class and origin.

    Each change is fitted to 0. Otherwise, where the fakes happen to be the larger files, the head
    learns that a clean picture is fake and flags cameras' photos.
    With `start`, the penalty pulls towards that head's weights instead of towards zero. It pulls hardest
    where that head's training images vary most, as in their subjects. So a user whose fakes all show food
    teaches the head what marks those very images, and not that food is fake.
    With `offsets`, each origin has a penalised offset of its own during the fit (a random effect). That
    takes up what one origin's images merely share, such as their subject, which helps on new origins.
    """
    from sklearn.linear_model import Ridge

    weight, pairs = balance(table.fake, table.origins), len(table.changes)
    centre = (weight / weight.sum()).astype(np.float32) @ table.features
    start = start or Start(np.zeros(len(centre)), moments(table.features)[1])
    rows = np.vstack([table.features - centre, table.changes])
    targets = np.r_[np.where(table.fake, 1, -1), np.zeros(pairs)].astype(np.float32)
    targets -= rows @ start.weights.astype(np.float32)
    for own in _origins(table) if offsets else ():
        taken_up = 1 - (OFFSET_PENALTY / (OFFSET_PENALTY + weight[own].sum())) ** 0.5
        rows[own] -= taken_up * rows[own].mean(0)
        targets[own] -= taken_up * targets[own].mean()
    # To unit length, so that a penalty means the same for any backbone.
    spread = start.spread * len(centre) ** 0.5
    rows /= spread
    weight = np.r_[weight, np.full(pairs, STEADINESS * len(weight) / max(pairs, 1))]
    fit = Ridge(np.array(penalties), solver="cholesky", fit_intercept=False, copy_X=False)
    fit.fit(start.damped(rows), np.tile(targets[:, None], len(penalties)), weight)
    moves = start.damped(np.atleast_2d(fit.coef_)).astype(float) / spread
    weights = start.weights[:, None] + moves.T
    return weights, -centre @ weights


def _origins(table: TrainingTable) -> Iterator[NDArray[np.intp]]:
    """The rows of each generator and of each real source."""
    for rows in (table.fake, ~table.fake):
        for name in np.unique(table.origins[rows]):
            yield np.flatnonzero(rows & (table.origins == name))


def moments(features: Features) -> tuple[Features, Features]:
    """Each feature's mean and deviation; the floor keeps a nearly constant one from being blown up."""
    spread = features.std(0)
    return features.mean(0), spread + np.float32(0.01 * spread.mean() + 1e-6)


def principal_axes(features: Features) -> Axes:
    """The main axes of the rows as `ridge` standardises them. Each is as long as the deviation along it."""
    centre, spread = moments(features)
    variances, axes = np.linalg.eigh(np.cov((features - centre) / spread, rowvar=False) / len(centre))
    return np.asarray((axes[:, -AXES:] * np.sqrt(variances[-AXES:].clip(0))).T, np.float16)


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
