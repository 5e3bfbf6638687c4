"""A linear head on frozen backbones: the method behind `auto` and `dinov2`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, PositiveFloat

from core.detectors import heads
from core.detectors.heads import Features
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
from core.errors import FauxlensError
from core.features import presets, weights
from core.features.extraction import extract
from core.features.extractor import Backbone, Degrading, Extractor
from core.features.samples import Sample, equalised
from core.stats.ranking import auc_value
from core.stats.sampling import group_folds

HEADS: dict[str, heads.Head] = {"ridge": heads.ridge, "logistic": heads.logistic}
CLIP_CHOICES = {"base": [presets.CLIP_BASE], "large": [presets.CLIP_LARGE]}
# An image is unfamiliar when it lies this many times further from the training set's centre than 99% of it.
FAR = 1.25
# A few held-out origins cannot tell penalties apart whose errors (1 - AUC) are within this factor.
AS_GOOD = 1.15
# A quarter of the training images get a degraded copy, and at least this many.
MIN_PAIRS = 400


class BackboneSettings(Strict):
    """A backbone's timm name and its view; see `Backbone`. What is unset comes from `auto`'s first one."""

    backbone: str | None = None
    layers: tuple[str, ...] | None = None
    size: int = Field(default=presets.DINOV2_BASE.size, ge=32, le=1024)
    crop: float = Field(default=presets.DINOV2_BASE.crop, gt=0, le=1)


class ProbeSettings(BackboneSettings):
    """The backbones, the head, and the penalties to choose among.

    `clip` adds a preset to the list of backbones, and `extra_backbones` adds any others.
    `equalise` gives lossless files one JPEG pass. `steady` makes a ridge head ignore size and quality.
    """

    clip: Literal["auto", "base", "large", "none"] = "none"
    extra_backbones: tuple[BackboneSettings, ...] = ()
    equalise: bool = True
    steady: bool = True
    head: Literal["ridge", "logistic"] = "ridge"
    penalties: tuple[PositiveFloat, ...] = Field(default=(0.1, 0.3, 1.0, 3.0), min_length=1)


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

    def explain(self, sample: Sample, context: Context) -> NDArray[np.float32] | None:
        """Each place's push towards fake, over the whole image; zero outside the square that is seen."""
        from core.features import network

        extractor = self.config.extractor
        image = equalised(sample.load(extractor.decode_side), self.config.jpeg_quality)
        parts = [x[0].float().cpu().numpy() for x in network.places(extractor, [extractor.views(image)])]
        counts = {len(part) for part in parts} - {1}
        if len(counts) != 1 or any(backbone.spatial for backbone in extractor.backbones[1:]):
            return None
        # A class token has no place, so its share is spread evenly.
        places = np.hstack([np.broadcast_to(part, (max(counts), part.shape[1])) for part in parts])
        pushes = (places @ self.weights + self.config.bias).astype(np.float32)
        grid = Image.fromarray(pushes.reshape(round(len(pushes) ** 0.5), -1))
        canvas = Image.new("F", [max(1, round(side * 128 / max(image.size))) for side in image.size])
        left, top, right, bottom = map(round, extractor.backbones[0].box(canvas))
        size = max(1, right - left), max(1, bottom - top)
        canvas.paste(grid.resize(size, Image.Resampling.BILINEAR), (left, top))
        return np.asarray(canvas)

    def state(self) -> tuple[dict[str, Any], Tensors]:
        arrays: Tensors = {"weights": self.weights, "centre": self.centre, "spread": self.spread}
        return self.config.model_dump(mode="json"), arrays


def fit(
    settings: ProbeSettings, train: Sequence[Example], val: Sequence[Example], context: Context
) -> Fitted:
    """Average the heads whose penalties do best on origins, or else groups, held out of the training set."""
    extractor = _extractor(settings)
    quality = typical_quality(train, context) if settings.equalise else None
    table = _table(train, extractor, quality, settings.steady and settings.head == "ridge", context)
    head, features, fake = HEADS[settings.head], table.features, table.fake

    by_group = group_folds(fake, groups(train), context.seed)
    by_origin = group_folds(fake, np.char.add(fake.astype(str), table.origins), context.seed)
    kept, history = list(settings.penalties), []
    folds = by_group if by_origin is None else by_origin
    if len(kept) > 1 and folds is not None:
        aucs = [auc_value(logits, fake) for logits in heads.out_of_fold(head, table, kept, folds).T]
        history = [{"penalty": penalty, "auc": auc} for penalty, auc in zip(kept, aucs, strict=True)]
        kept = [row["penalty"] for row in history if 1 - row["auc"] <= AS_GOOD * (1 - max(aucs))]

    coefficients, biases = head(table, kept)
    centre, spread = heads.moments(features)
    reach = FAR * float(np.quantile(_distance(features, centre, spread), 0.99))
    config = ProbeConfig(
        extractor=extractor, jpeg_quality=quality, penalties=kept, bias=biases.mean(), reach=reach
    )
    unseen = None if by_group is None else heads.out_of_fold(head, table, kept, by_group).mean(1)
    return Fitted(Probe(config, coefficients.mean(1), centre, spread), unseen, history)


def restore(config: dict[str, Any], tensors: Tensors) -> Probe:
    arrays = [tensors[name] for name in ("weights", "centre", "spread")]
    if len({array.shape for array in arrays}) > 1 or arrays[0].ndim != 1:
        raise ValueError("the head's arrays differ in shape")
    probe = Probe(ProbeConfig.model_validate(config), *arrays)
    for backbone in probe.config.extractor.backbones:
        if backbone.weights:
            weights.check(backbone.weights)
    return probe


def _table(
    train: Sequence[Example], extractor: Extractor, quality: int | None, steady: bool, context: Context
) -> heads.TrainingTable:
    samples = [example.sample for example in train]
    features, paired = extract(extractor, samples, quality, context.cache_dir), np.zeros(len(train), bool)
    require_read(samples, np.asarray(np.isfinite(features).any(1)))
    changes = features[:0]
    if steady:
        # Drawn by key, so that a set that grows finds most of its copies in the cache.
        order = np.argsort([sample.key or "" for sample in samples], kind="stable")
        paired[order[: max(MIN_PAIRS, len(train) // 4)]] = True
        degrading = Degrading(backbones=extractor.backbones)
        copies = extract(degrading, list(compress(samples, paired)), quality, context.cache_dir)
        # An image whose file has gone is trained on from the cache, with or without a degraded copy.
        paired[paired] = made = np.isfinite(copies).any(1)
        if paired.any():
            changes = copies[made] - features[paired]
    return heads.TrainingTable(features, labels(train), np.array([e.origin for e in train]), paired, changes)


def _extractor(settings: ProbeSettings) -> Extractor:
    """`clip=auto` takes the rest of the hardware's list, unless the user has named the first backbone."""
    by_hardware = settings.clip == "auto" and not settings.backbone
    preset = presets.for_hardware().backbones[1:] if by_hardware else CLIP_CHOICES.get(settings.clip, [])
    return Extractor(backbones=(_backbone(settings), *preset, *map(_backbone, settings.extra_backbones)))


def _backbone(settings: BackboneSettings) -> Backbone:
    """Any backbone but the default brings its own mean and deviation, and is read at its output."""
    view = settings.model_dump(include={"layers", "size", "crop"}, exclude_none=True)
    if settings.backbone is None or settings.backbone == presets.DINOV2_BASE.name:
        return presets.DINOV2_BASE.model_copy(update=view)
    from core.features.backbones import pin, published

    source = published(settings.backbone)
    view |= {"mean": source.mean, "std": source.std}
    return Backbone(name=settings.backbone, weights=pin(settings.backbone), **view)


def _distance(features: Features, centre: Features, spread: Features) -> Features:
    """The mean size of an image's standardised features."""
    distance: Features = np.abs((features - centre) / spread).mean(1)
    return distance
