"""Evidence about one picture: its signals, where a model looked, and how stable the score is."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from core.detectors.forensics import frequency, geometry
from core.detectors.forensics.detector import MIN_SIZE
from core.detectors.forensics.drawing import SIDE
from core.detectors.protocol import Context
from core.features.samples import Sample
from core.imaging import edits
from core.imaging.loader import DecodedImage
from core.models.model import Model, Verdict

GRID = 4  # hiding a region costs a pass through the model, so the regions are few
# A name, the share of each side that is kept, a format and a quality: what sites and messengers do.
RECOMPRESSIONS = (
    ("JPEG 90", 1.0, "JPEG", 90),
    ("JPEG 75", 1.0, "JPEG", 75),
    ("JPEG 50", 1.0, "JPEG", 50),
    ("WebP 75", 1.0, "WEBP", 75),
    ("70%, JPEG 60", 0.7, "JPEG", 60),
)


@dataclass(frozen=True)
class Signals:
    """The four signals, measured on `image`: the whole picture, shrunk to what a page can show."""

    image: Image.Image
    spectrum: frequency.Spectrum
    residual: frequency.Residual
    perspective: geometry.Perspective
    light: geometry.Light


def signals(picture: DecodedImage) -> Signals | None:
    """Measure a picture; None if it is too small or thin to have any."""
    image = edits.shrink(picture.image, SIDE)
    if min(image.size) < MIN_SIZE:
        return None
    grey = np.asarray(image.convert("L"))
    measures = (
        frequency.spectrum(grey),
        frequency.residual(grey),
        geometry.perspective(grey),
        geometry.light(grey),
    )
    return Signals(image, *measures)


def member_probabilities(model: Model, picture: DecodedImage) -> dict[str, float]:
    """The probability of fake by each part of a model that has parts."""
    members = model.score([Sample.of(picture)]).members
    return {name: float(0.5 + np.tanh(logits[0] / 2) / 2) for name, logits in members.items()}


def attention(model: Model, picture: DecodedImage) -> NDArray[np.float32]:
    """A coarse map of calibrated log-odds over the whole picture; positive where a region argues for fake.

    A detector with an `explain` method may give its own. Otherwise each region is blurred away in turn.
    """
    slope = np.float32(model.card.calibration.slope)
    explain = getattr(model.detector, "explain", None)
    if explain and (own := explain(Sample.of(picture), Context())) is not None:
        return np.asarray(slope * own, np.float32)
    image = edits.shrink(picture.image, SIDE)
    blurred = image.filter(ImageFilter.GaussianBlur(max(image.size) / GRID / 4))
    xs, ys = (np.linspace(0, side, GRID + 1).round().astype(int).tolist() for side in image.size)
    copies = [image]
    for row, column in product(range(GRID), repeat=2):
        box = xs[column], ys[row], xs[column + 1], ys[row + 1]
        copies.append(image.copy())
        copies[-1].paste(blurred.crop(box), box)
    logits = model.score([Sample.of(replace(picture, image=copy)) for copy in copies]).logit
    return np.asarray(slope * (logits[0] - logits[1:]), np.float32).reshape(GRID, GRID)


def stability(model: Model, picture: DecodedImage) -> dict[str, Verdict]:
    """The score of the picture as it is, then after each recompression."""
    verdicts = {"As it is": model.score_picture(picture)}
    for name, share, format, quality in RECOMPRESSIONS:
        image = edits.recompress(edits.scale(picture.image, share), format, quality)
        verdicts[name] = model.score_picture(
            DecodedImage(image, format, image.width, image.height, lossless=False)
        )
    return verdicts
