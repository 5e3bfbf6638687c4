"""The share of images in which a face is found, also in darkened copies, and contact sheets to check them.

    python -m benchmarks.faces FOLDER [--sheets DIR] [--darken] [--at-least N]

A file's name puts it in the tuning half or the held-out half. The finder's settings were chosen on the
tuning half. A sheet shows one half's faces from darkest to lightest, each with its band and L*.
"""

import argparse
import hashlib
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from core.audits.lightness.faces import BANDS
from core.audits.lightness.finder import SEARCH_SIDE, find_face
from core.audits.lightness.skin import Box, lightness
from core.imaging import edits
from core.imaging.loader import load

BRIGHTNESS = (0.5, 0.25)
TILE, COLUMNS = 100, 15


def half(path: Path) -> str:
    return ("tuning", "held-out")[hashlib.sha256(path.name.encode()).digest()[0] % 2]


def tile(image: Image.Image, face: Box) -> Image.Image:
    box = np.array(face) * (image.size * 2)
    margin = (box[2] - box[0]) / 4
    return image.crop(tuple(box + margin * np.array([-1, -1, 1, 1]))).resize((TILE, TILE))


def contact_sheet(faces: list[tuple[float, Image.Image]], edges: list[float]) -> Image.Image:
    sheet = Image.new("RGB", (COLUMNS * TILE, (len(faces) // COLUMNS + 1) * TILE))
    for number, (value, crop) in enumerate(sorted(faces, key=lambda face: face[0])):
        corner = number % COLUMNS * TILE, number // COLUMNS * TILE
        sheet.paste(crop, corner)
        caption = f"{np.searchsorted(edges, value, 'right') + 1}: {value:.0f}"
        ImageDraw.Draw(sheet).text(corner, caption, "yellow", stroke_width=2, stroke_fill="black")
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sheets", type=Path, help="a folder for the contact sheets")
    parser.add_argument("--darken", action="store_true", help="also search darkened copies")
    parser.add_argument("--at-least", type=int, default=0, help="fail if fewer faces are found")
    options = parser.parse_args()

    paths = sorted(options.folder.rglob("*.jpg"))
    faces: dict[str, list[tuple[float, Image.Image]]] = {"tuning": [], "held-out": []}
    for name, found in faces.items():
        chosen, darkened, seconds = [path for path in paths if half(path) == name], np.zeros(2, int), 0.0
        for path in chosen:
            image = edits.shrink(load(str(path)).image, SEARCH_SIDE)
            started = time.process_time()
            face = find_face(image)
            seconds += time.process_time() - started
            if face:
                found.append((lightness(image, face), tile(image, face)))
            if options.darken:
                copies = (ImageEnhance.Brightness(image).enhance(factor) for factor in BRIGHTNESS)
                darkened += [find_face(copy) is not None for copy in copies]
        print(f"{name}: a face in {len(found):,} of {len(chosen):,} images, in {seconds:.1f} CPU seconds")
        if options.darken:
            print(*(f"  at {b:.0%} brightness: {n:,}" for b, n in zip(BRIGHTNESS, darkened, strict=True)))

    values = [value for found in faces.values() for value, _ in found]
    if options.sheets and values:
        edges = np.quantile(values, np.arange(1, BANDS) / BANDS).tolist()
        options.sheets.mkdir(parents=True, exist_ok=True)
        for name, found in faces.items():
            contact_sheet(found, edges).save(options.sheets / f"{name}.png")
    if len(values) < options.at_least:
        raise SystemExit(f"Found {len(values):,} faces, fewer than {options.at_least:,}.")


if __name__ == "__main__":
    main()
