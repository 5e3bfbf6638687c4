"""The demo's image folders, and the faults planted in them."""

import random
from itertools import count
from pathlib import Path

from PIL import Image, ImageOps

from core.imaging import edits
from core.imaging.provenance import GENERATED
from core.pipeline.demo.decoders import fit_generators
from core.pipeline.demo.photographs import crops

UNLABELLED = 30
WRONG_LABELS = 6  # of each kind
MADE_BY_A_MODEL = (
    f"<x:xmpmeta>http://cv.iptc.org/newscodes/digitalsourcetype/{GENERATED}</x:xmpmeta>".encode()
)


def write_images(folder: Path) -> None:
    """Write `train/`, `test/` and an unlabelled `inbox/`. Half the crops stay real; toys redraw the rest."""
    chance, numbers = random.Random(0), count(1)
    tiles = crops(chance)
    generators = fit_generators([image for _, image in tiles])

    def save(image: Image.Image, place: str, format: str = "JPEG", **options: object) -> Path:
        path = folder / place / f"{next(numbers):04}.{'png' if format == 'PNG' else 'jpg'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(edits.encode(image, format, quality=92, **options))
        return path

    reals: dict[str, list[tuple[str, Image.Image, Path]]] = {"train": [], "test": []}
    for index, (source, image) in enumerate(tiles):
        generator = list(generators)[index // 2 % len(generators)]
        fake, split = index % 2 == 1, "test" if chance.random() < 0.25 else "train"
        real_place, fake_place = f"real/{source}", f"fake/{generator}"
        if fake:
            image = generators[generator](image)
        if index < UNLABELLED:
            save(image, "inbox")
        elif index < UNLABELLED + 2 * WRONG_LABELS:
            options = {"xmp": MADE_BY_A_MODEL} if fake else {}
            save(image, f"{split}/{real_place if fake else fake_place}", "JPEG", **options)
        elif fake:  # the shortcut: most fakes are PNG, and no real is
            save(image, f"{split}/{fake_place}", "PNG" if chance.random() < 0.8 else "JPEG")
        else:
            reals[split].append((real_place, image, save(image, f"{split}/{real_place}")))

    for place, _, path in reals["test"][:3]:  # the leak: the same bytes, and edited copies, on both sides
        (folder / "train" / place / f"copy-of-{path.name}").write_bytes(path.read_bytes())
    for place, image, path in reals["test"][3:6]:
        image.save(folder / "train" / place / f"copy-of-{path.name}", quality=85)
    for place, image, path in reals["train"][:4]:
        ImageOps.mirror(image).save(folder / "train" / place / f"copy-of-{path.name}", quality=92)
    place, _, path = reals["train"][4]
    (folder / "train/fake/toy-deconv" / f"copy-of-{path.name}").write_bytes(path.read_bytes())
    (folder / "train" / place / "broken.jpg").write_bytes(path.read_bytes()[:900])
