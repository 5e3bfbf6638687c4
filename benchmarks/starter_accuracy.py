"""How the starter does on origins that had no part in its design, and what a few labels do to it.

    python -m benchmarks.starter_accuracy SET_ASIDE [--cache DIR]

SET_ASIDE holds the originals that `starter_sources/set-aside.csv` lists. Choose nothing by these figures.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from benchmarks import public_images
from benchmarks.field import edited, figures
from core.detectors import probe, recipes
from core.detectors.protocol import Context, Example, labels
from core.imaging import edits
from core.models import registry
from core.models.model import Model
from core.stats.ranking import auc_value
from core.stats.rates import rate

EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Cropped to half": lambda image: edits.crop(image, 0.5),
    "Grey": lambda image: image.convert("L").convert("RGB"),
    "White frame": lambda image: edits.jpeg(ImageOps.expand(image, min(image.size) // 8, "white"), 85),
}
# A number of labels, and the origins of each class that they come from.
USERS = ((20, 2), (60, 2), (200, 4))
DRAWS = 20


def measure(title: str, model: Model, examples: Sequence[Example], context: Context) -> np.ndarray:
    """Print a model's figures, and return which images it flags."""
    scores, fake = model.score([example.sample for example in examples], context), labels(examples)
    recall, false_positives = (rate(scores.predicted[rows]).brief for rows in (fake, ~fake))
    print(f"{title}: {figures(scores.logit, fake)}; flags {recall} of fakes, {false_positives} of reals")
    return scores.predicted


def few_labels(starter: probe.Probe, examples: Sequence[Example], context: Context) -> None:
    """A user labels some images of a few origins. Their other images are `own`, and the rest `others`."""
    fake, origins = labels(examples), np.array([example.origin for example in examples])
    samples, random = [example.sample for example in examples], np.random.default_rng(0)
    settings = probe.ProbeSettings.model_validate(recipes.recipe("auto").settings)
    for count, each in USERS:
        found = []
        for _ in range(DRAWS):
            names = [random.choice(np.unique(origins[rows]), each, replace=False) for rows in (fake, ~fake)]
            own = np.isin(origins, names)
            drawn = np.ravel(
                [random.permutation(np.flatnonzero(own & rows))[: count // 2] for rows in (fake, ~fake)]
            )
            train, rest = [examples[i] for i in drawn], own & ~np.isin(np.arange(len(own)), drawn)
            fits = probe.adapt(starter, settings, train, context), probe.fit(settings, train, [], context)
            logits = [d.score(samples, context).logits for d in (starter, *(fit.detector for fit in fits))]
            found.append(
                [[auc_value(scores[rows], fake[rows]) for rows in (rest, ~own)] for scores in logits]
            )
        for name, means in zip(("starter", "from it", "from scratch"), np.mean(found, 0), strict=True):
            print(f"{count} labels, {name}: AUC {means[0]:.3f} on own origins, {means[1]:.3f} on others")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep shrunk copies and features here between runs")
    options = parser.parse_args()
    model, originals = registry.load(None, registry.STARTER), public_images.files(options.folder)
    assert isinstance(model.detector, probe.Probe)
    with TemporaryDirectory() as scratch:
        context = Context(cache := options.cache or Path(scratch))
        measure("Originals", model, list(map(public_images.as_example, originals)), context)
        examples = [public_images.as_example(public_images.shrunk_copy(path, cache)) for path in originals]
        flagged = measure("At most 768 px, JPEG 85", model, examples, context)
        origins = np.array([example.origin for example in examples])
        for origin in dict.fromkeys(origins):
            print(f"  {origin}: {flagged[origins == origin].mean():.0%} flagged")
        for name, edit in EDITS.items():
            copies = [replace(example, sample=edited(example.sample, edit)) for example in examples]
            measure(name, model, copies, context)
        few_labels(model.detector, examples, context)


if __name__ == "__main__":
    main()
