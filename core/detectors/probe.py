"""A linear head on frozen backbones: the method behind `auto` and `dinov2`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, PositiveFloat, PositiveInt

from core.detectors import heads
from core.detectors.heads import Features
from core.detectors.heat_map import heat_map
from core.detectors.protocol import (
    Context,
    Example,
    Fitted,
    Floats,
    Output,
    Strict,
    Tensors,
    groups,
    labels,
    require_read,
    typical_quality,
)
from core.errors import FauxlensError, UsageError
from core.features import presets, weights
from core.features.extraction import extract
from core.features.extractor import Backbone, Editing, Extractor
from core.features.samples import Sample, equalised
from core.imaging import edits
from core.imaging.loader import DecodedImage
from core.stats.ranking import auc_value
from core.stats.sampling import group_folds

CLIP_CHOICES = {
    "auto": [presets.CLIP_BASE],
    "base": [presets.CLIP_BASE],
    "large": [presets.CLIP_LARGE],
    "none": [],
}
# An image is unfamiliar when it lies this many times further from the training set's centre than 99% of it.
FAR = 1.25
# A few held-out origins cannot tell penalties apart whose errors (1 - AUC) are within this factor.
AS_GOOD = 1.15
# Chosen on the starter's folds. With less, a head gains nothing on the user's origins and loses on others.
ADAPTING_PENALTIES = (0.3, 1.0, 3.0)
# A smaller penalty must gain more AUC than this. With ten images a class, one pair put in order gains 0.01.
WORTH_MOVING = 0.0099


class BackboneSettings(Strict):
    """A backbone's timm name and its view; see `Backbone`. What is unset is DINOv2-Base's."""

    backbone: str | None = None
    layers: tuple[str, ...] | None = None
    size: int = Field(default=presets.DINOV2_BASE.size, ge=32, le=1024)
    crop: float = Field(default=presets.DINOV2_BASE.crop, gt=0, le=1)


class ProbeSettings(BackboneSettings):
    """The backbones, the head, and the penalties to choose among.

    `clip` adds a preset to the list of backbones, and `extra_backbones` adds any others.
    `equalise` gives lossless files one JPEG pass. `steady` makes a ridge head ignore edits, from copies of
    a quarter of the images or of `edited_copies`, whichever is more. For `origin_offsets`, see `heads.ridge`.
    """

    clip: Literal["auto", "base", "large", "none"] = "none"
    extra_backbones: tuple[BackboneSettings, ...] = ()
    equalise: bool = True
    steady: bool = True
    edited_copies: PositiveInt = 250  # on 1,071 images, 400 gain at most 0.002 of AUC on edited ones
    origin_offsets: bool = False
    start: Literal["auto", "starter", "scratch"] = "auto"
    head: Literal["ridge", "logistic"] = "ridge"
    penalties: tuple[PositiveFloat, ...] = Field(default=(0.1, 0.3, 1.0, 3.0), min_length=1)

    @property
    def clip_alone(self) -> bool:
        """Whether `auto`'s own CLIP comes first, because no setting describes another first backbone."""
        return self.clip in ("auto", "base") and self.model_fields_set.isdisjoint(
            BackboneSettings.model_fields
        )

    @property
    def like_the_starter(self) -> bool:
        return self.clip_alone and not self.extra_backbones and self.head == "ridge"


SETTINGS = ProbeSettings


class ProbeConfig(Strict):
    """What a bundle records besides its arrays. Beyond the distance `reach`, images are unfamiliar."""

    extractor: Extractor
    jpeg_quality: int | None = Field(ge=1, le=100)
    penalties: list[float]
    bias: float
    reach: float


@dataclass(frozen=True)
class Probe:
    config: ProbeConfig
    weights: Floats
    centre: Features
    spread: Features
    axes: heads.Axes | None = None
    """Its training set's `heads.principal_axes`. Only `adapt` reads them, so only the starter has them."""

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        features = extract(self.config.extractor, samples, self.config.jpeg_quality, context.cache_dir)
        if not features.size:
            return Output(np.full(len(samples), np.nan))
        if features.shape[1] != len(self.weights):
            raise FauxlensError(
                f"The model's architecture is wrong: its backbones give "
                f"{features.shape[1]} features, and its head takes {len(self.weights)}. Train it again."
            )
        far = _distance(features, self.centre, self.spread) > self.config.reach
        return Output(features @ self.weights + self.config.bias, far)

    def explain(self, sample: Sample, context: Context) -> NDArray[np.float32]:
        """Each region's push towards fake. Its mean over the part that is seen is the image's logit."""
        extractor = self.config.extractor
        picture = sample.load(extractor.decode_side)
        image = edits.shrink(equalised(picture, self.config.jpeg_quality), 2 * extractor.decode_side)

        def score(copies: Iterable[Image.Image]) -> Floats:
            pictures = (DecodedImage(copy, picture.format, *copy.size, lossless=False) for copy in copies)
            return self.score(list(map(Sample.of, pictures)), context).logits

        logit = self.score([sample], context).logits[0]
        return heat_map(image, extractor.backbones[0].box(image), logit, score)

    def state(self) -> tuple[dict[str, Any], Tensors]:
        arrays: Tensors = {"weights": self.weights, "centre": self.centre, "spread": self.spread}
        arrays |= {} if self.axes is None else {"axes": self.axes}
        return self.config.model_dump(mode="json"), arrays


def fit(
    settings: ProbeSettings, train: Sequence[Example], val: Sequence[Example], context: Context
) -> Fitted:
    """Average the heads whose penalties do best on origins, or else groups, held out of the training set."""
    if settings.start == "starter":
        raise UsageError(
            "Only `fauxlens train` with `auto`'s own backbone and head can start from the starter. "
            "Leave out the setting `start`."
        )
    extractor = _extractor(settings)
    quality = typical_quality(train, context) if settings.equalise else None
    table = _table(train, extractor, quality, settings, context)
    ridge = partial(heads.ridge, offsets=settings.origin_offsets)
    head, fake = ridge if settings.head == "ridge" else heads.logistic, table.fake

    by_group = group_folds(fake, groups(train), context.seed)
    by_origin = group_folds(fake, np.char.add(fake.astype(str), table.origins), context.seed)
    kept, history = list(settings.penalties), []
    folds = by_group if by_origin is None else by_origin
    if len(kept) > 1 and folds is not None:
        aucs = [auc_value(logits, fake) for logits in heads.out_of_fold(head, table, kept, folds).T]
        history = [{"penalty": penalty, "auc": auc} for penalty, auc in zip(kept, aucs, strict=True)]
        kept = [row["penalty"] for row in history if 1 - row["auc"] <= AS_GOOD * (1 - max(aucs))]

    coefficients, biases = head(table, kept)
    centre, spread = heads.moments(table.features)
    reach = _reach(table.features, centre, spread)
    config = ProbeConfig(
        extractor=extractor, jpeg_quality=quality, penalties=kept, bias=biases.mean(), reach=reach
    )
    unseen = None if by_group is None else heads.out_of_fold(head, table, kept, by_group).mean(1)
    return Fitted(Probe(config, coefficients.mean(1), centre, spread), unseen, history)


def adapt(start: Probe, settings: ProbeSettings, train: Sequence[Example], context: Context) -> Fitted:
    """Correct another probe's head where it errs on `train`.

    The penalty sets how far the head moves. It is the largest that does about as well as any on held-out
    groups, because those cannot show what a longer move loses on other origins.
    """
    quality = typical_quality(train, context) if settings.equalise else None
    table = _table(train, start.config.extractor, quality, settings, context)
    origin = heads.Start(start.weights, start.spread, start.axes)
    head = partial(heads.ridge, start=origin, offsets=settings.origin_offsets)
    penalties = settings.penalties if "penalties" in settings.model_fields_set else ADAPTING_PENALTIES
    penalty, unseen, history = max(penalties), None, []
    if (folds := group_folds(table.fake, groups(train), context.seed)) is not None:
        logits = heads.out_of_fold(head, table, penalties, folds).T
        aucs = [auc_value(scores, table.fake) for scores in logits]
        history = [{"penalty": tried, "auc": auc} for tried, auc in zip(penalties, aucs, strict=True)]
        penalty = max(row["penalty"] for row in history if row["auc"] >= max(aucs) - WORTH_MOVING)
        unseen = logits[penalties.index(penalty)]
    coefficients, biases = head(table, [penalty])
    reach = max(start.config.reach, _reach(table.features, start.centre, start.spread))
    config = ProbeConfig(
        extractor=start.config.extractor,
        jpeg_quality=quality,
        penalties=[penalty],
        bias=biases[0],
        reach=reach,
    )
    return Fitted(Probe(config, coefficients[:, 0], start.centre, start.spread), unseen, history)


def restore(config: dict[str, Any], tensors: Tensors) -> Probe:
    head, centre, spread = (tensors[name] for name in ("weights", "centre", "spread"))
    if head.ndim != 1 or not head.shape == centre.shape == spread.shape:
        raise ValueError("the head's arrays differ in shape")
    probe = Probe(ProbeConfig.model_validate(config), head, centre, spread, tensors.get("axes"))
    for backbone in probe.config.extractor.backbones:
        if backbone.weights:
            weights.check(backbone.weights)
    return probe


def _table(
    train: Sequence[Example],
    extractor: Extractor,
    quality: int | None,
    settings: ProbeSettings,
    context: Context,
) -> heads.TrainingTable:
    samples = [example.sample for example in train]
    features, paired = extract(extractor, samples, quality, context.cache_dir), np.zeros(len(train), bool)
    require_read(samples, np.asarray(np.isfinite(features).any(1)))
    changes = features[:0]
    if settings.steady and settings.head == "ridge":
        # Drawn by key, so that a set that grows finds most of its copies in the cache.
        order = np.argsort([sample.key or "" for sample in samples], kind="stable")
        paired[order[: max(settings.edited_copies, len(train) // 4)]] = True
        editing = Editing(backbones=extractor.backbones)
        copies = extract(editing, list(compress(samples, paired)), quality, context.cache_dir)
        # An image whose file has gone is trained on from the cache, with or without an edited copy.
        paired[paired] = made = np.isfinite(copies).any(1)
        if paired.any():
            changes = copies[made] - features[paired]
    return heads.TrainingTable(features, labels(train), np.array([e.origin for e in train]), paired, changes)


def _extractor(settings: ProbeSettings) -> Extractor:
    extra = map(_backbone, settings.extra_backbones)
    if settings.clip_alone:
        return Extractor(backbones=(*presets.AUTO.backbones, *extra))
    clip = [] if settings.clip == "auto" and settings.backbone else CLIP_CHOICES[settings.clip]
    return Extractor(backbones=(_backbone(settings), *clip, *extra))


def _backbone(settings: BackboneSettings) -> Backbone:
    """Any backbone but the default brings its own mean and deviation, and is read at its output."""
    view = settings.model_dump(include={"layers", "size", "crop"}, exclude_none=True)
    if settings.backbone is None or settings.backbone == presets.DINOV2_BASE.name:
        return presets.DINOV2_BASE.model_copy(update=view)
    from core.features.backbones import pin, published

    source = published(settings.backbone)
    view |= {"mean": source.mean, "std": source.std}
    return Backbone(name=settings.backbone, weights=pin(settings.backbone), **view)


def _reach(features: Features, centre: Features, spread: Features) -> float:
    return FAR * float(np.quantile(_distance(features, centre, spread), 0.99))


def _distance(features: Features, centre: Features, spread: Features) -> Features:
    """The mean size of an image's standardised features."""
    distance: Features = np.abs((features - centre) / spread).mean(1)
    return distance
