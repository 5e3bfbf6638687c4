"""The one fine-tuning loop.

Every random draw is seeded by its epoch and step, so a resumed run ends where an unbroken one would.
"""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median_low

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from core.detectors.finetune import checkpoint, schedule
from core.detectors.finetune.augment import augment
from core.detectors.finetune.detector import NetworkDetector, as_batch
from core.detectors.finetune.network import Network
from core.detectors.finetune.optimiser import Optimiser
from core.detectors.finetune.pixels import PixelSource
from core.detectors.finetune.settings import MIN_SIZE, Architecture, FinetuneSettings, Preprocessing
from core.detectors.protocol import Context, Example, Fitted, Flags, labels, typical_quality
from core.errors import FauxlensError
from core.features import backbones
from core.features.weights import WeightsFile
from core.progress import progress, say

SAVE_SECONDS = 60  # the most work that a kill can cost
LARGEST_OWN_SIZE = 224  # a size taken from the images stops at what backbones were trained on


def fit(
    settings: FinetuneSettings, train: Sequence[Example], val: Sequence[Example], context: Context
) -> Fitted:
    """Train on `train`, and keep the epoch that does best on `val`."""
    if not settings.head_epochs + settings.epochs:
        raise FauxlensError("The settings head_epochs and epochs are both 0; raise one of them.")
    preprocessing = _preprocessing(settings, train, context)
    initial = backbones.pin(settings.backbone) if settings.pretrained else None
    path = checkpoint.location(context, [settings, preprocessing, *filter(None, [initial])], train, val)
    with torch.random.fork_rng(devices=[]), backbones.using_device():
        run = TrainingRun(settings, preprocessing, initial, settings.seed + context.seed, path)
        if not schedule.finished(settings, run.saved.history):
            run.train(train, val)
        run.network.load_state_dict(run.saved.parts["best"])
    run.network.precision = run.network.scoring_precision
    return Fitted(NetworkDetector(run.network, initial), history=run.saved.history)


def _preprocessing(settings: FinetuneSettings, train: Sequence[Example], context: Context) -> Preprocessing:
    own_size = median_low(example.sample.short_side for example in train)
    size = settings.size or min(max(own_size, MIN_SIZE), LARGEST_OWN_SIZE)
    published = backbones.published(settings.backbone)
    return Preprocessing(
        size=size,
        short_side=size if settings.crop else None,
        mean=published.mean,
        std=published.std,
        jpeg_quality=typical_quality(train, context) if settings.equalise else None,
        mirror=settings.mirror,
    )


class TrainingRun:
    """A network, its optimiser, and how far they have come."""

    def __init__(
        self,
        settings: FinetuneSettings,
        preprocessing: Preprocessing,
        initial: WeightsFile | None,
        seed: int,
        path: Path | None,
    ) -> None:
        self.settings, self.seed, self.path = settings, seed, path
        self.saved, self.saved_at = checkpoint.read(path), time.monotonic()
        self._reseed()
        architecture = Architecture(**settings.model_dump(include=set(Architecture.model_fields)))
        self.network = Network(architecture, preprocessing, None if self.saved.parts else initial)
        self.network.precision = backbones.fast_dtype() if settings.mixed_precision else torch.float32
        self.layers = self._layers()
        self.optimiser = self._new_optimiser()
        if "network" in self.saved.parts:
            say(f"Resuming in epoch {len(self.saved.history) + 1}.")
            self.network.load_state_dict(self.saved.parts["network"])
            self.optimiser.load(self.saved.parts)

    def train(self, train: Sequence[Example], val: Sequence[Example]) -> None:
        """Run the epochs that are left."""
        preprocessing, history = self.network.preprocessing, self.saved.history
        images = PixelSource([e.sample for e in train], preprocessing, "Reading training images")
        val_images = PixelSource([e.sample for e in val], preprocessing, "Reading validation images")
        while not schedule.finished(self.settings, history):
            total = self.settings.head_epochs + self.settings.epochs
            title = f"Epoch {len(history) + 1} of {total}"
            with progress(title, len(train)) as advance:
                for count in self.epoch(images, labels(train)):
                    advance(count)
            row = {
                "epoch": len(history) + 1,
                "stage": 1 if len(history) < self.settings.head_epochs else 2,
                "rate": schedule.rates(self.settings, history, 0.5)[
                    len(history) >= self.settings.head_epochs
                ],
                "train_loss": fmean(self.saved.losses),
                **self._validate(val_images, labels(val)),
            }
            history.append(row)
            say(
                f"{title}: training loss {row['train_loss']:.4f}, validation loss {row['val_loss']:.4f}, "
                f"validation accuracy {row['val_accuracy']:.2%}"
            )
            self._close_epoch()

    def epoch(self, images: PixelSource, fake: Flags) -> Iterator[int]:
        """Take the steps left in the current epoch, yielding how many more images are done."""
        settings, history, losses = self.settings, self.saved.history, self.saved.losses
        self.network.train().backbone.requires_grad_(False)
        for parameter in self.layers:
            parameter.requires_grad_(len(history) >= settings.head_epochs)
        order = np.random.default_rng([self.seed, len(history)]).permutation(len(fake))
        # Batches of even size, since batch norm cannot learn from a last batch of one image.
        batches = np.array_split(order, min(math.ceil(len(order) / settings.batch), len(order) // 2))
        weights = (
            np.where(fake, 0.5 / fake.mean(), 0.5 / (~fake).mean())
            if settings.balance
            else np.ones(len(fake))
        )
        targets = torch.tensor(np.stack([fake, weights]), dtype=torch.float32, device=backbones.device())
        left = batches[len(losses) :]
        yield len(order) - sum(map(len, left))
        for batch, pixels in zip(left, images.batches(left), strict=True):
            self._reseed(len(history), len(losses))
            logits = self.network(augment(as_batch(pixels), settings))
            loss = binary_cross_entropy_with_logits(logits, *targets[:, batch])
            loss.backward()
            self.optimiser.step(*schedule.rates(settings, history, (len(losses) + 0.5) / len(batches)))
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise FauxlensError("Training diverged: its loss is no longer a number. Set a lower rate.")
            if time.monotonic() - self.saved_at >= SAVE_SECONDS:
                self._save()
            yield len(batch)

    def _validate(self, images: PixelSource, fake: Flags) -> dict[str, float]:
        detector = NetworkDetector(self.network)
        batches = np.array_split(np.arange(len(fake)), math.ceil(len(fake) / detector.batch))
        logits = np.concatenate([detector.logits(pixels) for pixels in images.batches(batches)])
        flagged = logits >= 0
        return {
            "val_loss": float(np.mean(np.logaddexp(0, logits) - fake * logits)),
            "val_accuracy": float(np.mean(flagged == fake)),
            "val_f1": float(2 * np.sum(flagged & fake) / (flagged.sum() + fake.sum())),
        }

    def _close_epoch(self) -> None:
        """Keep the weights if they are the best so far, and set up what follows."""
        settings, saved = self.settings, self.saved
        saved.losses.clear()
        if schedule.best_epoch(settings, saved.history) == len(saved.history):
            saved.parts["best"] = {name: value.clone() for name, value in self.network.state_dict().items()}
        if len(saved.history) == settings.head_epochs and not settings.join:
            self.network.load_state_dict(saved.parts["best"])
            self.optimiser = self._new_optimiser()
        self._save()

    def _save(self) -> None:
        parts = {"best": self.saved.parts.get("best", {})}
        if not schedule.finished(self.settings, self.saved.history):
            parts |= {"network": self.network.state_dict(), **self.optimiser.state()}
        checkpoint.write(self.path, checkpoint.Checkpoint(self.saved.history, self.saved.losses, parts))
        self.saved_at = time.monotonic()

    def _new_optimiser(self) -> Optimiser:
        head = list(self.network.head.parameters())
        return Optimiser(self.settings, head, self.layers, self.network.precision)

    def _layers(self) -> list[torch.nn.Parameter]:
        """The backbone's parameters that the second stage trains."""
        named = dict(self.network.backbone.named_parameters())
        prefixes = tuple(f"{layer}." for layer in self.settings.layers)
        for prefix in prefixes:
            if not any(f"{name}.".startswith(prefix) for name in named):
                known = ", ".join(dict.fromkeys(name.split(".")[0] for name in named))
                raise FauxlensError(
                    f"{self.settings.backbone} has no layer {prefix[:-1]!r}. Set layers to some of: {known}."
                )
        return [value for name, value in named.items() if f"{name}.".startswith(prefixes or "")]

    def _reseed(self, *position: int) -> None:
        torch.manual_seed(int(np.random.SeedSequence(self.seed, spawn_key=position).generate_state(1)[0]))
