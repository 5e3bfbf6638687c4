"""Running a frozen backbone in torch, only as deep as the layers that are read."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray

from core.errors import FauxlensError
from core.features import backbones
from core.features.extractor import MEAN_ONLY, OUTPUT, TOKEN_ONLY, Backbone, Extractor

_loading = threading.Lock()
_pass = threading.local()  # what this thread's forward pass has read so far


class _DeepEnoughError(Exception):
    """Ends a forward pass once every layer has been read."""


def batch_size(extractor: Extractor) -> int:
    """Four views of 224 px keep a core's work in its cache; an accelerator wants many."""
    side = max(backbone.size for backbone in extractor.backbones)
    return max(1, (4 if backbones.device().type == "cpu" else 32) * 224**2 // side**2)


@contextmanager
def one_thread_each(batches: int) -> Iterator[None]:
    """Whole batches side by side, one to a core, beat sharing each batch's operations among the cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if batches > 1 else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@torch.inference_mode()
def features(backbone: Backbone, views: NDArray[np.uint8]) -> NDArray[np.float32]:
    """One vector for each view."""
    dtype = backbones.fast_dtype()
    with backbones.using_device(), _loading:
        network = _network(backbone, dtype)
    try:
        with backbones.using_device():
            return pooled(network, backbone, torch.tensor(views).to(backbones.device()), dtype).cpu().numpy()
    except (AssertionError, LookupError, RuntimeError) as error:
        raise FauxlensError(
            f"{backbone.name} cannot be read at {backbone.size} px and {list(backbone.layers)}: "
            f"{error}. Change the `size` or `layers` setting."
        ) from error


def pooled(network: Any, backbone: Backbone, views: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """The vectors that a network from `hooked` gives for bytes shaped [image, row, column, colour]."""
    return torch.cat(
        [part.mean(1, dtype=torch.float32) for part in _parts(network, backbone, views, dtype)], 1
    )


def _parts(network: Any, backbone: Backbone, views: torch.Tensor, dtype: torch.dtype) -> list[torch.Tensor]:
    """Each layer's class token, if it has one, and its answer at each place: [image, place, channel]."""
    pixels = views / 255
    pixels = (pixels - pixels.new_tensor(backbone.mean)) / pixels.new_tensor(backbone.std)
    pixels = pixels.permute(0, 3, 1, 2).to(dtype)
    if not backbone.layers:
        return [network(pixels)[:, None]]
    read = _pass.read = {}
    with suppress(_DeepEnoughError):
        network(pixels)
    del _pass.read
    found, prefix = [], getattr(network, "num_prefix_tokens", 0)
    for name in backbone.layers:
        tokens = read[name]
        if name == OUTPUT:
            found.append(tokens[:, None])
            continue
        if tokens.ndim != 3:
            channels_last = getattr(network, "output_fmt", "") == "NHWC"
            tokens = tokens.flatten(1, 2) if channels_last else tokens.flatten(2).mT
        # Normalised, so that the few tokens with huge values do not drown the mean.
        tokens = torch.layer_norm(tokens, tokens.shape[-1:])
        if prefix and not name.endswith(MEAN_ONLY):
            found.append(tokens[:, :1])
        if not name.endswith(TOKEN_ONLY):
            found.append(tokens[:, prefix:])
    return found


def hooked(backbone: Backbone) -> Any:
    """The network on the CPU, ready for `pooled`."""
    # Drawing random weights, only to overwrite them, is two thirds of the time that a ViT takes to load.
    plain_vit = timm.models.is_model_in_modules(backbone.name, ["vision_transformer"])
    options: dict[str, Any] = {"weight_init": "skip"} if plain_vit else {}
    options |= {} if OUTPUT in backbone.layers else {"num_classes": 0}
    weights = backbone.weights or backbones.pin(backbone.name)
    network = backbones.create(backbone.name, weights, **options)
    if hasattr(network, "set_input_size"):
        network.set_input_size(img_size=(backbone.size, backbone.size))
    modules = dict(network.named_modules())
    if getattr(network, "num_prefix_tokens", 0):
        modules |= {name + end: module for name, module in modules.items() for end in (TOKEN_ONLY, MEAN_ONLY)}
    modules[OUTPUT] = network
    for name in backbone.layers:
        if name not in modules:
            raise FauxlensError(
                f"{backbone.name} has no layer {name!r}. Set `layers` to its modules' names, or to []."
            )
        modules[name].register_forward_hook(partial(_read, name, len(set(backbone.layers))))
    return network.eval()


@lru_cache(maxsize=4)
def _network(backbone: Backbone, dtype: torch.dtype) -> Any:
    network = hooked(backbone)
    if backbones.device().type == "cpu" and dtype == torch.bfloat16:
        for module in network.modules():
            if hasattr(module, "fused_attn"):
                module.fused_attn = False  # torch's fused CPU kernel takes twice as long in bfloat16
    return network.to(backbones.device(), dtype)


def _read(name: str, wanted: int, _module: object, _inputs: object, output: torch.Tensor) -> None:
    _pass.read[name] = output
    # An exception would break the ONNX exporter, which drops the unused layers by itself.
    if len(_pass.read) == wanted and not torch.compiler.is_exporting():
        raise _DeepEnoughError
