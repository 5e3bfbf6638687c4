"""Whether a recipe learns the file format when the format gives the label away.

    python -m benchmarks.format_shortcut DATA/faces [--recipe auto] [--cache DIR]

It trains on a copy whose fakes are PNG and whose reals are JPEG at quality 75, then scores the test fakes
both as PNG and as JPEG 75: with the default JPEG pass on lossless files, and without it for comparison.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.field import VALIDATION, carve, example
from core.detectors.protocol import Context, Example, labels
from core.imaging import edits
from core.models.fitting import fit
from core.stats.ranking import auc
from core.stats.rates import rate

TEST, QUALITY = 0.3, 75


def saved_as(original: Example, form: str, folder: Path) -> Example:
    path = folder / f"{original.group}.{form.lower()}"
    path.write_bytes(edits.encode(original.sample.load().image, form, quality=QUALITY, compress_level=1))
    return example(path, original.fake)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipe", default="auto")
    parser.add_argument("--cache", type=Path, help="keep features here between runs")
    options = parser.parse_args()
    files = sorted(options.folder.glob("*/*.jpg"))
    rest, test = carve([example(path, path.parent.name == "fake") for path in files], TEST)
    with TemporaryDirectory() as scratch:
        folder, fake = Path(scratch), labels(test)
        train, val = carve([saved_as(e, "PNG" if e.fake else "JPEG", folder) for e in rest], VALIDATION)
        for normalise in (True, False):
            context = Context(options.cache or folder, normalise=normalise)
            model = fit(options.recipe, train, val, context).model
            for form in ("PNG", "JPEG"):
                samples = [saved_as(e, form if e.fake else "JPEG", folder).sample for e in test]
                scores = model.score(samples, context)
                print(
                    f"{'default' if normalise else 'no JPEG pass'}, test fakes as {form}: "
                    f"AUC {auc(scores.logit, fake).brief}, recall {rate(scores.predicted[fake]).brief}, "
                    f"false positives {rate(scores.predicted[~fake]).brief}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
