"""DINOv2 features and bulk `score`, against the recipe as published: float32 torch and a plain DataLoader.

    python -m benchmarks.feature_speed DATA/field [--images 1000]

Both sides read the same files with no cache. One head, fitted on other images, scores both sets of features,
which shows what the faster arithmetic and decoding cost in AUC. Then each side is timed as a whole process.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

HEAD_IMAGES, STARTER_IMAGES = 300, 60
PREPARE = transforms.Compose(
    [
        transforms.Resize(256, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)


class Files(Dataset):
    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        return PREPARE(Image.open(self.paths[index]).convert("RGB"))


def published(folder: Path, paths: Sequence[str]) -> None:
    """The baseline, in a process of its own: it saves its features and the seconds that they took."""
    network = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224).eval()
    started = time.perf_counter()
    with torch.no_grad():
        features = torch.cat([network(batch) for batch in DataLoader(Files(paths), batch_size=32)])
    np.savez(folder / "published.npz", features=features.numpy(), seconds=time.perf_counter() - started)


def timed(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    from benchmarks.field import VALIDATION, carve, read_folds
    from core.detectors.protocol import Context, labels
    from core.models import bundles
    from core.models.fitting import fit
    from core.stats.ranking import auc_value

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=1000)
    options = parser.parse_args()
    examples = sorted(read_folds(options.folder)[0], key=lambda example: example.group[::-1])
    test = examples[HEAD_IMAGES : HEAD_IMAGES + options.images]
    paths, fake = [str(example.sample.source) for example in test], labels(test)
    model = fit("dinov2", *carve(examples[:HEAD_IMAGES], VALIDATION), Context()).model

    started = time.perf_counter()
    ours = model.score([example.sample for example in test])
    seconds = time.perf_counter() - started
    with TemporaryDirectory() as scratch:
        config, tensors = model.detector.state()
        bundles.write(Path(scratch, "model"), model.card, tensors, [])
        whole = timed("-m", "core.cli.main", "score", "--model", Path(scratch, "model"), *paths)
        baseline_whole = timed(__file__, "--published", scratch, *paths)
        baseline = dict(np.load(Path(scratch, "published.npz")))
    logits = baseline["features"] @ tensors["weights"] + config["bias"]
    probability = model.card.calibration.probability(logits)
    count, baseline_seconds = len(test), float(baseline["seconds"])
    print(f"features: {count / seconds:.1f} against {count / baseline_seconds:.1f} images/s", end=" ")
    print(f"({baseline_seconds / seconds:.2f}x)")
    print(
        f"`score`, whole process: {whole:.1f} against {baseline_whole:.1f} s ({baseline_whole / whole:.2f}x)"
    )
    print(f"AUC {auc_value(ours.logit, fake):.4f} against {auc_value(logits, fake):.4f} on {count} images")
    changed = ours.predicted != (probability >= model.card.threshold)
    print(f"largest change in probability {np.abs(ours.probability - probability).max():.3f}")
    print(f"decisions changed: {changed.sum()}, of which not marked unsure: {(changed & ~ours.unsure).sum()}")
    starter_in_float32([example.sample for example in test[:STARTER_IMAGES]])


def starter_in_float32(samples: Sequence[Any]) -> None:
    """How far the starter's int8 arithmetic moves its scores from those of torch in float32."""
    from core.features import backbones, network, runtime
    from core.models import loading

    model = loading.load(None, loading.STARTER)
    fast = model.score(samples)
    with (
        patch.object(backbones, "fast_dtype", lambda: torch.float32),
        patch.object(runtime, "features", network.features),
    ):
        plain = model.score(samples)
    change, flips = (
        np.abs(fast.probability - plain.probability).max(),
        (fast.predicted != plain.predicted).sum(),
    )
    print(
        f"auto in float32, {len(samples)} images: probability within {change:.3f}, {flips} decisions changed"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--published"]:
        published(Path(sys.argv[2]), sys.argv[3:])
    else:
        main()
