"""Fit, calibrate and set a threshold, on any lists of examples. Nothing is registered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.detectors import recipes
from core.detectors.calibration import calibrate
from core.detectors.fitting import fit_calibrated, for_examples
from core.detectors.protocol import Context, Detector, Example, Floats, UnreadableSamplesError, labels
from core.errors import FauxlensError
from core.models import thresholds
from core.models.model import Model, assemble
from core.progress import say

# Fewest images of each class: enough for five folds, and for a calibration with a slope.
MIN_TRAIN, MIN_VAL = 5, 2
# With fewer validation images of a class, a model from the starter also calibrates on out-of-fold scores.
FEW_VAL = 10
# A few files come and go during any run. More than both of these means that a folder or disk has failed.
MOST_UNREADABLE, MOST_UNREADABLE_SHARE = 5, 0.05


@dataclass(frozen=True)
class Trained:
    """A new model, with raw scores that its fit did not see the labels of."""

    model: Model
    val_logits: Floats
    out_of_fold: Floats | None
    train: Sequence[Example]
    """Those that it was given, without any that could not be read. The same holds for `val`."""
    val: Sequence[Example]


def fit(
    recipe: str,
    train: Sequence[Example],
    val: Sequence[Example],
    context: Context,
    *,
    settings: Mapping[str, Any] | None = None,
    policy: str | None = None,
    start: Detector | None = None,
) -> Trained:
    """Fit `recipe` on `train`, from scratch or from `start`; take its calibration and threshold from `val`.

    A few unreadable files are set aside by name, and the fit starts again without them.
    """
    allowance = max(MOST_UNREADABLE, MOST_UNREADABLE_SHARE * (len(train) + len(val)))
    while True:
        try:
            return _fit(recipe, train, val, context, settings, policy, start)
        except UnreadableSamplesError as error:
            if (allowance := allowance - len(error.unreadable)) < 0:
                raise
            say("\n".join(f"Set aside {sample.source!s}: {reason}." for sample, reason in error.unreadable))
            unreadable = {sample for sample, _ in error.unreadable}
            train, val = ([e for e in part if e.sample not in unreadable] for part in (train, val))


def _fit(
    recipe: str,
    train: Sequence[Example],
    val: Sequence[Example],
    context: Context,
    settings: Mapping[str, Any] | None,
    policy: str | None,
    start: Detector | None,
) -> Trained:
    _check_enough(train, "training", MIN_TRAIN)
    _check_enough(val, "validation", 1 if start else MIN_VAL)
    chosen = for_examples(recipe, train)
    policy = policy or recipes.recipe(chosen).policy
    fake, groups = labels(val), np.array([example.group for example in val])
    thresholds.check(policy, fake, groups)
    result = fit_calibrated(chosen, train, val, context, settings, start)
    fitted, logits, calibration = result.fitted, result.val_logits, result.calibration
    few = min(fake.sum(), (~fake).sum()) < FEW_VAL and not thresholds.reals_needed(policy)
    if start and few and fitted.out_of_fold is not None:
        logits, fake = np.r_[logits, fitted.out_of_fold], labels([*val, *train])
        calibration = calibrate(logits, fake)
    model = assemble(
        fitted.detector,
        recipe=recipe,
        method=recipes.recipe(chosen).method,
        settings=dict(settings or {}),
        calibration=calibration,
        threshold=thresholds.choose(policy, calibration.probability(logits), fake, groups),
        policy=policy,
        **describe(train, val),
        seed=context.seed,
        history=fitted.history,
    )
    return Trained(model, result.val_logits, fitted.out_of_fold, train, val)


def describe(train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
    """What a card says of the images behind it."""
    examples = [*train, *val]
    short_sides = [example.sample.short_side for example in examples]
    return {
        "short_sides": (min(short_sides), max(short_sides)),
        "generators": sorted({e.origin for e in examples if e.fake}),
        "sources": sorted({e.origin for e in examples if not e.fake}),
        "images": {"train": len(train), "val": len(val)},
    }


def _check_enough(examples: Sequence[Example], role: str, needed: int) -> None:
    fakes = int(labels(examples).sum())
    reals = len(examples) - fakes
    if min(fakes, reals) >= needed:
        return
    short = " and ".join(name for name, n in (("real", reals), ("fake", fakes)) if n < needed)
    raise FauxlensError(
        f"The {role} set has {reals} real and {fakes} fake images, and needs at least {needed} "
        f"of each. Add more {short} images with `fauxlens ingest`, then run `fauxlens split`."
    )
