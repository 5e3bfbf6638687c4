"""Pretrained networks by their timm name, and the device and precision to run them with."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import timm
import torch

from core.errors import FauxlensError
from core.features import weights
from core.features.weights import WeightsFile
from core.parallel import WORKERS_VARIABLE

# For the pickled files that timm names, the safetensors copy that their repositories hold.
_SAFETENSORS = {None: "model.safetensors", "open_clip_pytorch_model.bin": "open_clip_model.safetensors"}
DEVICE_VARIABLE = "FAUXLENS_DEVICE"
# Only CUDA's allocator has an exception of its own; CUDA's driver, MPS and the CPU raise RuntimeError.
_NO_MEMORY = "out of memory", "can't allocate memory", "not enough memory"
_accelerator = threading.RLock()


@cache
def device() -> torch.device:
    """CUDA or Apple's MPS where present, else the CPU, unless the environment names one."""
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    asked = os.environ.get(DEVICE_VARIABLE, "").lower() or best.type
    if asked not in (usable := dict.fromkeys(["cpu", best.type])):
        raise FauxlensError(f"{DEVICE_VARIABLE} is {asked!r}. This machine has: {', '.join(usable)}.")
    return torch.device(asked)


@contextmanager
def using_device() -> Iterator[None]:
    """For all work on the device, from moving the input there to fetching the result.

    An accelerator takes one thread at a time: MPS crashes with more, and CUDA would hold a batch for each.
    """
    on_cpu = device().type == "cpu"
    try:
        with nullcontext() if on_cpu else _accelerator:
            yield
    except RuntimeError as error:
        if not any(words in str(error) for words in _NO_MEMORY):
            raise
        remedy = f"{WORKERS_VARIABLE}=1" if on_cpu else f"{DEVICE_VARIABLE}=cpu"
        raise FauxlensError(
            f"The {device().type.upper()} device ran out of memory. Close other programs that use it, "
            f"lower the `batch` setting if you are fine-tuning, or set {remedy}."
        ) from error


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


def published(name: str) -> timm.models.PretrainedCfg:
    """What timm knows of a backbone's weights, such as the pixel `mean` and `std` of their training."""
    check_name(name)
    try:
        return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise FauxlensError(f"timm has no weights named {name}. Leave out the tag after the dot.") from error


def pin(name: str) -> WeightsFile:
    """The weights to train with: those in the table, or else the ones that a download gives now."""
    if name in weights.PINNED:
        return weights.PINNED[name]
    source = published(name)
    if not source.hf_hub_id:
        raise FauxlensError(f"timm has no weights for {name} on Hugging Face. Set another backbone.")
    file = _SAFETENSORS.get(source.hf_hub_filename) or str(source.hf_hub_filename)
    return weights.latest(source.hf_hub_id, file)


def create(name: str, pretrained: WeightsFile | None, **options: Any) -> Any:
    """A timm network on the CPU, with these weights once they are checked, or else with random ones."""
    check_name(name)
    if pretrained is None:
        return timm.create_model(name, **options)
    weights.fetch(pretrained)
    source = {
        "hf_hub_id": f"{pretrained.repository}@{pretrained.revision}",
        "hf_hub_filename": pretrained.file,
    }
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, **options)
    except (OSError, RuntimeError) as error:
        raise FauxlensError(
            f"{name} cannot load {pretrained.repository}/{pretrained.file}: {str(error).splitlines()[0]}"
        ) from error
