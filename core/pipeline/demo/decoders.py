"""Toy generators: tiny autoencoders, each with the artefacts of its own way of upsampling."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image
from torch import nn

from core.progress import track

WIDTH, CODE, STEPS, BATCH, PATCH = 24, 4, 300, 16, 24
UPSAMPLERS: dict[str, Callable[[int], list[nn.Module]]] = {
    "toy-deconv": lambda out: [nn.ConvTranspose2d(WIDTH, out, 3, 2, 1, 1)],
    "toy-shuffle": lambda out: [nn.Conv2d(WIDTH, 4 * out, 1), nn.PixelShuffle(2)],
    "toy-smooth": lambda out: [nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(WIDTH, out, 3, 1, 1)],
}


def fit_generator(name: str, photographs: Sequence[Image.Image]) -> Callable[[Image.Image], Image.Image]:
    """Fit one toy to the photographs, and return the function that reconstructs a picture through it."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, WIDTH, 4, 4), nn.GELU(), nn.Conv2d(WIDTH, CODE, 1)),
        *(
            nn.Conv2d(CODE, WIDTH, 3, 1, 1),
            nn.GELU(),
            *UPSAMPLERS[name](WIDTH),
            nn.GELU(),
            *UPSAMPLERS[name](3),
        ),
    )
    pixels = torch.stack([_tensor(image) for image in photographs])
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in track(range(STEPS), f"Fitting {name}", STEPS):
        top, left = torch.randint(pixels.shape[-1] - PATCH, (2,)).tolist()
        batch = pixels[torch.randint(len(pixels), (BATCH,)), :, top : top + PATCH, left : left + PATCH]
        optimiser.zero_grad()
        nn.functional.mse_loss(network(batch), batch).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.1)  # or a toy can diverge, and draw blank images
        optimiser.step()
        schedule.step()

    def reconstruct(image: Image.Image) -> Image.Image:
        with torch.inference_mode():
            output = (network(_tensor(image)[None])[0] + 0.5).clamp(0, 1)
        return Image.fromarray((output * 255).round().byte().permute(1, 2, 0).numpy())

    return reconstruct


def _tensor(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255 - 0.5
