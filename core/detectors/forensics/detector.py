"""A detector over the four signals. Their directions flip between generators, so each is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from pydantic import Field

from core.detectors.forensics import frequency, geometry
from core.detectors.protocol import (
    Context,
    Example,
    Fitted,
    Flags,
    Floats,
    Output,
    Strict,
    Tensors,
    groups,
    labels,
    require_read,
    typical_quality,
)
from core.errors import UnreadableImageError
from core.features.samples import Sample, equalised
from core.parallel import parallel_map
from core.stats.sampling import group_folds

MIN_SIZE, MAX_SIZE = 16, 1024
LARGEST_OWN_SIZE = 256  # most images are shrunk to reach it, which hides the size that they had
MEASUREMENTS = 5
# Each score is a logistic regression on these columns of `measure`; the detector's own uses them all.
SCORES = {
    "spectrum": [0],
    "noise residual": [1],
    "vanishing points": [2],
    "light direction": [3, 4],
    "frequency": [0, 1],
    "geometry": [2, 3, 4],
}


class ForensicSettings(Strict):
    """The side of the square that is measured; by default the training images', up to 256 px."""

    size: int | None = Field(default=None, ge=MIN_SIZE, le=MAX_SIZE)


class ForensicPreprocessing(Strict):
    """A JPEG pass for lossless files, then the central square at this size."""

    size: int = Field(ge=MIN_SIZE, le=MAX_SIZE)
    jpeg_quality: int | None = Field(ge=1, le=100)


@dataclass(frozen=True)
class ForensicDetector:
    """`weights` has a row for the joint score, then one for each of SCORES. Each ends in its intercept."""

    preprocessing: ForensicPreprocessing
    weights: Floats

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        joint, *parts = _apply(self.weights, _measure_all(samples, self.preprocessing))
        return Output(joint, members=dict(zip(SCORES, parts, strict=True)))

    def state(self) -> tuple[dict[str, Any], Tensors]:
        return {"preprocessing": self.preprocessing.model_dump()}, {"weights": self.weights}


def measure(sample: Sample, preprocessing: ForensicPreprocessing) -> list[float]:
    """The numbers behind the scores; NaN if the file cannot be read."""
    try:
        image = equalised(sample.load(), preprocessing.jpeg_quality)
    except UnreadableImageError:
        return [np.nan] * MEASUREMENTS
    grey = np.asarray(ImageOps.fit(image.convert("L"), (preprocessing.size,) * 2, Image.Resampling.LANCZOS))
    light = geometry.light(grey)
    return [
        np.log(frequency.spectrum(grey).curvature + 1e-9),
        np.log(frequency.residual(grey).kurtosis),
        geometry.perspective(grey).coherence,
        light.one_source,
        light.deviation,
    ]


def fit(
    settings: ForensicSettings, train: Sequence[Example], val: Sequence[Example], context: Context
) -> Fitted:
    """Fit every score on the training images."""
    samples, fake = [example.sample for example in train], labels(train)
    own_size = min(max(median_low(sample.short_side for sample in samples), MIN_SIZE), LARGEST_OWN_SIZE)
    preprocessing = ForensicPreprocessing(
        size=settings.size or own_size, jpeg_quality=typical_quality(train, context)
    )
    values = _measure_all(samples, preprocessing, "Measuring signals")
    require_read(samples, ~np.isnan(values[:, 0]))
    every = list(range(MEASUREMENTS))
    weights = np.stack([_regression(values, fake, columns) for columns in (every, *SCORES.values())])

    folds, out_of_fold = group_folds(fake, groups(train), context.seed), None
    if folds is not None:
        out_of_fold = np.zeros(len(train))
        for held in (folds == number for number in np.unique(folds)):
            out_of_fold[held] = _apply(_regression(values[~held], fake[~held], every), values[held])
    return Fitted(ForensicDetector(preprocessing, weights), out_of_fold)


def restore(config: dict[str, Any], tensors: Tensors) -> ForensicDetector:
    """Rebuild a detector from its state."""
    weights, shape = tensors["weights"], (1 + len(SCORES), MEASUREMENTS + 1)
    if weights.shape != shape:
        raise ValueError(f"weights is {weights.shape}, not {shape}")
    return ForensicDetector(ForensicPreprocessing.model_validate(config["preprocessing"]), weights)


def _measure_all(samples: Sequence[Sample], preprocessing: ForensicPreprocessing, title: str = "") -> Floats:
    rows = parallel_map(
        partial(measure, preprocessing=preprocessing), samples, title, chunk=32, reads=Sample.reads
    )
    return np.fromiter(rows, (np.float64, MEASUREMENTS), len(samples))


def _apply(weights: Floats, values: Floats) -> Floats:
    return np.asarray(weights @ np.column_stack([values, np.ones(len(values))]).T)


def _regression(values: Floats, fake: Flags, columns: list[int]) -> Floats:
    """Weights on the raw measurements, zero outside `columns`, with both classes counting alike."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    scaler, weights = StandardScaler(), np.zeros(MEASUREMENTS + 1)
    fitted = LogisticRegression(class_weight="balanced").fit(scaler.fit_transform(values[:, columns]), fake)
    weights[columns] = fitted.coef_[0] / scaler.scale_
    weights[-1] = fitted.intercept_[0] - weights[columns] @ scaler.mean_
    return weights
