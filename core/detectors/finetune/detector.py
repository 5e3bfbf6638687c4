"""Scoring with a fine-tuned network, and its saved form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from core.detectors.finetune.network import Network
from core.detectors.finetune.pixels import Pixels, prepared
from core.detectors.finetune.settings import Architecture, Preprocessing
from core.detectors.protocol import Context, Floats, Output, Tensors
from core.features import backbones
from core.features.samples import Sample
from core.features.weights import WeightsFile
from core.parallel import batched, parallel_map

# Pixels in a scoring batch: a CPU is quickest while activations fit its cache, a GPU when it is full.
CPU_PIXELS, GPU_PIXELS = 2**17, 2**22
PART = 512  # images that travel to a cluster's worker with one copy of the network


@dataclass(frozen=True)
class NetworkDetector:
    """A network whose output is the log-odds of fake."""

    network: Network
    initial_weights: WeightsFile | None = None
    """What training started from. It is only a record: the model carries all of its own weights."""

    @property
    def batch(self) -> int:
        """How many images to score at once."""
        pixels = CPU_PIXELS if backbones.device().type == "cpu" else GPU_PIXELS
        return max(1, pixels // self.network.preprocessing.size**2)

    def logits(self, pixels: Pixels) -> Floats:
        """Score a batch of prepared images."""
        self.network.eval()
        with torch.no_grad(), backbones.using_device():
            batch = as_batch(pixels)
            views = [batch, batch.flip(3)] if self.network.preprocessing.mirror else [batch]
            return torch.stack([self.network(view) for view in views]).mean(0).cpu().double().numpy()

    def score(self, samples: Sequence[Sample], context: Context) -> Output:
        parts = parallel_map(self._score_part, batched(samples, PART), local="inline")
        return Output(np.concatenate([np.empty(0), *parts]))

    def _score_part(self, samples: Sequence[Sample]) -> Floats:
        logits = np.full(len(samples), np.nan)
        images = enumerate(prepared(samples, self.network.preprocessing))
        for batch in batched(((i, pixels) for i, pixels in images if pixels is not None), self.batch):
            logits[[i for i, _ in batch]] = self.logits(np.stack([pixels for _, pixels in batch]))
        return logits

    def state(self) -> tuple[dict[str, Any], Tensors]:
        config = {
            "architecture": self.network.architecture.model_dump(mode="json"),
            "preprocessing": self.network.preprocessing.model_dump(mode="json"),
        }
        if self.initial_weights:
            config["initial_weights"] = self.initial_weights.model_dump()
        with backbones.using_device():
            return config, {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}


def as_batch(pixels: Pixels) -> torch.Tensor:
    """Prepared images on the device, shaped [n, 3, size, size]."""
    return torch.from_numpy(pixels).to(backbones.device()).permute(0, 3, 1, 2)


@backbones.using_device()
def restore(config: dict[str, Any], tensors: Tensors) -> NetworkDetector:
    """Rebuild a detector from its state, without any download."""
    architecture = Architecture.model_validate(config["architecture"])
    network = Network(architecture, Preprocessing.model_validate(config["preprocessing"]), None)
    expected = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    for name in sorted(expected.keys() | tensors.keys()):
        found = tensors[name].shape if name in tensors else "missing"
        if found != expected.get(name):
            raise ValueError(
                f"{name} is {found}; {architecture.backbone} has {expected.get(name, 'no such part')}"
            )
    network.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
    initial = config.get("initial_weights")
    return NetworkDetector(network, WeightsFile.model_validate(initial) if initial else None)
