"""How early the wrong-label queue finds labels that were flipped on purpose.

python -m benchmarks.wrong_labels FOLDER [CACHE]

FOLDER holds real/ and fake/. For each seed, 5% of its labels are flipped by a label table, the default
recipe is trained on the result, and the queue is read as a reviewer gets it, spot checks included.
CACHE keeps the features between runs.
"""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from core.audits.labels import audit_labels
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.manifest.database import create, reading
from core.manifest.filters import ImageFilter, list_images
from core.models.prediction import predict
from core.models.training import train
from core.review.queues import Queue
from core.spreadsheet import write_csv
from core.workspace import Workspace

FLIPPED, HEAD, SEEDS = 0.05, 0.10, range(3)


def experiment(folder: Path, scratch: Path, cache: Path, seed: int) -> None:
    truth = {str(path): label for label in ("real", "fake") for path in sorted((folder / label).rglob("*.*"))}
    flipped = set(random.Random(seed).sample(list(truth), round(FLIPPED * len(truth))))
    other = {"real": "fake", "fake": "real"}
    table = scratch / f"{seed}.csv"
    with table.open("w", newline="") as stream:
        write_csv(stream, ("path", "label"), ((p, other[v] if p in flipped else v) for p, v in truth.items()))

    workspace = create(Workspace(scratch / str(seed)))
    workspace.cache_dir.symlink_to(cache, target_is_directory=True)
    ingest(workspace, [folder], RootOptions(labels=str(table)))
    split(workspace)
    model = train(workspace).model
    predict(workspace, model)

    images = list_images(workspace, ImageFilter(), len(truth))
    wrong = {image.image_id for image in images if image.label != truth[image.path]}
    assert len(wrong) == len(flipped)
    with reading(workspace) as connection:
        queue = Queue("wrong_labels", ImageFilter(model=model), "benchmark").head(connection)
    head = round(HEAD * queue.left)
    found = sum(entry.image_id in wrong for entry in queue.entries[:head])
    audit = audit_labels(workspace, limit=len(truth))
    reported = [suspect.image_id in wrong for suspect in audit.suspects[: audit.likely_wrong]]
    print(
        f"seed {seed}: {found} of {len(wrong)} flipped labels ({found / len(wrong):.0%}) are in the first "
        f"{head} of {queue.left}; of {len(reported)} called likely wrong, {sum(reported)} were flipped",
        flush=True,
    )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        features = Path(sys.argv[2] if sys.argv[2:] else f"{name}/cache").resolve()
        features.mkdir(parents=True, exist_ok=True)
        for number in SEEDS:
            experiment(Path(sys.argv[1]).resolve(), Path(name), features, number)
