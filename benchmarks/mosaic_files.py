"""Any number of distinct image files with planted copies, put together from a small labelled set.

    python -m benchmarks.mosaic_files small CIFAKE FOLDER     1,000,000 JPEGs of 64 px, 4 GB on disk
    python -m benchmarks.mosaic_files photos FIELD FOLDER     20,000 JPEGs of 1024 x 768 px, 4 GB

Each picture is cut from a grid of randomly chosen images of one class. The files are written to ten
subfolders, so that `FOLDER/part-0` is a tenth of the whole. One file in 50 is an edited copy of another.
"""

import argparse
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from benchmarks.edited_copies import EDITS

PARTS = 10
ORIGINS = 4  # made-up generators and sources of each class
COPY_EVERY = 50
COPY_SUFFIX = "-copy.jpg"


@dataclass(frozen=True)
class Shape:
    files: int
    width: int
    height: int
    tile: int


SHAPES = {"small": Shape(1_000_000, 64, 64, 32), "photos": Shape(20_000, 1024, 768, 384)}


def tiles(source: Path, label: str, side: int) -> NDArray[np.uint8]:
    paths = sorted(path for path in source.rglob("*.jpg") if label in map(str.lower, path.parent.parts))
    return np.stack([ImageOps.fit(Image.open(path).convert("RGB"), (side, side)) for path in paths])


def mosaic(bank: NDArray[np.uint8], shape: Shape, chance: random.Random) -> Image.Image:
    """The grid starts at a random offset, so that the seams of two pictures lie in different places."""
    rows, columns = (-(-length // shape.tile) + 1 for length in (shape.height, shape.width))
    grid = bank[chance.choices(range(len(bank)), k=rows * columns)].reshape(rows, columns, *bank.shape[1:])
    pixels = grid.swapaxes(1, 2).reshape(rows * shape.tile, columns * shape.tile, 3)
    top, left = chance.randrange(shape.tile), chance.randrange(shape.tile)
    return Image.fromarray(pixels[top : top + shape.height, left : left + shape.width])


def write(source: Path, folder: Path, shape: Shape, files: int) -> None:
    banks = {label: tiles(source, label, shape.tile) for label in ("real", "fake")}
    chance, edits = random.Random(0), list(EDITS.values())
    for batch, first in enumerate(range(0, files, COPY_EVERY)):
        label, origin = chance.choice(list(banks)), chance.randrange(ORIGINS)
        place = folder / f"part-{first * PARTS // files}" / label / f"{label}-origin-{origin}"
        place.mkdir(parents=True, exist_ok=True)
        for number in range(first, first + COPY_EVERY - 1):
            picture = mosaic(banks[label], shape, chance)
            picture.save(place / f"{number}.jpg", quality=85)
        edits[batch % len(edits)](picture, chance).save(place / f"{number}{COPY_SUFFIX}", quality=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("source", type=Path, help="JPEGs in folders named real and fake")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int)
    arguments = parser.parse_args()
    chosen = SHAPES[arguments.shape]
    write(arguments.source, arguments.folder, chosen, arguments.files or chosen.files)
