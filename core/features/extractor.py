"""The records that bind backbones to the way that they are shown an image. They need no torch."""

import hashlib
import json
import zlib
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from core.features.frames import Box, inside_frame
from core.features.weights import PINNED, WeightsFile
from core.imaging import edits

_FILTERS = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS
TOKEN_ONLY, MEAN_ONLY, OUTPUT = ":cls", ":mean", "output"
# Raise this when the same record would give other features, so that cached ones are not reused.
REVISION = 1
# These fields join the name in the feature cache only where they are set, so that older names hold.
_LATER = {"whole", "precision"}


class Backbone(BaseModel):
    """A timm network that is shown a square view of an image, at `size` pixels.

    `layers` names the modules to read: each gives its class token and its mean over the image, or one
    of them if the name ends in `:cls` or `:mean`. With none, the vector is the network's own pooled output.
    The view is the central square, with `crop` as the share of the short side kept; with `whole` it is
    everything inside a plain frame. Without `weights`, timm's newest ones are used unchecked.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    layers: tuple[str, ...] = ()
    size: int = Field(default=224, ge=14, le=1024)
    crop: float = Field(default=1.0, gt=0, le=1)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)  # ImageNet's
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
    weights: WeightsFile | None
    whole: bool = False
    precision: Literal["float", "int8"] = "float"

    def box(self, image: Image.Image) -> Box:
        """The part of an image that the network sees."""
        if self.whole:
            return inside_frame(image)
        width, height = image.size
        side = min(width, height) * self.crop
        return (width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2

    def view(self, image: Image.Image) -> NDArray[np.uint8]:
        """The pixels that go into the network."""
        return np.asarray(image.resize((self.size,) * 2, Image.Resampling.BICUBIC, self.box(image)))


class Extractor(BaseModel):
    """Shows an image to each of its backbones, and joins their features in that order."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backbones: tuple[Backbone, ...] = Field(min_length=1)

    @cached_property
    def key(self) -> str:
        """Its name in the feature cache.

        The text that is hashed must keep its form: features of files that have gone cannot be computed again.
        """
        record: dict[str, Any] = {}
        for backbone in reversed(self.backbones):
            fields = {"backbone": backbone.name, **backbone.model_dump(exclude={"name", "weights", *_LATER})}
            fields |= backbone.model_dump(include=_LATER, exclude_defaults=True)
            if backbone.weights and backbone.weights != PINNED.get(backbone.name):
                fields["sha256"] = backbone.weights.sha256
            record = fields | ({"partner": record} if record else {})
        text = json.dumps(record | self.model_dump(exclude={"backbones"}), separators=(",", ":"))
        return hashlib.sha256(f"{REVISION}{text}".encode()).hexdigest()[:16]

    @property
    def decode_side(self) -> int:
        """A JPEG decoded at no less than twice the view gives nearly the same view, far sooner."""
        return max(round(2 * backbone.size / backbone.crop) for backbone in self.backbones)

    def views(self, image: Image.Image) -> list[NDArray[np.uint8]]:
        """The pixels that go into each backbone."""
        return [backbone.view(image) for backbone in self.backbones]


class Editing(Extractor):
    """Shows the backbones an edited copy instead: cropped, and perhaps grey, or smaller and recompressed."""

    crops: tuple[float, float] = (0.45, 1)
    widest: float = 1.73
    grey_share: float = 0.3
    degraded_share: float = 0.5
    sides: tuple[int, int] = (192, 416)
    qualities: tuple[int, int] = (45, 90)

    @property
    def decode_side(self) -> int:
        return 2 * super().decode_side

    def views(self, image: Image.Image) -> list[NDArray[np.uint8]]:
        """The edits are drawn from the pixels alone, so they are the same each time and ignore the label."""
        random = np.random.default_rng(zlib.crc32(image.tobytes()))
        image = self._cropped(image, random)
        if random.random() < self.grey_share:
            image = image.convert("L").convert("RGB")
        return super().views(
            self._degraded(image, random) if random.random() < self.degraded_share else image
        )

    def _cropped(self, image: Image.Image, random: np.random.Generator) -> Image.Image:
        """The window's shape ignores the image's, so that a head cannot learn that fakes are square."""
        aspect = self.widest ** random.uniform(-1, 1)
        side = min(image.width, image.height * aspect) * random.uniform(*self.crops)
        width, height = max(1, round(side)), max(1, round(side / aspect))
        left, top = random.integers([image.width - width + 1, image.height - height + 1]).tolist()
        return image.crop((left, top, left + width, top + height))

    def _degraded(self, image: Image.Image, random: np.random.Generator) -> Image.Image:
        factor = random.uniform(*np.minimum(self.sides, min(image.size))) / min(image.size)
        size = round(image.width * factor), round(image.height * factor)
        smaller = image.resize(size, _FILTERS[random.integers(len(_FILTERS))])
        return edits.jpeg(smaller, int(random.integers(*self.qualities)))
