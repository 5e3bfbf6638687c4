"""A month of uploads in which a new generator arrives on day 20, and the monitor's false alarms.

    python -m benchmarks.month FOLDER [--seed 0] [--features WORKSPACE/data/cache/features.db]

FOLDER has `real/<source>/` and `fake/<generator>/`, as `field` does. Without the new generator, 30% of it
trains `auto`, 20% validates it, and each day's uploads are drawn from the rest, so days share images. Each
day ingests, scores, indexes and monitors, and then the flagged images get their folders' labels. The champion
stays the same.
"""

import argparse
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator
from sqlalchemy import select

from benchmarks.measure import header, row
from benchmarks.webhook import local_webhook
from core.audits.shift import Observed, shift
from core.curation.search.indexing import image_embeddings, update_index
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.database import create, reading
from core.manifest.decisions import decide
from core.manifest.filters import ImageFilter, list_images
from core.manifest.tables.models import ModelImage
from core.models.prediction import predict
from core.models.training import train
from core.pipeline.monitor.alerts import monitor
from core.workspace import Workspace

DAYS, FIRST_DAY, UPLOADS = 30, 20, 60
NEW_UPLOADS = 20  # of a day's uploads are from the new generator
TRIALS = 500


def put(paths: list[Path], folder: Path) -> None:
    for path in paths:
        target = folder / f"{path.parts[-3]}-{path.parts[-2]}-{path.name}"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)


def true_label(path: str) -> str:
    return Path(path).name.partition("-")[0]


def month(
    workspace: Workspace, model: str, pool: dict[str, list[Path]], novel: list[Path], random: Generator
) -> None:
    inbox = workspace.root.parent / "inbox"
    header(
        "Day", "Familiar fakes", "New generator", "Sent to the webhook", "Open alerts", "Processor seconds"
    )
    with local_webhook() as webhook:
        workspace.save_settings("monitor", {"webhook": webhook.url})
        for day in range(1, DAYS + 1):
            time.sleep(1)  # the manifest tells scans apart by their second
            new = NEW_UPLOADS * (day >= FIRST_DAY)
            fakes = random.binomial(UPLOADS - new, random.uniform(0.05, 0.6))
            for paths, count in ((novel, new), (pool["fake"], fakes), (pool["real"], UPLOADS - new - fakes)):
                put(random.choice(paths, count, replace=False), inbox / f"{day:02}")
            ingest(workspace, [inbox])
            predict(workspace, model)
            update_index(workspace, compute=False)
            webhook.received.clear()
            start = time.process_time()
            health = monitor(workspace)
            sent = ", ".join(message["kind"] for message in webhook.received)
            row(day, fakes, new, sent, len(health.alerts), f"{time.process_time() - start:.2f}")
            flagged = ImageFilter(label_state="unlabelled", model=model, outcome="flagged")
            for image in list_images(workspace, flagged, UPLOADS):
                shown = {image.image_id: image.picture_id}
                decide(workspace, shown, true_label(image.path), "benchmark", "flagged", picked="score")


def trials(workspace: Workspace, model: str, generator: str, random: Generator) -> None:
    """Each trial draws its own validation images and uploads from those that the model did not train on."""
    with reading(workspace) as connection:
        trained_on = set(connection.scalars(select(ModelImage.picture_id).filter_by(role="train")))
    images = list_images(workspace, ImageFilter(first_file=1, model=model), 100_000)
    images = [image for image in images if image.picture_id not in trained_on]
    scores = np.array([image.probability for image in images])
    embeddings = image_embeddings(workspace, [image.image_id for image in images])
    novel = np.array([Path(image.path).name.startswith(f"fake-{generator}-") for image in images])
    fake = np.array([true_label(image.path) == "fake" for image in images])
    header("Uploads a day", "New generator", "Days", "Alerts")
    for uploads, new, days in ((30, 0, TRIALS), (120, 0, TRIALS), (60, 6, 50), (60, 12, 50), (60, 20, 50)):
        alerts = 0
        for _ in range(days):
            reals, fakes, novels = (
                random.permutation(np.flatnonzero(x)) for x in (~fake, fake & ~novel, novel)
            )
            count = random.binomial(uploads - new, random.uniform())
            day = np.concatenate([novels[:new], fakes[115:][:count], reals[115:][: uploads - new - count]])
            parts = (Observed(scores[part], embeddings[part]) for part in (day, reals[:115], fakes[:115]))
            alerts += bool(shift(*parts).differing)
        row(uploads, new, days, alerts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--generator", default="midjourney")
    parser.add_argument("--features", type=Path, help="a feature cache that has FOLDER's images")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    random = np.random.default_rng(asked.seed)
    novel = sorted((asked.folder / "fake" / asked.generator).iterdir())
    with TemporaryDirectory() as scratch:
        workspace, labelled, pool = (
            create(Workspace(Path(scratch, "workspace"))),
            Path(scratch, "labelled"),
            {},
        )
        if asked.features:
            workspace.cache_dir.mkdir()
            shutil.copy(asked.features, workspace.cache_dir)
        for label in ("real", "fake"):
            paths = random.permutation(sorted(set((asked.folder / label).glob("*/*")) - set(novel)))
            training, validation, pool[label] = np.split(paths, [len(paths) * 3 // 10, len(paths) // 2])
            put(training, labelled / "train" / label)
            put(validation[1:], labelled / "val" / label)
            put(validation[:1], labelled / "test" / label)  # else val would become the test set
        ingest(workspace, [labelled])
        split(workspace)
        model = train(workspace, "auto").model
        month(workspace, model, pool, novel, random)
        trials(workspace, model, asked.generator, random)


if __name__ == "__main__":
    main()
