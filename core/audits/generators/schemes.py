"""Which images each fit of the generator audit trains on, and which it is then tested on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import case, func, select

from core.detectors.protocol import Example
from core.errors import FauxlensError
from core.manifest.attributes import NONE
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.tables.images import ORIGIN, Content, Image
from core.models.examples import as_example
from core.stats.sampling import balanced_sample
from core.workspace import Workspace

Scheme = Literal["leave-out", "folds", "single"]


class PoolImage(NamedTuple):
    image: int
    split: str
    fold: str | None
    example: Example

    @property
    def generator(self) -> str | None:
        return (self.example.origin or NONE) if self.example.fake else None


@dataclass(frozen=True)
class Fit:
    name: str
    train: list[PoolImage]
    val: list[PoolImage]
    test: list[PoolImage]
    left_out: int
    """Test images dropped because they are grouped with one in `train` or `val`."""


def pool(workspace: Workspace, limit: int, *, repaired: bool) -> list[PoolImage]:
    """The labelled pictures, at most `limit` of each generator or source in each split, chosen by key.

    Unless `repaired`, training files that were left out as leaks come back, as a published set has them.
    """
    leaked = case(((Image.declared_split == "train") & Image.left_out.is_not(None), "train"))
    split = Image.split if repaired else func.coalesce(Image.split, leaked)
    origin = func.coalesce(ORIGIN, "")
    columns = Image.fold, Image.label, Image.group_id, Content.jpeg_quality
    pictures = (
        first_files(*columns, split.label("part"), origin.label("origin"))
        .where(Image.label.is_not(None), split.is_not(None))
        .group_by("part")  # a leaked picture is in two splits
        .subquery()
        .c
    )
    turn = func.row_number().over(
        partition_by=(pictures.part, pictures.label, pictures.origin), order_by=pictures.key
    )
    ranked = select(*pictures, turn.label("turn")).subquery()
    query = select(ranked).where(ranked.c.turn <= limit).order_by(ranked.c.key, ranked.c.image_id)
    with reading(workspace) as connection:
        rows = connection.execute(query)
        return [PoolImage(row.image_id, row.part, row.fold, as_example(row)) for row in rows]


def fits(scheme: Scheme, items: list[PoolImage], most: int, *, repaired: bool) -> list[Fit]:
    """The scheme's fits, each trained on `most` images at most. A held-out set is never trained on."""
    planned = []
    for name, usable, test in {"leave-out": _leave_out, "folds": _folds, "single": _single}[scheme](items):
        val = _sample((item for item in usable if item.split == "val"), most)
        train = _sample((item for item in usable if item.split in ("train", "test")), most)
        seen = {item.example.group for item in (*train, *val)} if repaired else set()
        clean = [item for item in test if item.example.group not in seen]
        planned.append(Fit(name, train, val, clean, len(test) - len(clean)))
    return planned


Parts = Iterator[tuple[str, list[PoolImage], list[PoolImage]]]


def _leave_out(items: list[PoolImage]) -> Parts:
    """A generator that is left out can be tested on all of its images, which narrows its interval."""
    names = _trained_generators(items)
    if len(names) < 2:
        raise FauxlensError(
            f"Leaving a generator out needs two in the training split, and there are {len(names)}. "
            "Add another generator's images, or use `--design single`."
        )
    for name in names:
        usable = [item for item in items if item.split in ("train", "val") and item.generator != name]
        yield f"without {name}", usable, [item for item in items if _is_test(item) or item.generator == name]


def _single(items: list[PoolImage]) -> Parts:
    """As many reals as fakes, as papers have it; otherwise a threshold of 0.5 would mean little."""
    if not (names := _trained_generators(items)):
        raise FauxlensError("No training image names its generator. Ingest fakes with `--generator NAME`.")
    for name in names:
        usable = []
        for split in ("train", "val"):
            fakes = [item for item in items if item.split == split and item.generator == name]
            reals = (item for item in items if item.split == split and not item.example.fake)
            usable += fakes + _sample(reals, len(fakes))
        yield name, usable, [item for item in items if _is_test(item)]


def _folds(items: list[PoolImage]) -> Parts:
    names = sorted({item.fold for item in items if item.fold is not None})
    if len(names) < 2:
        raise FauxlensError("The images have fewer than two folds. Give their label table a `fold` column.")
    for name in names:
        usable = [item for item in items if item.fold not in (None, name)]
        yield f"without fold {name}", usable, [item for item in items if item.fold == name]


def _is_test(item: PoolImage) -> bool:
    return item.split not in ("train", "val")


def _trained_generators(items: list[PoolImage]) -> list[str]:
    return sorted({e.origin for _, split, _, e in items if split == "train" and e.fake and e.origin})


def _sample(items: Iterable[PoolImage], most: int) -> list[PoolImage]:
    rows = list(items)
    fake = np.array([item.example.fake for item in rows], bool)
    origins = np.array([item.example.origin for item in rows], str)
    return [rows[position] for position in balanced_sample(fake, most, origins)]
