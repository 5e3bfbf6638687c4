"""Linear heads over frozen features: arrays in, weights out."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from core.detectors.protocol import Flags, Floats

Features = NDArray[np.float32]
Names = NDArray[np.str_]
Folds = NDArray[np.intp]
Head = Callable[[Features, Flags, Names, Sequence[float]], tuple[Floats, Floats]]
"""From features, labels, origins and penalties to weights [feature, penalty] and a bias for each penalty."""

FOLDS = 5


def logistic(features: Features, fake: Flags, _: Names, penalties: Sequence[float]) -> tuple[Floats, Floats]:
    """scikit-learn's logistic regression on the features as they are; its C is 1 / penalty."""
    from sklearn.linear_model import LogisticRegression

    fits = [LogisticRegression(C=1 / penalty, max_iter=1000).fit(features, fake) for penalty in penalties]
    return np.column_stack([fit.coef_[0] for fit in fits]), np.array([fit.intercept_[0] for fit in fits])


def ridge(
    features: Features, fake: Flags, origins: Names, penalties: Sequence[float]
) -> tuple[Floats, Floats]:
    """Ridge regression to +1 and -1 on standardised features, balanced by class and origin."""
    from sklearn.linear_model import Ridge

    centre, spread = moments(features)
    spread *= features.shape[1] ** 0.5  # unit length, so that a penalty means the same for any backbone
    targets = np.tile(np.where(fake, 1, -1).astype(np.float32)[:, None], len(penalties))
    fit = Ridge(np.array(penalties), solver="cholesky", copy_X=False)
    fit.fit((features - centre) / spread, targets, balance(fake, origins))
    weights = np.atleast_2d(fit.coef_).T.astype(float) / spread[:, None]
    return weights, fit.intercept_ - centre @ weights


def moments(features: Features) -> tuple[Features, Features]:
    """Each feature's mean and deviation; the floor keeps a nearly constant one from being blown up."""
    spread = features.std(0)
    return features.mean(0), spread + np.float32(0.01 * spread.mean() + 1e-6)


def balance(fake: Flags, origins: Names) -> Floats:
    """Weights with mean 1. The classes count alike, and an origin by the square root of its size."""
    weights = np.empty(len(fake))
    for side in (fake, ~fake):
        _, which, sizes = np.unique(origins[side], return_inverse=True, return_counts=True)
        weights[side] = sizes[which] ** -0.5 / np.sqrt(sizes).sum() * len(fake) / 2
    return weights


def folds(fake: Flags, groups: Names, seed: int) -> Folds | None:
    """Folds that keep each group whole and spread each class evenly; None if a class has too few groups."""
    names, which = np.unique(groups, return_inverse=True)
    sizes = np.column_stack([np.bincount(which[side], minlength=len(names)) for side in (~fake, fake)])
    shuffled = np.random.default_rng(seed).permutation(len(names))
    filled, fold_of = np.zeros((FOLDS, 2), int), np.empty(len(names), np.intp)
    for group in shuffled[np.argsort(-sizes[shuffled].sum(1), kind="stable")]:
        fold_of[group] = filled[:, sizes[group].argmax()].argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[which] if (np.count_nonzero(filled, axis=0) > 1).all() else None


def out_of_fold(
    head: Head, features: Features, fake: Flags, origins: Names, penalties: Sequence[float], fold_of: Folds
) -> Floats:
    """Each image's logit under each penalty, from a head that was fitted without its fold."""
    logits = np.empty((len(fake), len(penalties)))
    for fold in np.unique(fold_of):
        seen = fold_of != fold
        weights, bias = head(features[seen], fake[seen], origins[seen], penalties)
        logits[~seen] = features[~seen] @ weights + bias
    return logits
