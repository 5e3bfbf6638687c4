"""`dedupe` on crowds of images that look alike, made from the photographs of FOLDER.

python -m benchmarks.crowds templates FOLDER    different photographs in one layout, and copies of some
python -m benchmarks.crowds copies FOLDER       re-encodings of three memes and of two videos' frames
"""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
from PIL.Image import Image

from benchmarks.edited_copies import captioned, clusters, pairs
from benchmarks.templates import layouts
from core.curation.duplicates.dedupe import dedupe
from core.datasets.ingest import ingest
from core.imaging import edits
from core.imaging.loader import load
from core.manifest.database import create
from core.workspace import Workspace

Made = Iterable[tuple[int, Image, int]]
"""Each image with the number of its true cluster first, and its JPEG quality last."""


def processor_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children(recursive=True)))


def measure(title: str, made: Made) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace, folder = create(Workspace(Path(scratch, "workspace"))), Path(scratch, "images").resolve()
        folder.mkdir()
        truth = {}
        for number, (source, image, quality) in enumerate(made):
            image.save(path := folder / f"{number}.jpg", quality=quality)
            truth[path.as_posix()] = source
        ingest(workspace, [folder])
        start = processor_seconds()
        dedupe(workspace)
        seconds, found = processor_seconds() - start, clusters(workspace)
    right = pairs((found[path], truth[path]) for path in found)
    print(
        f"{title}: {len(found):,} images, {right:,} of {pairs(truth.values()):,} true pairs, "
        f"{pairs(found.values()) - right:,} false pairs, "
        f"largest cluster {max(Counter(found.values()).values()):,}, {seconds:.1f} processor s",
        flush=True,
    )


def in_layout(photos: list[str], layout: str, count: int) -> Iterator[tuple[int, Image, int]]:
    """Every tenth also comes as a smaller copy."""
    place = layouts(load(photos[-1]).image)[layout]
    for number, path in enumerate(photos[:count]):
        page = place(load(path).image)
        yield number, page, 90
        if number % 10 == 0:
            yield number, edits.scale(page, 0.7), 60


def reencoded(photos: list[str], count: int) -> Iterator[tuple[int, Image, int]]:
    """A video is a slow pan across a photograph."""
    chance = random.Random(0)
    sources = [edits.scale(load(path).image, 0.6) for path in photos[:5]]
    sources[:3] = [captioned(source, chance) for source in sources[:3]]
    for number in range(count):
        image = sources[source := number % 5]
        if source >= 3:
            image = edits.crop(image, 0.85, number / count, 0.5)
        yield source, edits.scale(image, chance.uniform(0.5, 1)), chance.randint(40, 95)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("templates", "copies"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", help="default: 1000, or for copies 500 and 5000")
    parser.add_argument("--layouts", nargs="+", help="default: all")
    arguments = parser.parse_args()
    paths = sorted(map(str, arguments.folder.rglob("*.jpg")))
    halves = paths[1::2], paths[::2]  # the limits were chosen on the even half, so it comes last
    photos = [path for half in halves for path in random.Random(0).sample(half, len(half))]
    if arguments.work == "copies":
        for count in arguments.counts or (500, 5000):
            measure("re-encodings", reencoded(photos, count))
        return
    for layout in arguments.layouts or layouts(load(photos[-1]).image):
        for count in arguments.counts or (1000,):
            measure(layout, in_layout(photos, layout, count))


if __name__ == "__main__":
    main()
