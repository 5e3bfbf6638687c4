"""A timm backbone under a one-logit head, taking 8-bit pixels."""

from typing import Any

import torch
from timm.models import ResNet
from torch import Tensor, nn

from core.detectors.finetune.settings import Architecture, Preprocessing
from core.errors import FauxlensError
from core.features import backbones
from core.features.weights import WeightsFile


class Network(nn.Module):
    """Scales pixels, runs the backbone in `precision`, and the head in float32."""

    def __init__(
        self, architecture: Architecture, preprocessing: Preprocessing, pretrained: WeightsFile | None
    ) -> None:
        super().__init__()
        self.architecture, self.preprocessing = architecture, preprocessing
        # bfloat16 moves a full ResNet-50's probabilities by up to 0.13, but a thumbnail network's by 0.01.
        self.scoring_precision = backbones.fast_dtype() if architecture.small_images else torch.float32
        self.precision = self.scoring_precision
        self.backbone = _backbone(architecture, preprocessing.size, pretrained)
        self.head = _head(architecture, _feature_count(self.backbone, architecture, preprocessing.size))
        self.mean = nn.Buffer(255 * torch.tensor(preprocessing.mean).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(255 * torch.tensor(preprocessing.std).view(3, 1, 1), persistent=False)
        self.to(backbones.device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pixels: Tensor) -> Tensor:
        """Log-odds of fake for a batch shaped [n, 3, size, size], with values from 0 to 255."""
        scaled = (pixels.to(self.mean.device) - self.mean) / self.std
        with torch.autocast(scaled.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            features = self.backbone(scaled.contiguous(memory_format=torch.channels_last))
        logits: Tensor = self.head(features.float())
        return logits[:, 0]


def _backbone(architecture: Architecture, size: int, pretrained: WeightsFile | None) -> Any:
    name = architecture.backbone
    try:  # transformers are built for one input size; convolutional networks do not take the argument
        backbone = backbones.create(name, pretrained, num_classes=0, img_size=size)
    except TypeError:
        backbone = backbones.create(name, pretrained, num_classes=0)
    if architecture.small_images:
        if not isinstance(backbone, ResNet) or not isinstance(backbone.conv1, nn.Conv2d):
            raise FauxlensError(f"{name} is not a plain ResNet; set small_images to false to use it.")
        backbone.conv1.stride = (1, 1)
        backbone.conv1.weight.data = halved(backbone.conv1.weight.data)
        # Pooling first leaves batch norm and ReLU a quarter of the values.
        backbone.conv1 = nn.Sequential(backbone.conv1, backbone.maxpool)
        backbone.maxpool = backbone.layer4 = nn.Identity()  # type: ignore[assignment]
    return backbone


def halved(kernels: Tensor) -> Tensor:
    """Kernels that answer an image as these, at stride 2, answer it enlarged to twice its size."""
    side = kernels.shape[-1]
    enlarged = nn.functional.interpolate(torch.eye(side)[None], scale_factor=2, mode="linear")[0]
    shares = enlarged[:, side // 2 :][:, :side]
    return shares @ kernels @ shares.T


def _feature_count(backbone: nn.Module, architecture: Architecture, size: int) -> int:
    try:
        with torch.no_grad():
            return int(backbone.eval()(torch.zeros(1, 3, size, size)).shape[1])
    except (RuntimeError, AssertionError) as error:
        raise FauxlensError(
            f"{architecture.backbone} cannot take images of {size} px ({error}). Set another size."
        ) from error


def _head(architecture: Architecture, features: int) -> nn.Module:
    if not (width := architecture.head_width):
        return nn.Linear(features, 1)
    dropout = nn.Dropout(architecture.head_dropout)
    return nn.Sequential(
        nn.Linear(features, width), nn.BatchNorm1d(width), nn.ReLU(), dropout, nn.Linear(width, 1)
    )
