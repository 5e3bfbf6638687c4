"""Make the starter model that ships in the package.

    python -m benchmarks.train_starter DATA CORPUS ADDED [--cache DIR]

CORPUS and ADDED hold the originals that the data folder's `corpus.csv` and `starter_sources/added.csv` list.
The head is `auto`'s, trained on them and on `field`. Its calibration, threshold and figures come from scores
that each image got while its whole fold, and so its generator's family or its source, was held out.
"""

import argparse
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import public_images
from benchmarks.field import figures
from benchmarks.public_images import LISTS
from core.detectors import recipes
from core.detectors.calibration import calibrate
from core.detectors.heads import principal_axes
from core.detectors.probe import Probe
from core.detectors.protocol import Context, Example, Floats, labels
from core.features.extraction import extract
from core.imaging import loader
from core.imaging.hashes import pixel_hash
from core.models import bundles, loading, thresholds
from core.models.bundles import FittedImage
from core.models.fitting import describe
from core.models.model import assemble
from core.models.starting import TERMS
from core.stats.rates import rate

# Calling a real photograph fake is the costlier mistake for someone who has checked nothing else.
POLICY = "fpr:0.05"
SETTINGS = {"start": "scratch", "origin_offsets": True, "edited_copies": 20_000, "penalties": [2.0]}


def fit(examples: Sequence[Example], context: Context) -> Probe:
    """`auto`'s head, with the axes that a model needs to start from it."""
    method, settings = recipes.configure("auto", SETTINGS)
    probe = method.fit(settings, examples, [], context).detector
    assert isinstance(probe, Probe)
    samples = [example.sample for example in examples]
    features = extract(probe.config.extractor, samples, probe.config.jpeg_quality, context.cache_dir)
    return replace(probe, axes=principal_axes(features))


def held_out_logits(examples: Sequence[Example], folds: np.ndarray, context: Context) -> Floats:
    logits = np.empty(len(examples))
    for fold in np.unique(folds):
        others, held = ([examples[i] for i in np.flatnonzero(m)] for m in (folds != fold, folds == fold))
        logits[folds == fold] = fit(others, context).score([e.sample for e in held], context).logits
        print(f"Fold {fold}: {figures(logits[folds == fold], labels(held))}", flush=True)
    return logits


def recorded(original: Path, probability: float) -> FittedImage:
    """The record names the published file, since that is the one that a user may hold."""
    sha256 = public_images.as_example(original).sample.sha256 or ""
    pixels = pixel_hash(loader.load(str(original)).image)
    return FittedImage(sha256, "train", original.parts[-3], round(probability, 6), pixels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("data", "corpus", "added"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--cache", type=Path, help="keep shrunk copies and features here between runs")
    options = parser.parse_args()
    origins = {
        row["origin"]: row for row in public_images.rows(options.data / "folds.csv", LISTS / "folds.csv")
    }
    field = public_images.files(options.data / "field")
    originals = public_images.files(options.corpus) + public_images.files(options.added)
    with TemporaryDirectory() as scratch:
        cache = options.cache or Path(scratch)
        copies = [public_images.shrunk_copy(path, cache) for path in originals]
        examples = list(map(public_images.as_example, field + copies))
        folds = np.array([origins[example.origin]["fold"] for example in examples])
        logits, detector = held_out_logits(examples, folds, Context(cache)), fit(examples, Context(cache))

    fake = labels(examples)
    calibration = calibrate(logits, fake)
    probability = calibration.probability(logits)
    threshold = thresholds.choose(POLICY, probability, fake)
    flagged = probability >= threshold
    notes = (
        f"On generators and sources held out in turn: {figures(logits, fake)}. At its threshold it flags "
        f"{rate(flagged[fake]).of('fakes')} and {rate(flagged[~fake]).of('real images')}. The recipe and the "
        f"threshold were chosen on these same images. {TERMS}"
    )
    card = describe(examples, [])
    # A user's folder is more likely to bear a family's name, such as `flux`, than one of these origins'.
    card["generators"] = sorted(
        {*card["generators"], *(origins[name]["kept_with"] for name in card["generators"])}
    )
    model = assemble(
        detector,
        recipe="auto",
        method=recipes.recipe("auto").method,
        calibration=calibration,
        threshold=threshold,
        policy=POLICY,
        notes=notes,
        licences=public_images.licences(
            LISTS / "field.csv", options.data / "corpus.csv", LISTS / "added.csv"
        ),
        **card,
    )
    images = list(map(recorded, field + originals, probability.tolist()))
    shutil.rmtree(loading.STARTER_FOLDER, ignore_errors=True)
    bundles.write(loading.STARTER_FOLDER, model.card, detector.state()[1], images)
    print(notes)


if __name__ == "__main__":
    main()
