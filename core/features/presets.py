"""The backbones that `auto` reads. docs/figures.md says how they were chosen.

DINOv2's middle holds texture, and CLIP's late class tokens hold style. They miss different generators.
"""

import shutil
from functools import partial

from core.features.extractor import OUTPUT, Backbone, Extractor
from core.features.weights import PINNED


def _pinned(name: str, **fields: object) -> Backbone:
    return Backbone.model_validate({"name": name, "weights": PINNED[name], **fields})


_clip = partial(_pinned, mean=(0.48145466, 0.4578275, 0.40821073), std=(0.26862954, 0.26130258, 0.27577711))

DINOV2_BASE = _pinned("vit_base_patch14_dinov2.lvd142m", layers=("blocks.4",))
CLIP_BASE = _clip(
    "vit_base_patch16_clip_quickgelu_224.openai", layers=("blocks.9:cls", "blocks.10:cls"), size=176
)
CLIP_LARGE = _clip(
    "vit_large_patch14_clip_quickgelu_224.openai", layers=("blocks.13:cls", "blocks.19:cls", "blocks.20:cls")
)
# The middle class tokens hold style. The output comes last: search reads it from the same cache entry.
_WHOLE_PICTURE = {"layers": ("blocks.6:cls", "blocks.8:cls", OUTPUT), "whole": True, "precision": "int8"}
AUTO = Extractor(backbones=(CLIP_BASE.model_copy(update=_WHOLE_PICTURE),))
ON_CPU = Extractor(backbones=(DINOV2_BASE, CLIP_BASE))
ON_CUDA = Extractor(backbones=(DINOV2_BASE, CLIP_LARGE))


def for_hardware() -> Extractor:
    """What `auto` reads on this machine. Without NVIDIA's driver, torch is not loaded to find out."""
    if not shutil.which("nvidia-smi"):
        return ON_CPU
    from core.features.backbones import device

    return ON_CUDA if device().type == "cuda" else ON_CPU
