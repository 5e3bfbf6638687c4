"""What every detector does: samples in, scores out. Nothing here touches the manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from statistics import median_low
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from core.errors import FauxlensError
from core.features.samples import CAMERA_QUALITY, Sample
from core.wording import counted

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Tensors = dict[str, NDArray[Any]]

# How many images are scored at once, which bounds the memory that their features take.
CHUNK = 2048


class Strict(BaseModel):
    """Settings and saved records: immutable, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, slots=True)
class Example:
    """A labelled sample. `origin` is its generator or source; a `group` is never divided."""

    sample: Sample
    fake: bool
    origin: str = ""
    group: str = ""
    jpeg_quality: int | None = None


@dataclass(frozen=True)
class Context:
    """What a run may use. Without `cache_dir` nothing is cached and nothing can be resumed.

    `normalise=False` skips the JPEG pass on lossless files, as published methods do.
    """

    cache_dir: Path | None = None
    seed: int = 0
    normalise: bool = True


@dataclass(frozen=True)
class Output:
    """Uncalibrated log-odds of fake, one for each sample; NaN where a file could not be read.

    `unfamiliar` marks images far from the training set; `members` holds the log-odds of the parts.
    A detector that gives `probabilities` itself has them kept exactly, until it is calibrated.
    """

    logits: Floats
    unfamiliar: Flags | None = None
    members: Mapping[str, Floats] = field(default_factory=dict)
    probabilities: Floats | None = None


class Detector(Protocol):
    """A fitted detector. An image's score does not depend on the others in its batch."""

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        """Score some thousands of samples at most."""

    def state(self) -> tuple[dict[str, Any], Tensors]:
        """JSON (architecture and preprocessing) and arrays from which `restore` rebuilds it."""


@dataclass(frozen=True)
class Fitted:
    """A detector, with what fitting learned on the way.

    `out_of_fold` has a logit for each training example from a fit that did not see its group.
    `history` has a row for each epoch or setting tried.
    """

    detector: Detector
    out_of_fold: Floats | None = None
    history: Sequence[Mapping[str, float]] = ()


class Method(Protocol):
    """A module that fits and restores one kind of detector. Recipes are settings for a method."""

    @property
    def SETTINGS(self) -> type[Strict]:
        """Everything that a recipe or a user may set."""

    def fit(
        self, settings: Any, train: Sequence[Example], val: Sequence[Example], context: Context
    ) -> Fitted:
        """Fit on `train`; `val` may choose checkpoints and weights."""

    def restore(self, config: dict[str, Any], tensors: Tensors) -> Detector:
        """The detector whose `state` this was. Raises ValueError if the parts do not fit."""


@dataclass(frozen=True)
class Recipe:
    """A named way to train: a method's module under `core.detectors`, and settings for it.

    `policy` chooses the threshold. A larger training set is thinned to `max_images`.
    An ensemble that names a `lead` member hands the user's settings to it.
    """

    method: str
    summary: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    policy: str = "balanced"
    max_images: int = 20_000
    lead: str | None = None


def labels(examples: Sequence[Example]) -> Flags:
    """True for each fake."""
    return np.fromiter((example.fake for example in examples), bool, len(examples))


def groups(examples: Sequence[Example]) -> NDArray[np.str_]:
    """Each example's group; one without a group is alone in its own."""
    return np.array([example.group or f"#{index}" for index, example in enumerate(examples)])


def typical_quality(examples: Sequence[Example], context: Context) -> int | None:
    """The JPEG quality to give lossless files: the median over the training set's JPEGs."""
    if not context.normalise:
        return None
    return median_low([e.jpeg_quality for e in examples if e.jpeg_quality] or [CAMERA_QUALITY])


class UnreadableSamplesError(FauxlensError):
    """A fit met files that it cannot use. The caller can drop those samples and fit again."""

    def __init__(self, unreadable: Sequence[tuple[Sample, str]]) -> None:
        super().__init__(unreadable)
        self.unreadable = unreadable
        """Each sample with its reason, such as "missing"."""

    def __str__(self) -> str:
        sample, reason = self.unreadable[0]
        others = f" Nor can {counted(len(self.unreadable) - 1, 'other file')}." * (len(self.unreadable) > 1)
        return (
            f"{sample.source!s} cannot be used ({reason}).{others} "
            "Run `fauxlens ingest` to record what changed, then train again."
        )


def require_read(samples: Sequence[Sample], read: Flags) -> None:
    """Stop a fit that would silently go without some of the images on its record."""
    if not read.all():
        raise UnreadableSamplesError([(sample, sample.problem()) for sample in compress(samples, ~read)])
