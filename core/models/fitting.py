"""Fit, calibrate and set a threshold, on any lists of examples. Nothing is registered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.detectors import recipes
from core.detectors.fitting import fit_calibrated, for_examples
from core.detectors.protocol import Context, Example, Floats, labels
from core.errors import FauxlensError
from core.models import thresholds
from core.models.model import Model, assemble

# Fewest images of each class: enough for five folds, and for a calibration with a slope.
MIN_TRAIN, MIN_VAL = 5, 2


@dataclass(frozen=True)
class Trained:
    """A new model, with raw scores that its fit did not see the labels of."""

    model: Model
    val_logits: Floats
    out_of_fold: Floats | None


def fit(
    recipe: str,
    train: Sequence[Example],
    val: Sequence[Example],
    context: Context,
    *,
    settings: Mapping[str, Any] | None = None,
    policy: str | None = None,
) -> Trained:
    """Fit `recipe` on `train`; take its calibration and threshold from `val`."""
    _check_enough(train, "training", MIN_TRAIN)
    _check_enough(val, "validation", MIN_VAL)
    chosen = for_examples(recipe, train)
    policy = policy or recipes.recipe(chosen).policy
    thresholds.parse(policy)
    result = fit_calibrated(chosen, train, val, context, settings)
    fitted, logits, calibration = result.fitted, result.val_logits, result.calibration
    model = assemble(
        fitted.detector,
        recipe=recipe,
        method=recipes.recipe(chosen).method,
        settings=dict(settings or {}),
        calibration=calibration,
        threshold=thresholds.choose(policy, calibration.probability(logits), labels(val)),
        policy=policy,
        **describe(train, val),
        seed=context.seed,
        history=fitted.history,
    )
    return Trained(model, logits, fitted.out_of_fold)


def describe(train: Sequence[Example], val: Sequence[Example]) -> dict[str, Any]:
    """What a card says of the images behind it."""
    examples = [*train, *val]
    sides = [example.sample.short_side for example in examples]
    return {
        "short_sides": (min(sides), max(sides)),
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
