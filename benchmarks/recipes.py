"""Train a recipe on a folder, or on part of it, and print its test figures and what they cost.

python -m benchmarks.recipes CIFAKE auto
python -m benchmarks.recipes CIFAKE resnet18 --per-folder 1000 --settings '{"epochs": 4}'
python -m benchmarks.recipes FACES resnet50
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

from core.audits.evaluation.measure import evaluate
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.database import create
from core.models.training import train
from core.workspace import Workspace


def thinned(source: Path, target: Path, most: int) -> Path:
    """A copy of `source` with a seeded draw of `most` JPEGs from each folder."""
    for folder in sorted({path.parent for path in source.rglob("*.jpg")}):
        paths, copy = sorted(folder.glob("*.jpg")), target / folder.relative_to(source)
        copy.mkdir(parents=True, exist_ok=True)
        for path in random.Random(0).sample(paths, min(most, len(paths))):
            (copy / path.name).write_bytes(path.read_bytes())
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("--per-folder", type=int)
    parser.add_argument("--settings", type=json.loads)
    parser.add_argument("--workspace", type=Path, help="keep the results here, and resume from them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, folder = (arguments.workspace or Path(scratch)).resolve(), arguments.folder
        workspace = create(Workspace(root))
        ingest(
            workspace,
            [thinned(folder, root / "images", arguments.per_folder) if arguments.per_folder else folder],
        )
        split(workspace)
        wall, processor = time.perf_counter(), time.process_time()
        result = train(workspace, arguments.recipe, settings=arguments.settings)
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        evaluation = evaluate(workspace, result.model)
    test = evaluation.headline
    print(f"{result.model}: {result.train:,} training and {result.val:,} validation images")
    print(f"training took {wall:.0f} s, and {processor:.0f} processor seconds in this process")
    print(f"accuracy {test.confusion.accuracy} at threshold {evaluation.threshold:.2f}")
    print(f"AUC {test.auc.value:.4f}: {test.auc}\nECE {test.calibrated.ece}")
    for member in test.members:
        print(f"{member.name}: AUC {member.auc.brief}, F1 {member.f1.brief}")
