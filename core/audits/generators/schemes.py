"""Which images each fit of the generator audit trains on, and which it is then tested on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Literal, NamedTuple

from sqlalchemy import case, func, select

from core.detectors.protocol import Example
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.filters import NONE
from core.manifest.pictures import SHORT_SIDE
from core.manifest.tables.images import IMAGE_PATH, OK, Content, Image, Picture, Root
from core.models.examples import as_example
from core.workspace import Workspace

Design = Literal["leave-out", "folds", "single"]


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
    """The labelled images, at most `limit` of each generator or source in each split, chosen by SHA-256.

    Unless `repaired`, training files that were left out as leaks come back, as a published set has them.
    """
    leaked = case(((Image.declared_split == "train") & Image.left_out.is_not(None), "train"))
    split = Image.split if repaired else func.coalesce(Image.split, leaked)
    origin = func.coalesce(case((Image.label == "fake", Image.generator), else_=Image.source), "")
    turn = func.row_number().over(partition_by=(split, Image.label, origin), order_by=Content.sha256)
    ranked = (
        select(Image.id, split.label("split"), origin.label("origin"), turn.label("turn"))
        .join_from(Image, Content)
        .where(Image.status == OK, Image.label.is_not(None), split.is_not(None))
        .subquery()
    )
    query = (
        select(ranked, Image.fold, Image.label, Image.group_id, IMAGE_PATH, SHORT_SIDE)
        .add_columns(Content.sha256, Picture.key, Content.jpeg_quality)
        .join_from(ranked, Image, Image.id == ranked.c.id)
        .join(Root)
        .join(Content)
        .join(Picture)
        .where(ranked.c.turn <= limit)
        .order_by(Content.sha256, Image.id)
    )
    with reading(workspace) as connection:
        return [PoolImage(row.id, row.split, row.fold, as_example(row)) for row in connection.execute(query)]


def fits(design: Design, items: list[PoolImage], most: int, *, repaired: bool) -> list[Fit]:
    """The design's fits, each trained on `most` images at most. A held-out set is never trained on."""
    planned = []
    for name, usable, test in {"leave-out": _leave_out, "folds": _folds, "single": _single}[design](items):
        val = _thinned((item for item in usable if item.split == "val"), most)
        train = _thinned((item for item in usable if item.split in ("train", "test")), most)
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
            usable += fakes + _thinned(reals, len(fakes))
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


def _thinned(items: Iterable[PoolImage], most: int) -> list[PoolImage]:
    """Take from each class in turn, and within it from each origin in turn."""
    origins: dict[bool, dict[str, list[PoolImage]]] = {False: defaultdict(list), True: defaultdict(list)}
    for item in items:
        origins[item.example.fake][item.example.origin].append(item)
    return list(islice(_in_turn(_in_turn(side.values()) for side in origins.values()), most))


def _in_turn(lists: Iterable[Iterable[PoolImage]]) -> Iterator[PoolImage]:
    return filter(None, chain.from_iterable(zip_longest(*lists)))
