"""How a recipe does on generators and cameras that it has not seen.

    python -m benchmarks.field DATA/field [--recipe auto] [--cache DIR] [--clean-only]

Each fold of `labels.csv` is scored by a model that was fitted, tuned and calibrated on the other folds.
The scores are pooled, unsure ones included; then again with only the test images edited.
"""

import argparse
import csv
import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from core.detectors.protocol import Context, Example, Floats, labels
from core.features.samples import Sample
from core.imaging import edits, loader
from core.models.fitting import fit
from core.stats.ranking import auc, auc_value, recall_at_estimate

EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "shrunk to 70%, JPEG 60": lambda image: edits.jpeg(edits.scale(image, 0.7), 60),
    "short side 320 px, JPEG 85": lambda image: edits.jpeg(edits.scale(image, 320 / min(image.size)), 85),
}
VALIDATION = 0.15


def example(path: Path, fake: bool, origin: str = "") -> Example:
    """A file as an example, in a group of its own."""
    data = path.read_bytes()
    picture, sha256 = loader.decode(data, min_side=1), hashlib.sha256(data).hexdigest()
    sample = Sample(str(path), min(picture.width, picture.height), sha256, sha256)
    return Example(sample, fake, origin, sha256, picture.jpeg_quality)


def read_folds(folder: Path) -> tuple[list[Example], np.ndarray]:
    """The examples in a folder's `labels.csv`, and their folds."""
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    examples = [
        example(folder / r["path"], r["label"] == "fake", r["generator"] or r["source"]) for r in rows
    ]
    return examples, np.array([row["fold"] for row in rows])


def carve(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """The examples without and with about `share` of them, drawn by content."""
    drawn = [int(example.group[:8], 16) < share * 16**8 for example in examples]
    pairs = list(zip(examples, drawn, strict=True))
    return [e for e, out in pairs if not out], [e for e, out in pairs if out]


def edited(sample: Sample, edit: Callable[[Image.Image], Image.Image]) -> Sample:
    """An edited copy in memory, under a digest of its own so that its features are cached."""
    picture = sample.load()
    image = edit(picture.image)
    copy = replace(picture, image=image, width=image.width, height=image.height, lossless=False)
    return replace(Sample.of(copy), key=hashlib.sha256(image.tobytes()).hexdigest())


def figures(scores: Floats, fake: np.ndarray) -> str:
    recall = recall_at_estimate(scores, fake, None, 0.05)
    return f"AUC {auc(scores, fake).brief}, recall at 5% false positives {recall.brief}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipe", default="auto")
    parser.add_argument("--settings", type=json.loads, default={}, help="overrides, as JSON")
    parser.add_argument("--cache", type=Path, help="keep features here between runs")
    parser.add_argument("--clean-only", action="store_true")
    options = parser.parse_args()
    started = time.perf_counter()
    examples, folds = read_folds(options.folder)
    fake, origins = labels(examples), np.array([e.origin for e in examples])
    odds = {name: np.empty(len(fake)) for name in ["unchanged", *(() if options.clean_only else EDITS)]}
    flagged, unsure = np.empty(len(fake), bool), np.empty(len(fake), bool)
    with TemporaryDirectory() as scratch:
        context = Context(options.cache or Path(scratch))
        for fold in np.unique(folds):
            held = folds == fold
            train, val = carve([examples[i] for i in np.flatnonzero(~held)], VALIDATION)
            model = fit(options.recipe, train, val, context, settings=options.settings).model
            samples = [examples[i].sample for i in np.flatnonzero(held)]
            for name, pooled in odds.items():
                scores = model.score(
                    [edited(s, EDITS[name]) for s in samples] if name in EDITS else samples, context
                )
                pooled[held] = model.card.calibration.log_odds(scores.logit)
                if name not in EDITS:
                    flagged[held], unsure[held] = scores.predicted, scores.unsure
            print(f"fold {fold}: AUC {auc_value(odds['unchanged'][held], fake[held]):.3f}", flush=True)
    for name, pooled in odds.items():
        print(f"{options.recipe}, {name}: {figures(pooled, fake)}")
    right = flagged == fake
    print(f"unsure: {unsure.mean():.1%}")
    print(f"right: {right[unsure].mean():.1%} of the unsure, {right[~unsure].mean():.1%} of the others")
    for origin in dict.fromkeys(origins):
        print(f"  {origin}: {flagged[origins == origin].mean():.0%} flagged")
    print(f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
