"""Fit a recipe and calibrate it, on any lists of examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any

import numpy as np

from core.detectors import probe, recipes
from core.detectors.calibration import Calibration, calibrate
from core.detectors.protocol import CHUNK, Context, Detector, Example, Fitted, Floats, labels, require_read


@dataclass(frozen=True)
class Calibrated:
    """A fitted detector, with its raw scores on validation images and the calibration made from them."""

    fitted: Fitted
    val_logits: Floats
    calibration: Calibration


def fit_calibrated(
    recipe: str,
    train: Sequence[Example],
    val: Sequence[Example],
    context: Context,
    settings: Mapping[str, Any] | None = None,
    start: Detector | None = None,
) -> Calibrated:
    """Fit `recipe` on `train`, and calibrate it on `val`. A probe may be given another to `start` from."""
    method, configured = recipes.configure(recipe, settings)
    if isinstance(start, probe.Probe) and isinstance(configured, probe.ProbeSettings):
        fitted = probe.adapt(start, configured, train, context)
    else:
        fitted = method.fit(configured, train, val, context)
    samples = [example.sample for example in val]
    chunks = (samples[start : start + CHUNK] for start in range(0, len(samples), CHUNK))
    logits = np.concatenate([fitted.detector.score(chunk, context).logits for chunk in chunks])
    require_read(samples, ~np.isnan(logits))
    return Calibrated(fitted, logits, calibrate(logits, labels(val)))


def for_examples(recipe: str, train: Sequence[Example]) -> str:
    """The recipe that a name stands for on images of this size."""
    return recipes.for_size(recipe, median_high(example.sample.short_side for example in train))
