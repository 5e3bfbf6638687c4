"""Edited copies found by `dedupe`, beside FiftyOne Brain's `compute_near_duplicates` with its defaults.

    python -m benchmarks.fiftyone_peer FOLDER [--originals 200] [--environment DIR]

Every second original gets one of the edits of `benchmarks.edited_copies`. A false pair is two files in one
group that come from different originals. FiftyOne is installed in an environment of its own, and needs a
MongoDB: its own, or the one in FIFTYONE_DATABASE_URI, whose processor time is not counted. It is handed the
embeddings of its default model, torchvision's ResNet-18 at the image's own size, with the same weights taken
from Hugging Face. Imports and loading the weights are left out on both sides.
"""

import argparse
import json
import os
import random
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.hierarchy import DisjointSet
from torchvision.transforms.functional import normalize, resize, to_tensor

from benchmarks.edited_copies import EDITS, clusters, pairs
from benchmarks.inputs import sample
from benchmarks.measure import header, measure, row
from benchmarks.peers import installed
from core.curation.duplicates.dedupe import dedupe
from core.datasets.ingest import ingest
from core.features import backbones
from core.features.weights import PINNED
from core.imaging.loader import load
from core.manifest.database import create
from core.workspace import Workspace

FIFTYONE = "fiftyone==1.22.1", "fiftyone-brain==0.25.0"
NETWORK = "resnet18.tv_in1k"
MIN_SIDE = 224  # FiftyOne enlarges a smaller image
SEARCH = """
import json, sys, time, numpy, fiftyone, fiftyone.brain, fiftyone.brain.internal.core.sklearn
stored, started = numpy.load(sys.argv[1]), time.process_time()
dataset = fiftyone.Dataset.from_images(stored["paths"].tolist())
found = fiftyone.brain.compute_near_duplicates(dataset, embeddings=stored["embeddings"])
path = dict(zip(*dataset.values(["id", "filepath"])))
links = [(path[kept], path[copy]) for kept, near in (found.neighbors_map or {}).items() for copy, _ in near]
print("\\n" + json.dumps([links, time.process_time() - started]))
dataset.delete()
"""


def with_copies(source: Path, folder: Path, count: int) -> dict[str, str]:
    """Write the files, and return each one's original."""
    originals = sorted(path.as_posix() for path in sample(source, folder, count).rglob("*.jpg"))
    origins, chance = dict(zip(originals, originals, strict=True)), random.Random(0)
    for number, (original, edit) in enumerate(zip(originals[::2], cycle(EDITS.values()))):
        edit(load(original).image, chance).save(copy := folder / f"{number}.jpg", quality=90)
        origins[copy.as_posix()] = original
    return origins


def ours(folder: Path, scratch: Path) -> tuple[dict[str, object], float]:
    workspace, started = create(Workspace(scratch / "workspace")), time.process_time()
    ingest(workspace, [folder])
    dedupe(workspace)
    return clusters(workspace), time.process_time() - started


def theirs(paths: list[str], scratch: Path, python: Path) -> tuple[dict[str, object], float]:
    network = backbones.create(NETWORK, PINNED[NETWORK], num_classes=0).eval()
    mean, std = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]
    started, embeddings = time.process_time(), []
    with torch.inference_mode():
        for image in (load(path).image for path in paths):
            pixels = to_tensor(image if min(image.size) >= MIN_SIDE else resize(image, MIN_SIDE))
            embeddings.append(network(normalize(pixels, mean, std)[None])[0].numpy())
    embedding_seconds = time.process_time() - started
    np.savez(stored := scratch / "embeddings.npz", paths=paths, embeddings=embeddings)
    links, seconds = json.loads(measure(python, "-c", SEARCH, stored).output.splitlines()[-1])
    groups = DisjointSet(paths)
    for link in links:
        groups.merge(*link)
    return {path: groups[path] for path in paths}, embedding_seconds + seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--originals", type=int, default=200)
    parser.add_argument("--environment", type=Path, default=Path(__file__).with_name(".fiftyone"))
    options = parser.parse_args()
    # One worker and one thread keep all the work in this process, where it is counted.
    os.environ.update(FIFTYONE_DO_NOT_TRACK="true", FAUXLENS_WORKERS="1")
    torch.set_num_threads(1)
    python = installed(options.environment, FIFTYONE)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        origins = with_copies(options.folder, scratch / "images", options.originals)
        copies = [path for path, original in origins.items() if path != original]
        header(f"{len(origins)} files", f"Copies found, of {len(copies)}", "False pairs", "Processor seconds")
        tools = {
            "Fauxlens": ours(scratch / "images", scratch),
            "FiftyOne Brain": theirs([*origins], scratch, python),
        }
        for name, (group, seconds) in tools.items():
            false = pairs(group.values()) - pairs((group[path], origins[path]) for path in origins)
            row(name, sum(group[path] == group[origins[path]] for path in copies), false, f"{seconds:.1f}")


if __name__ == "__main__":
    main()
