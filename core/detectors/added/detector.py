"""Calling a detector from elsewhere on batches of images, and checking what it returns."""

import reprlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from core.detectors.protocol import Context, Floats, Output, Tensors
from core.errors import FauxlensError, UnreadableImageError, UsageError
from core.features.samples import Sample
from core.storage.read_ahead import ReadAhead
from core.wording import counted

Function = Callable[[list[Image.Image]], Any]
"""Takes RGB images, and returns one probability of fake for each."""

# A call gets this many images, or fewer once they hold this many pixels (about 250 MB).
BATCH, BATCH_PIXELS = 16, 64_000_000
# Probabilities of exactly 0 and 1 get finite log-odds, so that they can be calibrated.
_EPSILON = 1e-15
_ROUNDING = 0.01  # of a softmax in half precision


class DetectorError(FauxlensError):
    """A detector crashed, or returned something other than one probability for each image."""


class NotRunnableError(FauxlensError):
    """A detector cannot run in this process. The scores that it gave earlier still hold."""


@dataclass(frozen=True)
class AddedDetector:
    """It gets each picture at full size and without a JPEG pass, as it would in production."""

    function: Function
    config: dict[str, Any]
    """Holds at least `kind`, and `origin`, which says where the detector came from."""
    tensors: Tensors = field(default_factory=dict)

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        found = np.full(len(samples), np.nan)
        for batch in _batches(samples):
            try:
                found[list(batch)] = self.probabilities(list(batch.values()))
            except DetectorError as error:
                raise DetectorError(f"{error}{self._failing_file(samples, batch)}") from error.__cause__
        return Output(log_odds(found), probabilities=found)

    def state(self) -> tuple[dict[str, Any], Tensors]:
        return self.config, self.tensors

    def probabilities(self, images: Sequence[Image.Image]) -> Floats:
        """Call the function on copies that hold no metadata, which it is free to change."""
        copies = [image.copy() for image in images]
        for copy in copies:
            copy.info = {}
        with running(self.config["origin"]):
            returned = self.function(copies)
            returned = list(returned) if isinstance(returned, Iterator) else returned
        try:
            return _checked(returned, len(images))
        except ValueError as error:
            raise DetectorError(f"The detector {self.config['origin']} returned {error}.") from None

    def _failing_file(self, samples: Sequence[Sample], batch: dict[int, Image.Image]) -> str:
        for place, image in batch.items():
            if isinstance(path := samples[place].source, str):
                try:
                    self.probabilities([image])
                except DetectorError:
                    return f" It fails on {path}."
        return ""


@contextmanager
def running(origin: str) -> Iterator[None]:
    """Run code from elsewhere. What it prints goes to stderr, so that `--json` and `--csv` stay valid."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except FauxlensError:
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
        raise DetectorError(f"The detector {origin} stopped with {cause}.") from error


def trial_images() -> list[Image.Image]:
    """Three fixed, unlike images. A detector is tried on them before it is added."""
    random = np.random.RandomState(0)  # unlike `default_rng`, it never changes between NumPy releases
    grids = [random.randint(0, top, (n, n, 3), np.uint8) for n, top in ((2, 256), (16, 160), (256, 256))]
    return [Image.fromarray(grid).resize((256, 256), Image.Resampling.BILINEAR) for grid in grids]


def fake_probability(outputs: Floats, fake_classes: Sequence[int], logits: bool) -> Floats:
    """From a network's row for each image: one score for fake, or a score for each class."""
    classes, chosen = outputs.shape[1], sorted(set(fake_classes))
    if (chosen and chosen[-1] >= classes) or (classes > 1 and len(chosen) in (0, classes)):
        raise UsageError(
            f"The network gives {counted(classes, 'score')} for each image. "
            f"Name those that mean fake with --fake-class, from 0 to {classes - 1}, and leave out the others."
        )
    if logits:
        outputs = np.exp(
            outputs - np.logaddexp.reduce(outputs, 1, initial=-np.inf if classes > 1 else 0)[:, None]
        )
    elif (np.abs(outputs - 0.5) > 0.5 + _ROUNDING).any():
        raise UsageError("The network's scores are not from 0 to 1. If they are logits, give --logits.")
    elif classes > 1 and (np.abs(outputs.sum(1) - 1) > _ROUNDING).any():
        raise UsageError(
            "The network's scores for an image do not add up to 1. If they are logits, give --logits."
        )
    return np.asarray(outputs[:, chosen or [0]].sum(1).clip(0, 1))


def log_odds(probabilities: Floats) -> Floats:
    bounded = np.clip(probabilities, _EPSILON, 1 - _EPSILON)
    return np.asarray(np.log(bounded) - np.log1p(-bounded))


def _batches(samples: Sequence[Sample]) -> Iterator[dict[int, Image.Image]]:
    """The readable images, by their place among the samples."""
    batch: dict[int, Image.Image] = {}
    ahead = ReadAhead(path for sample in samples for path in sample.reads())
    for place, sample in enumerate(samples):
        with suppress(UnreadableImageError), ahead.in_use():
            batch[place] = sample.load().image
        if len(batch) == BATCH or sum(i.width * i.height for i in batch.values()) >= BATCH_PIXELS:
            yield batch
            batch = {}
    if batch:
        yield batch


def _checked(returned: Any, count: int) -> Floats:
    try:
        # `tolist` also reads a tensor that is on a GPU or has a gradient.
        values = np.atleast_1d(returned.tolist() if hasattr(returned, "tolist") else returned)
    except (TypeError, ValueError, RuntimeError):
        values = np.array([None])
    if values.dtype.kind not in "fiub":
        raise ValueError(f"{reprlib.repr(returned)}, not a list of numbers")
    if values.shape not in ((count,), (count, 1)):
        found = " × ".join(map(str, values.shape))
        raise ValueError(
            f"an array of length {found} for {counted(count, 'image')}, not one probability for each"
        )
    probabilities = values.astype(float).ravel()
    for value in probabilities[~((probabilities >= 0) & (probabilities <= 1))]:
        remedy = "; pass logits through a sigmoid, and divide percentages by 100" * bool(np.isfinite(value))
        raise ValueError(f"{value:g}, which is not a probability from 0 to 1{remedy}")
    return probabilities
