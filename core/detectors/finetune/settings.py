"""What a fine-tuned model records about itself, and what a recipe or a user may set."""

from typing import Literal

from pydantic import Field, PositiveFloat

from core.detectors.protocol import Strict

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MIN_SIZE, MAX_SIZE = 16, 1024

Schedule = Literal["constant", "step", "plateau", "one-cycle"]


class Architecture(Strict):
    """A timm network with a one-logit head."""

    backbone: str = "resnet18.a1_in1k"
    head_width: int = Field(default=0, ge=0, le=8192)
    """Above 0, the head has a hidden layer of this width, with batch norm, ReLU and dropout."""
    head_dropout: float = Field(default=0.0, ge=0, lt=1)
    small_images: bool = False
    """Reshape a ResNet for thumbnails: the stem keeps every pixel, and the last stage is dropped."""


class Preprocessing(Strict):
    """How a picture becomes a network's square input."""

    size: int = Field(ge=MIN_SIZE, le=MAX_SIZE)
    short_side: int | None = Field(default=None, ge=MIN_SIZE, le=2 * MAX_SIZE)
    """Scale to this short side and crop the centre. Without it the whole picture is squashed."""
    mean: tuple[float, ...] = Field(default=IMAGENET_MEAN, min_length=3, max_length=3)
    std: tuple[PositiveFloat, ...] = Field(default=IMAGENET_STD, min_length=3, max_length=3)
    jpeg_quality: int | None = Field(default=None, ge=1, le=100)
    """The JPEG pass that lossless files get first."""
    mirror: bool = False
    """Average the score with that of the mirror image."""


class FinetuneSettings(Architecture):
    """An optional stage for the head alone, then one for `layers` too. docs/recipes.md explains each."""

    pretrained: bool = True
    size: int | None = Field(default=None, ge=MIN_SIZE, le=MAX_SIZE)
    crop: bool = False
    equalise: bool = False
    mirror: bool = False

    flip: bool = True
    shift: int = Field(default=0, ge=0, lt=MIN_SIZE)
    jitter: float = Field(default=0.0, ge=0, le=1)
    hue: float = Field(default=0.0, ge=0, le=0.5)

    head_epochs: int = Field(default=0, ge=0)
    head_rate: PositiveFloat = 1e-3
    head_schedule: Schedule = "constant"
    epochs: int = Field(default=10, ge=0)
    rate: PositiveFloat = 1e-4
    schedule: Schedule = "constant"
    layers: tuple[str, ...] = ()
    join: bool = False

    optimiser: Literal["adam", "adamw", "muon"] = "adam"
    weight_decay: float = Field(default=0.0, ge=0)
    batch: int = Field(default=32, ge=2)
    balance: bool = False
    patience: int | None = Field(default=None, ge=1)
    monitor: Literal["val_accuracy", "val_f1", "last"] = "val_accuracy"
    seed: int = Field(default=0, ge=0)
    mixed_precision: bool = True
