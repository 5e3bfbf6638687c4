"""The backbones that the recipes read."""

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
# With varied training images, DINOv2 beside this CLIP added almost nothing to AUC on new origins.
# The middle class tokens hold style. The output comes last: search reads it from the same cache entry.
_WHOLE_PICTURE = {"layers": ("blocks.6:cls", "blocks.8:cls", OUTPUT), "whole": True, "precision": "int8"}
AUTO = Extractor(backbones=(CLIP_BASE.model_copy(update=_WHOLE_PICTURE),))
