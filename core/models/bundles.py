"""A model on disk: an immutable folder of safetensors, JSON and CSV. Nothing is unpickled.

The weights file carries a copy of the card, which ties the weights to their architecture, label
order and preprocessing, so an edited card is refused by the name of the field that changed.
"""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from core.detectors import added, recipes
from core.detectors.added.detector import NotRunnableError
from core.detectors.protocol import Strict, Tensors
from core.errors import FauxlensError
from core.models.model import LABEL_ORDER, Card, Model
from core.models.upgrade import upgraded
from core.storage.files import file_sha256

CARD, WEIGHTS, IMAGES = "model.json", "weights.safetensors", "images.csv"
# The words for a card's fields in a refusal, by a part of the field's path.
_FIELD_NAMES = {
    "labels": "label order",
    "method": "architecture",
    "architecture": "architecture",
    "name": "architecture",
    "weights": "architecture",
    "layers": "architecture",
    "extractor": "preprocessing",
    "preprocessing": "preprocessing",
    "jpeg_quality": "preprocessing",
}


class FittedImage(NamedTuple):
    """An image behind a model, as it was labelled then. `role` is train, val or starter."""

    sha256: str
    role: str
    label: str
    out_of_fold: float | None = None
    pixel_hash: str | None = None
    """Finds the picture in another encoding. A bundle may lack this column."""


class _Saved(Strict):
    card: Card
    sha256: dict[str, str]


def write(folder: Path, card: Card, tensors: Tensors, images: Iterable[FittedImage]) -> None:
    """Create the bundle `folder`, whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
        (draft / WEIGHTS).write_bytes(save(arrays, {"card": card.model_dump_json()}))
        with (draft / IMAGES).open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(FittedImage._fields)
            table.writerows(images)
        saved = _Saved(card=card, sha256={n: file_sha256(draft / n) for n in (WEIGHTS, IMAGES)})
        (draft / CARD).write_text(saved.model_dump_json(indent=2) + "\n", encoding="utf-8")
        for name in (WEIGHTS, IMAGES, CARD):
            with (draft / name).open("rb+") as written:
                os.fsync(written.fileno())
        draft.rename(folder)


def read_card(folder: Path) -> Card:
    """A bundle's card alone, which needs no torch."""
    return _saved(folder).card


def read_images(folder: Path) -> Iterator[FittedImage]:
    """The images that a bundle was trained and calibrated on."""
    with (folder / IMAGES).open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            unseen = float(row["out_of_fold"]) if row["out_of_fold"] else None
            yield FittedImage(row["sha256"], row["role"], row["label"], unseen, row.get("pixel_hash") or None)


def read_parts(folder: Path) -> tuple[Card, Tensors]:
    """A bundle's card and arrays, once they are shown to be the ones that were saved together."""
    saved = _saved(folder)
    for name in (WEIGHTS, IMAGES):
        if not (folder / name).is_file():
            raise _refusal(folder, f"{name} is missing")
        if file_sha256(folder / name) != saved.sha256.get(name):
            raise _refusal(folder, f"{name} has a wrong checksum")
    if saved.card.labels != LABEL_ORDER:
        raise _refusal(folder, f"its label order is {saved.card.labels}, not {LABEL_ORDER}")
    try:
        with safe_open(folder / WEIGHTS, "numpy") as weights:
            original = upgraded(json.loads((weights.metadata() or {}).get("card", "{}")))
    except (SafetensorError, ValueError) as error:
        raise _refusal(folder, f"{WEIGHTS} cannot be read ({error})") from error
    for path, found, expected in _differences(saved.card.model_dump(mode="json"), original):
        what = next((word for key, word in _FIELD_NAMES.items() if key in path), "card")
        problem = f"{'.'.join(path)} is {found}, but the weights were saved with {expected}"
        raise _refusal(folder, f"its {what} is wrong: {problem}")
    return saved.card, load_file(folder / WEIGHTS)


def read(folder: Path) -> Model:
    """The model in a bundle, after every check of the folder and of its backbones' downloaded weights."""
    card, tensors = read_parts(folder)
    restore = added.restore if card.method == added.ADDED else recipes.method(card.method).restore
    try:
        detector = restore(card.detector, tensors)
    except NotRunnableError as error:
        raise NotRunnableError(f"The model {folder.name} cannot run here: {error}") from None
    except (ValueError, KeyError) as error:
        raise _refusal(folder, f"its architecture does not fit its weights ({error})") from error
    return Model(detector, card, folder.name)


def _saved(folder: Path) -> _Saved:
    try:
        return _Saved.model_validate(upgraded(json.loads((folder / CARD).read_bytes())))
    except OSError as error:
        raise _refusal(folder, f"{CARD} cannot be read ({error.strerror})") from error
    except ValidationError as error:
        raise _refusal(folder, f"{CARD} is not valid ({recipes.first_problem(error)})") from error
    except ValueError as error:
        raise _refusal(folder, f"{CARD} is not valid ({error})") from error


def _differences(
    found: Any, expected: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in {**found, **expected}:
            yield from _differences(found.get(key), expected.get(key), (*path, str(key)))
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        yield from _differences(dict(enumerate(found)), dict(enumerate(expected)), path)
    elif found != expected:
        yield path, found, expected


def _refusal(folder: Path, problem: str) -> FauxlensError:
    return FauxlensError(
        f"The model in {folder} is refused: {problem}. Restore it from a backup, or train again."
    )
