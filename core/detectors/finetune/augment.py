"""Random changes to a training batch. They never see a label, so both classes get the same."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2 import ColorJitter

from core.detectors.finetune.settings import FinetuneSettings


def augment(pixels: Tensor, settings: FinetuneSettings) -> Tensor:
    """A changed copy of an 8-bit batch shaped [n, 3, size, size], drawn from torch's generator."""
    if settings.flip:
        flipped = (torch.rand(len(pixels), 1, 1, 1) < 0.5).to(pixels.device)
        pixels = torch.where(flipped, pixels.flip(3), pixels)
    if reach := settings.shift:
        size = pixels.shape[3]
        padded = functional.pad(pixels, [reach] * 4, "reflect")
        # Half stay in place, so that the network also sees JPEG's grid where scoring will show it.
        moved = torch.rand(len(pixels), 1) < 0.5
        corners = torch.where(moved, torch.randint(2 * reach + 1, (len(pixels), 2)), reach).tolist()
        pixels = torch.stack(
            [p[:, y : y + size, x : x + size] for p, (y, x) in zip(padded, corners, strict=True)]
        )
    if settings.jitter or settings.hue:
        jitter = ColorJitter(settings.jitter, settings.jitter, settings.jitter, settings.hue)
        pixels = torch.stack([jitter(image) for image in pixels.contiguous()])
    return pixels
