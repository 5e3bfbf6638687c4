"""Pretrained networks by their timm name, and the device and precision to run them with."""

from functools import cache
from typing import Any

import timm
import torch

from core.errors import FauxlensError
from core.features.extractor import CLIP


@cache
def device() -> torch.device:
    """CUDA or Apple's MPS where present, else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def fast_dtype() -> torch.dtype:
    """bfloat16 where the hardware has instructions for it; emulating it is slower than float32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def check_name(name: str) -> None:
    """Refuse anything but a network that timm itself defines, such as a path or an address."""
    if not timm.is_model(name):
        raise FauxlensError(f"timm has no backbone named {name!r}. Give a name such as resnet18.a1_in1k.")


def create(name: str, *, pretrained: bool = True, **options: Any) -> Any:
    """A timm network on the CPU. Its weights are downloaded on first use."""
    check_name(name)
    if name in (clip.backbone for clip in CLIP.values()):  # timm would ask for the pickled copy
        options["pretrained_cfg_overlay"] = {"hf_hub_filename": "open_clip_model.safetensors"}
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise FauxlensError(
            f"The weights of {name} could not be loaded: {str(error).splitlines()[0]} "
            "They are downloaded once from Hugging Face. Check the connection, or copy "
            "~/.cache/huggingface from a machine that has them."
        ) from error


def normalisation(name: str) -> dict[str, Any]:
    """The pixel `mean` and `std` that a backbone's weights were trained with."""
    check_name(name)
    try:
        return {key: timm.get_pretrained_cfg_value(name, key) for key in ("mean", "std")}
    except RuntimeError as error:
        raise FauxlensError(f"timm has no weights named {name!r}: {error}") from error
