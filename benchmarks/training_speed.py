"""A reference recipe's epochs, against the same recipe in float32 with a plain DataLoader.

python -m benchmarks.training_speed resnet18 CIFAKE/train --images 2000
python -m benchmarks.training_speed resnet50 FACES --images 500

The folder holds `real` and `fake`. Both sides run one epoch of each stage on the same images, and validate
after each. Fauxlens's first epoch includes reading the images, which it does only once.
"""

import argparse
import random
import time
from pathlib import Path

import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from core.detectors import finetune, recipes
from core.detectors.finetune.loop import TrainingRun
from core.detectors.finetune.settings import IMAGENET_MEAN, IMAGENET_STD, Preprocessing
from core.detectors.protocol import Context, Example
from core.features import backbones
from core.features.samples import Sample
from core.progress import listening


class Files(Dataset):
    def __init__(self, examples, steps):
        ending = [transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
        self.examples, self.transform = examples, transforms.Compose([*steps, *ending])

    def __len__(self):
        return len(self.examples)

    def __getitem__(self, index):
        example = self.examples[index]
        return self.transform(Image.open(example.sample.source).convert("RGB")), torch.tensor(
            float(example.fake)
        )


def plain(settings, train, val):
    """The loop as its authors would write it. Returns each epoch's seconds, and the last accuracy."""
    device, resize = backbones.device(), transforms.Resize((settings.size, settings.size))
    steps = [resize, transforms.RandomHorizontalFlip()]
    if settings.jitter:
        steps.append(transforms.ColorJitter(*[settings.jitter] * 3, settings.hue))
    start = TrainingRun(
        settings, Preprocessing(size=settings.size), settings.seed, None
    ).network  # the same weights
    network = nn.Sequential(start.backbone.requires_grad_(False), start.head)
    network.to(memory_format=torch.contiguous_format)
    optimiser = torch.optim.Adam(
        start.head.parameters(), settings.head_rate, weight_decay=settings.weight_decay
    )
    seconds = []
    for stage in (1, 2):
        if stage == 2 and settings.join:
            optimiser.add_param_group(
                {"params": start.backbone.layer4.requires_grad_().parameters(), "lr": settings.rate}
            )
        elif stage == 2:
            optimiser = torch.optim.Adam(network.requires_grad_().parameters(), settings.rate)
        started = clock()
        network.train()
        for pixels, fake in DataLoader(Files(train, steps), settings.batch, shuffle=True):
            optimiser.zero_grad()
            nn.BCEWithLogitsLoss()(network(pixels.to(device))[:, 0], fake.to(device)).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            batches = DataLoader(Files(val, [resize]), settings.batch)
            right = sum(
                ((network(pixels.to(device))[:, 0].cpu() >= 0) == fake).sum().item()
                for pixels, fake in batches
            )
        seconds.append(clock() - started)
    return seconds, right / len(val)


def ours(settings, train, val):
    marks = []

    def mark(message, done, total):
        if not marks or "validation accuracy" in message:
            marks.append(clock())

    with listening(mark):
        history = finetune.fit(settings, train, val, Context()).history
    return [marks[1] - marks[0], marks[2] - marks[1]], history[-1]["val_accuracy"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", choices=["resnet18", "resnet50"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=1000, help="four fifths train; the rest validate")
    parser.add_argument("--cpu-time", action="store_true", help="count processor seconds, for a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    paths = random.Random(0).sample(sorted(arguments.folder.glob("*/*.jpg")), arguments.images)
    examples = [Example(Sample(str(path), 0), path.parent.name.lower() == "fake") for path in paths]
    train, val = examples[len(examples) // 5 :], examples[: len(examples) // 5]
    settings = recipes.configure(arguments.recipe, {"head_epochs": 1, "epochs": 1})[1]
    (before, plain_accuracy), (after, accuracy) = plain(settings, train, val), ours(settings, train, val)
    print(f"{arguments.recipe}, {len(train)} images, {backbones.device()}, {backbones.fast_dtype()}")
    for stage, slow, fast in zip(("head epoch", "fine-tuning epoch"), before, after, strict=True):
        print(f"{stage}: plain {slow:.1f} s, Fauxlens {fast:.1f} s, {slow / fast:.2f}x")
    print(f"validation accuracy on {len(val)}: plain {plain_accuracy:.1%}, Fauxlens {accuracy:.1%}")
