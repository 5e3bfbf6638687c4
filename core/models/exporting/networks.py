"""The networks that run in torch, as float32 ONNX graphs from bytes [1, size, size, 3] to [1, feature]."""

import copy
import logging
import warnings
from collections.abc import Callable
from functools import partial

import onnx
import torch
from torch import Tensor, nn

from core.detectors.finetune.network import Network
from core.errors import FauxlensError
from core.features import backbones, network
from core.features.extractor import Backbone
from core.features.graph import OPSET


def frozen(backbone: Backbone) -> onnx.ModelProto:
    """A probe's backbone, which gives its features."""
    hooked = network.hooked(backbone)
    features = partial(network.pooled, hooked, backbone, dtype=torch.float32)
    return _traced(backbone.name, hooked, features, backbone.size)


def fine_tuned(trained: Network) -> onnx.ModelProto:
    """A whole network, whose one feature is its logit."""
    with backbones.using_device():
        plain = copy.deepcopy(trained).cpu()
    plain.precision = torch.float32

    def logit(pixels: Tensor) -> Tensor:
        batch = pixels.permute(0, 3, 1, 2).float()
        views = torch.cat([batch, batch.flip(3)]) if plain.preprocessing.mirror else batch
        return torch.mean(plain(views)).reshape(1, 1)

    return _traced(plain.architecture.backbone, plain, logit, plain.preprocessing.size)


class _Function(nn.Module):
    """The exporter takes a module, which must own the weights that the function uses."""

    def __init__(self, weights: nn.Module, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.weights, self.function = weights, function

    def forward(self, pixels: Tensor) -> Tensor:
        return self.function(pixels)


def _traced(
    name: str, weights: nn.Module, function: Callable[[Tensor], Tensor], size: int
) -> onnx.ModelProto:
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # about torch's own internals
            module = _Function(weights, function).eval()
            program = torch.onnx.export(module, (example,), opset_version=OPSET, verbose=False)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise FauxlensError(f"torch cannot write the backbone {name} as ONNX: {cause}") from error
    assert program is not None
    return program.model_proto
