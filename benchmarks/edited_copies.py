"""Recall of `dedupe` under ten edits, and the pairs that it finds among untouched images.

    python -m benchmarks.edited_copies FOLDER

Every second image of FOLDER gets one edit, so a copy can only be found through its own original. The
thresholds were chosen on the other half (`--half 0`). With `--gone`, the originals are deleted before
the copies arrive, so that only their stored thumbnails remain.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from PIL import ImageDraw, ImageEnhance, ImageOps
from PIL.Image import Image, Transpose

from core.curation.duplicates.clusters import linked_pictures
from core.curation.duplicates.dedupe import dedupe
from core.datasets.ingest import ingest
from core.imaging import edits
from core.imaging.loader import load
from core.manifest.database import create, reading
from core.manifest.pictures import files
from core.manifest.tables.images import IMAGE_PATH, Picture
from core.stats.rates import wilson
from core.workspace import Workspace


def framed(image: Image, chance: random.Random) -> Image:
    """The frame is added around the picture, or painted over its edge."""
    border = round(image.width * 0.1), round(image.height * 0.1)
    return ImageOps.expand(chance.choice([image, ImageOps.crop(image, border)]), border)


def captioned(image: Image, chance: random.Random) -> Image:
    copy, (width, height) = image.copy(), image.size
    paper, ink = chance.sample(["black", "white"], 2)
    draw = ImageDraw.Draw(copy)
    draw.rectangle((0, round(height * 0.85), width, height), paper)
    draw.text((width * 0.04, height * 0.87), "The same words on every one", ink, font_size=height * 0.09)
    return copy


EDITS = {
    "JPEG quality 30": lambda image, _: edits.jpeg(image, 30),
    "half size": lambda image, _: edits.scale(image, 0.5),
    "30% brighter": lambda image, _: ImageEnhance.Brightness(image).enhance(1.3),
    "grey": lambda image, _: image.convert("L"),
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "turned": lambda image, chance: image.transpose(
        chance.choice([Transpose.ROTATE_90, Transpose.ROTATE_270])
    ),
    "cropped to 85%": lambda image, chance: edits.crop(image, 0.85, chance.random(), chance.random()),
    "cropped to 70%": lambda image, chance: edits.crop(image, 0.7, chance.random(), chance.random()),
    "black frame": framed,
    "caption": captioned,
}


def clusters(workspace: Workspace) -> dict[str, int]:
    """The cluster of each file, even of one that has gone; one that is alone gets a number of its own."""
    with reading(workspace) as connection:
        roots = linked_pictures(connection)
        return {path: roots.get(own, own) for path, own in connection.execute(files(IMAGE_PATH, Picture.id))}


def pairs(groups) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--gone", action="store_true")
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch:
        workspace, folder = create(Workspace(Path(scratch, "workspace"))), Path(scratch, "images").resolve()
        shutil.copytree(arguments.folder, folder / "originals")
        ingest(workspace, [folder])
        start = time.perf_counter()
        dedupe(workspace)
        untouched = clusters(workspace)
        print(f"dedupe of {len(untouched):,} untouched images: {time.perf_counter() - start:.1f} s")

        originals = sorted(untouched)[arguments.half :: 2]
        chance.shuffle(originals)
        made = {}
        for number, (original, edit) in enumerate(zip(originals, cycle(EDITS))):
            copy = folder / f"{number}.jpg"
            EDITS[edit](load(original).image, chance).save(copy, quality=90)
            made[copy.as_posix()] = original, edit
        for path in untouched if arguments.gone else ():
            Path(path).parent.chmod(0o700)  # the folder may be a copy of a read-only one
            Path(path).unlink()
        ingest(workspace, [folder])
        dedupe(workspace)
        cluster = clusters(workspace)

    found = [(edit, cluster[copy] == cluster[original]) for copy, (original, edit) in made.items()]
    for name in (*EDITS, "all"):
        hits = [hit for edit, hit in found if name in (edit, "all")]
        print(f"{name:16} {wilson(sum(hits), len(hits))}")
    print(f"pairs among untouched images: {pairs(cluster[path] for path in untouched)}")
    truth = untouched | {copy: untouched[original] for copy, (original, _) in made.items()}
    wrong = pairs(cluster.values()) - pairs((cluster[path], truth[path]) for path in cluster)
    print(f"pairs that the copies wrongly joined: {wrong}")


if __name__ == "__main__":
    main()
