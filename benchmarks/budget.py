"""Whether the promoted model keeps a false-positive budget on traffic that differs from validation.

    python -m benchmarks.budget [--seeds 2] [--samples 2000]

The first table runs the product on made-up images. Fakes carry a grid. Real uploads carry a faint one, which
no labelled real image does. Each day the Flagged queue is reviewed, spot checks included, and `retrain` runs.
The true rate is measured on fresh uploads that the workspace never holds. The second table repeats the
choice of the threshold alone, on scores whose true rate is known exactly.
"""

import argparse
import io
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy.special import expit, logit, ndtr

from benchmarks.measure import header, row
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.features.samples import Sample
from core.imaging.loader import load
from core.manifest.database import reading
from core.manifest.decisions import decide
from core.manifest.filters import ImageFilter, list_images
from core.models import registry
from core.models.budget import find_limit
from core.models.prediction import predict
from core.models.spot_checks import RealScores
from core.models.training import train
from core.pipeline.run import retrain
from core.review.queues import Queue
from core.workspace import Workspace

BUDGET, DAYS, UPLOADS, FRESH = 0.1, 3, 700, 1000
GRIDS = {"labelled real": (0, 0), "real upload": (0, 8), "fake": (5, 16)}  # the range of a grid's strength
SIDE = 48


def write_images(folder: Path, kind: str, count: int, random: np.random.Generator) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{kind.replace(' ', '_')}-{random.bytes(6).hex()}.jpg" for _ in range(count)]
    for path in paths:
        coarse = Image.fromarray(random.integers(40, 200, (9, 9, 3), np.uint8))
        pixels = np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC), float)
        pixels = pixels + random.normal(0, 3, (SIDE, SIDE, 1))
        pixels[::4] += (strength := random.uniform(*GRIDS[kind]))
        pixels[:, ::4] += strength
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return paths


def review_flagged(workspace: Workspace) -> None:
    """Work through the queue as a reviewer who is always right."""
    queue = Queue("flagged", ImageFilter(model=registry.champion(workspace)), "benchmark")
    names = {image.image_id: Path(image.path).name for image in list_images(workspace, ImageFilter(), 20_000)}
    while True:
        with reading(workspace) as connection:
            entries = queue.head(connection).entries
        if not entries:
            return
        for entry in entries:
            label = "fake" if names[entry.image_id].startswith("fake") else "real"
            shown = {entry.image_id: entry.picture_id}
            decide(workspace, shown, label, "benchmark", queue.name, picked=entry.picked)


def days(folder: Path, seed: int) -> Iterator[tuple[object, ...]]:
    random, workspace = np.random.default_rng(seed), Workspace(folder / "workspace")
    for part, count in (("train", 150), ("val", 100), ("test", 10)):
        write_images(folder / "labelled" / part / "real", "labelled real", count, random)
        write_images(folder / "labelled" / part / "fake", "fake", count, random)
    fresh = [
        [Sample.of(load(str(path))) for path in write_images(folder / "fresh", kind, count, random)]
        for kind, count in (("real upload", FRESH), ("fake", FRESH // 5))
    ]

    def true_rates() -> list[str]:
        return [f"{registry.load(workspace, None).score(part).predicted.mean():.1%}" for part in fresh]

    ingest(workspace, [folder / "labelled"])
    split(workspace)
    train(workspace, "forensic", policy=f"fpr:{BUDGET}")
    workspace.save_settings("budget", {"false_positive_rate": BUDGET})
    workspace.save_settings("steps", {"faces": False})
    yield seed, 0, "", 0, "the budget on validation alone", *true_rates()
    for day in range(1, DAYS + 1):
        for kind, share in (("real upload", 0.6), ("fake", 0.4)):
            write_images(folder / "inbox", kind, round(share * UPLOADS), random)
        ingest(workspace, [folder / "inbox"])
        predict(workspace)
        review_flagged(workspace)
        result = retrain(workspace, hashes_only=True)
        status = result.budget
        state = "shown" if status.enough_spot_checks else "too few spot checks"
        yield seed, day, result.champion, status.deciding.false_positive_rate.count, state, *true_rates()


def scores_of(logits: np.ndarray) -> RealScores:
    ids = np.arange(len(logits))
    return RealScores(ids, expit(logits), ids, np.full(len(ids), "val", object), np.zeros(len(ids), "M8[s]"))


def true_rate(budget: float, spot_checks: int, random: np.random.Generator) -> float:
    """The log-odds of real traffic are normal, and lie 1.5 above those of 500 real validation images."""
    traffic, validation = scores_of(random.normal(0, 1, spot_checks)), scores_of(random.normal(-1.5, 1, 500))
    return float(ndtr(-logit(find_limit(budget, traffic, lambda: validation).highest_passed)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--samples", type=int, default=2000)
    asked, random = parser.parse_args(), np.random.default_rng(0)
    header("Seed", "Day", "Champion", "Real spot checks", "Budget of 10%", "True false positives", "Recall")
    for seed in range(1, asked.seeds + 1):
        with TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
            for cells in days(Path(scratch), seed):
                row(*cells)
    header("Budget", "Real spot checks", "Mean true rate", "Samples over budget")
    for count in (0, 30, 149, 450, 2000):
        rates = np.array([true_rate(0.02, count, random) for _ in range(asked.samples)])
        row("2%", count, f"{rates.mean():.2%}", f"{np.mean(rates > 0.02):.1%}")


if __name__ == "__main__":
    main()
