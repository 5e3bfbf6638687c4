"""A model: a detector with its calibration, its threshold and the limits of what it knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import Field

from core.detectors.calibration import Calibration
from core.detectors.protocol import Context, Detector, Flags, Floats, Strict
from core.features.samples import Sample
from core.imaging.loader import DecodedImage

LABEL_ORDER = ("real", "fake")
LIBRARIES = ("torch", "timm", "numpy", "pillow", "scikit-learn")
# A score is near the threshold when their odds are within this factor: 33% to 67% around 50%.
UNSURE_ODDS = 2.0
# An image is of another size when its short side is beyond this factor from the validated range.
SIZE_FACTOR = 2.0
# A model validated at this short side has seen as much detail as a larger image would show it.
FULL_DETAIL = 448


class Card(Strict):
    """A model's record, saved as `model.json`."""

    recipe: str
    method: str
    labels: tuple[str, str] = LABEL_ORDER
    settings: dict[str, Any] = Field(default_factory=dict)
    detector: dict[str, Any]
    calibration: Calibration = Calibration()
    threshold: float = Field(ge=0, le=1)
    policy: str
    policy_threshold: float | None = None
    """The threshold that the policy gave, where the false-positive budget has raised it."""
    short_sides: tuple[int, int] | None = None
    generators: list[str] = Field(default_factory=list)
    sources: list[str] = Field(default_factory=list)
    images: dict[str, int] = Field(default_factory=dict)
    seed: int = 0
    selection: str | None = None
    started_from: str | None = None
    """The model whose head this one's began as."""
    licences: dict[str, str] | None = None
    """For each source of training images: where it is from, and its stated licence."""
    history: list[dict[str, float]] = Field(default_factory=list)
    notes: str = ""
    versions: dict[str, str]
    created_at: datetime


@dataclass(frozen=True)
class Scores:
    """Scores of several images; NaN where a file could not be read. `reasons` says why NaN or unsure."""

    logit: Floats
    probability: Floats
    predicted: Flags
    unsure: Flags
    unfamiliar: Flags
    reasons: list[str]
    members: Mapping[str, Floats]


@dataclass(frozen=True)
class Verdict:
    """The score of one image."""

    probability: float
    predicted: Literal["real", "fake"]
    unsure: bool
    reason: str


@dataclass(frozen=True)
class Model:
    """A detector and its card. The name is empty until it is registered."""

    detector: Detector
    card: Card
    name: str = ""

    def score(self, samples: Sequence[Sample], context: Context | None = None) -> Scores:
        """Calibrated scores for some thousands of samples at most."""
        output = self.detector.score(samples, context or Context())
        probability = self.card.calibration.probability(output.logits)
        if output.probabilities is not None and self.card.calibration == Calibration():
            probability = output.probabilities
        far = np.zeros(len(samples), bool) if output.unfamiliar is None else output.unfamiliar
        differences = [
            self._wrong_size(sample.short_side) or ("unlike the training images" if is_far else "")
            for sample, is_far in zip(samples, far, strict=True)
        ]
        unfamiliar = np.array([bool(difference) for difference in differences], bool)
        low, high = unsure_band(self.card.threshold)
        near = (low < probability) & (probability < high)
        reasons = [text or ("near the threshold" if near[i] else "") for i, text in enumerate(differences)]
        for index in np.flatnonzero(np.isnan(probability)).tolist():
            reasons[index] = samples[index].problem()
        predicted = probability >= self.card.threshold
        unsure = unfamiliar | near
        return Scores(output.logits, probability, predicted, unsure, unfamiliar, reasons, output.members)

    def score_picture(self, picture: DecodedImage) -> Verdict:
        """Score an image that is in memory."""
        return verdict(self.score([Sample.of(picture)]), 0)

    def _wrong_size(self, side: int) -> str:
        if self.card.short_sides is None:
            return ""
        low, high = self.card.short_sides
        if side * SIZE_FACTOR < min(low, FULL_DETAIL):
            return f"smaller than the model's own images ({side} px against {low} or more)"
        if min(side, FULL_DETAIL) > high * SIZE_FACTOR:
            return f"larger than the model's own images ({side} px against {high} or less)"
        return ""


def unsure_band(threshold: float) -> tuple[float, float]:
    """The probabilities between which a score is too near the threshold to trust."""
    return scaled_odds(threshold, 1 / UNSURE_ODDS), scaled_odds(threshold, UNSURE_ODDS)


def scaled_odds(probability: float, factor: float) -> float:
    """The probability whose odds are `factor` times as high."""
    return probability * factor / (probability * factor + (1 - probability))


def verdict(scores: Scores, index: int) -> Verdict:
    """One image's row of `scores`."""
    return Verdict(
        float(scores.probability[index]),
        "fake" if scores.predicted[index] else "real",
        bool(scores.unsure[index]),
        scores.reasons[index],
    )


def assemble(detector: Detector, *, threshold: float, **card: Any) -> Model:
    """A model around a finished detector; `card` holds at least its recipe and method."""
    card.setdefault("policy", f"fixed:{threshold}")
    record = Card(
        detector=detector.state()[0],
        threshold=threshold,
        versions={library: version(library) for library in LIBRARIES},
        created_at=datetime.now(UTC),
        **card,
    )
    return Model(detector, record)
