"""The record that binds a backbone to the way it is shown an image. It needs no torch."""

import hashlib
import shutil
import zlib
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from core.imaging import edits

_FILTERS = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS
# Raise this when the same record would give other features, so that cached ones are not reused.
REVISION = 1


class Extractor(BaseModel):
    """Shows a backbone the central square of an image at `size` pixels, and pools what it answers.

    `layers` names the backbone's modules to read: each gives its class token and its mean over the image, or
    the token alone if the name ends in `:cls`. With none, the vector is the network's own pooled output.
    `crop` is the share of the short side kept. A `partner` is shown the same image, and its features follow.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str
    layers: tuple[str, ...] = ()
    size: int = Field(default=224, ge=14, le=1024)
    crop: float = Field(default=1.0, gt=0, le=1)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)  # ImageNet's
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
    partner: "Extractor | None" = None

    @cached_property
    def key(self) -> str:
        """Its name in the feature cache."""
        record = self.model_dump_json(exclude_none=True)
        return hashlib.sha256(f"{REVISION}{record}".encode()).hexdigest()[:16]

    @property
    def members(self) -> list["Extractor"]:
        """One for each backbone that runs."""
        return [self, *(self.partner.members if self.partner else ())]

    @property
    def decode_side(self) -> int:
        """A JPEG decoded at no less than twice the view gives nearly the same view, far sooner."""
        return max(round(2 * member.size / member.crop) for member in self.members)

    def box(self, width: int, height: int) -> tuple[float, float, float, float]:
        """The part of an image that the backbone sees. A square, so that shape tells it nothing."""
        side = min(width, height) * self.crop
        return (width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2

    def views(self, image: Image.Image) -> list[NDArray[np.uint8]]:
        """The pixels that go into each member's backbone."""
        return [
            np.asarray(image.resize((member.size,) * 2, Image.Resampling.BICUBIC, member.box(*image.size)))
            for member in self.members
        ]


class Degrading(Extractor):
    """Shows the backbone a smaller, recompressed copy instead, such as a website would make."""

    sides: tuple[int, int] = (192, 416)
    qualities: tuple[int, int] = (45, 90)

    def views(self, image: Image.Image) -> list[NDArray[np.uint8]]:
        """The damage is drawn from the pixels alone, so it is the same each time and ignores the label."""
        random = np.random.default_rng(zlib.crc32(image.tobytes()))
        factor = random.uniform(*np.minimum(self.sides, min(image.size))) / min(image.size)
        size = round(image.width * factor), round(image.height * factor)
        smaller = image.resize(size, _FILTERS[random.integers(len(_FILTERS))])
        return super().views(edits.jpeg(smaller, int(random.integers(*self.qualities))))


# What `auto` reads; docs/figures.md says how they were chosen. DINOv2's middle holds texture, and CLIP's late
# class tokens hold style. They miss different generators.
DINO = Extractor(backbone="vit_base_patch14_dinov2.lvd142m", layers=("blocks.4",))
_clip = partial(Extractor, mean=(0.48145466, 0.4578275, 0.40821073), std=(0.26862954, 0.26130258, 0.27577711))
CLIP = {
    "base": _clip(
        backbone="vit_base_patch16_clip_quickgelu_224.openai",
        layers=("blocks.9:cls", "blocks.10:cls"),
        size=176,
    ),
    "large": _clip(
        backbone="vit_large_patch14_clip_quickgelu_224.openai",
        layers=("blocks.13:cls", "blocks.19:cls", "blocks.20:cls"),
    ),
}


def clip_for_hardware() -> Extractor:
    """The large one on a CUDA card. Without NVIDIA's driver, torch is not loaded to find out."""
    if not shutil.which("nvidia-smi"):
        return CLIP["base"]
    from core.features.backbones import device

    return CLIP["large" if device().type == "cuda" else "base"]


def for_hardware() -> Extractor:
    """All that `auto` reads on this machine."""
    return Extractor(**DINO.model_dump(exclude={"partner"}), partner=clip_for_hardware())
