"""Make the starter model that ships in the package.

    python -m benchmarks.train_starter ../shared/data/field [--cache DIR]

The head is `auto`'s, trained on every image. Its calibration, threshold and figures come from scores that
each image got while its whole fold, and so its generator or source, was held out.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.field import figures, read_folds
from core.detectors import recipes
from core.detectors.calibration import calibrate
from core.detectors.protocol import Context, labels
from core.imaging.hashes import pixel_hash
from core.models import bundles, registry, thresholds
from core.models.fitting import Trained, describe
from core.models.model import assemble
from core.models.training import record
from core.stats.rates import rate

# Calling a real photograph fake is the costlier mistake for someone who has checked nothing else.
POLICY = "fpr:0.05"
TERMS = (
    "Trained on public images, among them ImageNet, COCO, BSDS500, CID22, CLIC and FFHQ. Several sources "
    "allow only non-commercial use or state no licence, so treat this head as for research and evaluation, "
    "and train your own for anything else. It holds no image."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep features here between runs")
    options = parser.parse_args()
    examples, folds = read_folds(options.folder)
    fake, unseen = labels(examples), np.empty(len(examples))
    method, settings = recipes.configure("auto", {"clip": "base"})  # it must suit any machine
    with TemporaryDirectory() as scratch:
        context = Context(options.cache or Path(scratch))
        for fold in np.unique(folds):
            others, held = ([examples[i] for i in np.flatnonzero(m)] for m in (folds != fold, folds == fold))
            detector = method.fit(settings, others, [], context).detector
            unseen[folds == fold] = detector.score([e.sample for e in held], context).logits
        fitted = method.fit(settings, examples, [], context)

    calibration = calibrate(unseen, fake)
    probability = calibration.probability(unseen)
    threshold = thresholds.choose(POLICY, probability, fake)
    flagged = probability >= threshold
    notes = (
        f"On generators and sources held out in turn: {figures(unseen, fake)}. At its threshold it flags "
        f"{rate(flagged[fake])} of fakes and {rate(flagged[~fake])} of real images. The recipe and the "
        f"threshold were chosen on these same images, so expect somewhat less. {TERMS}"
    )
    card = {"calibration": calibration, "policy": POLICY, "history": fitted.history, "notes": notes}
    model = assemble(
        fitted.detector,
        recipe="auto",
        method=recipes.recipe("auto").method,
        threshold=threshold,
        **describe(examples, []),
        **card,
    )
    shutil.rmtree(registry.STARTER_FOLDER, ignore_errors=True)
    images = (
        image._replace(pixel_hash=pixel_hash(example.sample.load().image))
        for image, example in zip(
            record(Trained(model, np.empty(0), unseen, examples, [])), examples, strict=True
        )
    )
    bundles.write(registry.STARTER_FOLDER, model.card, model.detector.state()[1], images)
    print(notes)


if __name__ == "__main__":
    main()
