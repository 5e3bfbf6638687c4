"""Larger and smaller inputs, made from the photographs of one set."""

import random
import shutil
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

TILE = 500
SENSOR_NOISE = 3  # grey levels; it brings the files to a camera's size


def sample(source: Path, folder: Path, count: int) -> Path:
    """Copy `count` of the JPEG files into `folder`, in the same subfolders."""
    for path in random.Random(0).sample(sorted(source.rglob("*.jpg")), count):
        (copy := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return folder


def mosaics(source: Path, folder: Path, count: int, size: tuple[int, int], suffix: str) -> Path:
    """Write `count` distinct images into `folder/real` and `folder/fake`, unless they are there."""
    noise = np.random.default_rng(0).normal(0, SENSOR_NOISE, (size[1], size[0], 1)).astype(np.int16)
    for number in range(count):
        label = ("real", "fake")[number % 2]
        if (path := folder / label / f"{number}.{suffix}").exists():
            continue
        files, chance, mosaic = (
            sorted((source / label).rglob("*.jpg")),
            random.Random(number),
            Image.new("RGB", size),
        )
        for corner in product(range(0, size[0], TILE), range(0, size[1], TILE)):
            mosaic.paste(
                ImageOps.fit(Image.open(chance.choice(files)), (TILE, TILE), Image.Resampling.NEAREST), corner
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((np.asarray(mosaic) + noise).clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return folder
