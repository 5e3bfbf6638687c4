"""Splits in the manifest: group-aware, stable, and never moving an image towards training."""

import dataclasses
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, case, exists, func, null, select, update
from sqlalchemy.orm import aliased

from core.curation.duplicates.dedupe import dedupe
from core.curation.splits.groups import about_groups, find_groups
from core.curation.splits.plan import (
    BLANK,
    FileKind,
    Ints,
    Outcome,
    SplitSettings,
    plan,
)
from core.datasets.layouts import set_folder
from core.datasets.roots import Roots, effective, list_roots
from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.decisions import STANDING
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import OK, OPEN_SPLITS, Image, Picture, Root, protection
from core.parallel import batched
from core.wording import counted
from core.workspace import Workspace

ROWS_A_COMMIT = 5000
_PICKED = {"score": ("train",), "random": ("val", "test")}


@dataclass(frozen=True)
class Split:
    counts: dict[str, dict[str, int]]
    """Images by split and label."""
    left_out: dict[str, int]
    """Labelled images in no split, by reason."""
    identical: dict[str, dict[str, int]]
    """By split and label: images whose picture is also in a file declared for training."""
    moved: dict[str, int]
    """Images that this run took from another split, by where they went."""
    sentences: list[str]


def split(workspace: Workspace, hold_out: Iterable[str] = ()) -> Split:
    """Give new images a split and repair any leak. Names held out are added to `fauxlens.toml`."""
    with workspace.lock():
        settings = _with_hold_outs(workspace, list(hold_out))
        dedupe(workspace, hashes_only=True)  # images that were never compared must not leak
        with reading(workspace) as connection:
            kinds, (ids, kind, picture, old_group, draw) = _load(connection, settings, list_roots(workspace))
            group = find_groups(connection, ids, picture)
        outcomes, outcome = plan([k for k, _ in kinds], kind, group, draw, settings)

        before = [(k.was, left_out) for k, left_out in kinds]
        steps, step = np.unique(kind * len(outcomes) + outcome, return_inverse=True)
        changes = [(before[s // len(outcomes)], outcomes[s % len(outcomes)]) for s in steps]
        differs = np.array([old != new for old, new in changes], bool)[step] | (group != old_group)
        leaves = np.array([old[0] not in (None, new[0]) for old, new in changes], bool)[step]
        # Files that leave a split go first, so that a run killed midway leaves no group in two.
        todo = np.flatnonzero(differs)
        todo = todo[np.lexsort((group[todo], ~leaves[todo]))]
        _store(workspace, ((int(ids[i]), int(picture[i]), int(group[i]), outcomes[outcome[i]]) for i in todo))
        labelled = np.array([bool(k.label) for k, _ in kinds], bool)[kind]
        moved = Counter(name for i in np.flatnonzero(leaves & labelled) if (name := outcomes[outcome[i]][0]))
        return _report(workspace, moved, settings)


def _with_hold_outs(workspace: Workspace, asked: list[str]) -> SplitSettings:
    settings = workspace.settings("split", SplitSettings)
    if not asked and not settings.hold_out:
        return settings
    with reading(workspace) as connection:
        origins = connection.execute(select(Image.generator, Image.source).distinct())
        names = {name.casefold(): name for row in origins for name in row if name}
    for name in (*asked, *settings.hold_out):
        if name.casefold() not in names:
            where = "" if name in asked else f" (in {workspace.settings_path})"
            valid = ", ".join(sorted(names.values())) or "none, since no image names its origin"
            raise UsageError(f"{name!r}{where} is no generator or source here. Valid names: {valid}.")
    held = list(dict.fromkeys(names[name.casefold()] for name in (*settings.hold_out, *asked)))
    if len(held) > len(settings.hold_out):
        workspace.save_settings("split", {"hold_out": held})
    return dataclasses.replace(settings, hold_out=held)


def _declared_splits(connection: Connection, roots: Roots) -> dict[tuple[int, str], tuple[str, ...]]:
    """Where each declared split may go. Without a test, val is the test; a missing val is carved.

    Files that have gone still count, so that a folder that is away for one scan changes no split's role.
    """
    query = (
        select(Root.id, Root.path, Image.declared_split).join(Image).where(Image.declared_split.is_not(None))
    )
    rows: Sequence[Any] = connection.execute(query.distinct()).all()
    means = {path: effective(roots, path).means for path in roots}
    sets = {root: set_folder(path, means.get(path)) for root, path, _ in rows}
    names = defaultdict(set)
    for root, _, name in rows:
        names[sets[root]].add(name)
    allowed: dict[tuple[int, str], tuple[str, ...]] = {}
    for root, _, name in rows:
        own = names[sets[root]]
        val_is_test = "test" not in own and "train" in own
        if name == "train" and (val_is_test or "val" not in own):
            allowed[root, name] = OPEN_SPLITS[:2]
        else:
            allowed[root, name] = ("test",) if name == "val" and val_is_test else (name,)
    return allowed


def _split_by_time(connection: Connection, settings: SplitSettings) -> Any:
    """The split that a labelled file's arrival time gives it, in SQL; null where time plays no part."""
    if not settings.test_from:
        return null()
    if not connection.scalar(select(exists().where(Image.arrived_at.is_not(None)))):
        raise UsageError(
            "[split] in fauxlens.toml sets test_from, but no image has an arrival time. "
            "Run `fauxlens ingest FOLDER --time-column COLUMN` first."
        )
    return case(
        (Image.label.is_(None) | Image.arrived_at.is_(None), null()),
        (Image.arrived_at >= settings.test_from.isoformat(), "test"),
        (Image.arrived_at >= (settings.val_from or settings.test_from).isoformat(), "val"),
        else_="train",
    )


def _about_time(connection: Connection, settings: SplitSettings) -> Iterator[str]:
    if settings.test_from:
        by_time = _split_by_time(connection, settings)
        crossed = (by_time == "test") != (Image.split == "test")
        counts = select(func.count().filter(by_time.is_(None)), func.count().filter(crossed))
        timeless, others = connection.execute(counts.where(Image.split.in_(OPEN_SPLITS))).one()
        yield f"Split by time: test has the images that arrived from {settings.test_from}."
        if timeless:
            yield f"{counted(timeless, 'image has', 'images have')} no arrival time, so time played no part."
        if others:
            yield (
                f"{counted(others, 'image is', 'images are')} on the other side of that date, because of an "
                "earlier split, a declared split, or a review queue that chose by score."
            )


def _load(
    connection: Connection, settings: SplitSettings, roots: Roots
) -> tuple[list[tuple[FileKind, str | None]], Ints]:
    """Each kind of file with why it was left out, and five numbers a file, in order of id.

    A file that has gone takes part without its label: it holds its group in place.
    """
    declared = _declared_splits(connection, roots)
    held = {name.casefold(): f"test_{name}" for name in settings.hold_out}
    labelling = select(Decision.picture_id, Decision.picked).where(
        STANDING, Decision.decision.in_(("real", "fake"))
    )
    picked = {
        row.picture_id: row.picked for row in connection.execute(labelling.order_by(Decision.id.desc()))
    }
    numbers = Image.id, Image.picture_id, func.coalesce(Image.group_id, 0), Picture.key, Image.declared_label
    facts = (
        *(Image.root_id, Image.declared_split, Image.left_out, case((Image.status == OK, Image.label))),
        *(Image.generator, Image.source, Image.category, Image.assigned, Picture.split, Picture.blank),
        _split_by_time(connection, settings),
    )
    seen: dict[tuple[Any, ...], int] = {}
    flat = array("q")
    for row in connection.execute(select(*numbers, *facts).join_from(Image, Picture).order_by(Image.id)):
        image, picture, group, key, declared_label = row[:5]
        kind = (None if declared_label else picked.get(picture), *row[5:])
        flat.extend((image, seen.setdefault(kind, len(seen)), picture, group, int(key[:15], 16)))
    kinds = []
    for (
        pick,
        root,
        name,
        left_out,
        label,
        generator,
        source,
        category,
        was,
        remembered,
        blank,
        period,
    ) in seen:
        out = held.get((generator or "").casefold()) or held.get((source or "").casefold())
        own = (out,) if out else declared.get((root, name))
        if period and not own and pick != "score":
            own = (period,) if period != "train" or settings.val_from else OPEN_SPLITS[:2]
        allowed = own or _PICKED.get(pick, OPEN_SPLITS)
        kinds.append(
            (
                FileKind(label, generator, source, category, allowed, bool(own), was, remembered, blank),
                left_out,
            )
        )
    return kinds, np.frombuffer(flat, np.int64).reshape(-1, 5).T


def _store(workspace: Workspace, changes: Iterable[tuple[int, int, int, Outcome]]) -> None:
    for batch in batched(changes, ROWS_A_COMMIT):
        images = [
            {"image": i, "group_id": group, "assigned": name, "left_out": why}
            for i, _, group, (name, why) in batch
        ]
        pictures = [{"picture": picture, "split": name} for _, picture, _, (name, _) in batch if name]
        with writing(workspace) as connection:
            connection.execute(update(Image).where(Image.id == bindparam("image")), images)
            if pictures:
                connection.execute(update(Picture).where(Picture.id == bindparam("picture")), pictures)


def _report(workspace: Workspace, moved: Counter[str], settings: SplitSettings) -> Split:
    copy = aliased(Image)
    in_train = select(copy.picture_id).where(
        copy.left_out.is_not(None), copy.declared_split == "train", copy.status == OK
    )
    placed = select(Image.split, Image.label, func.count()).where(Image.split.is_not(None))
    placed = placed.group_by(Image.split, Image.label)
    origin = case((Image.declared_split == "train", "training images"), else_="images")
    dropped = select(Image.left_out, origin, func.count()).where(
        Image.left_out.is_not(None), Image.status == OK
    )
    with reading(workspace) as connection:
        counts = _by_split(connection.execute(placed).all())
        identical = _by_split(connection.execute(placed.where(Image.picture_id.in_(in_train))).all())
        reasons = connection.execute(
            dropped.where(Image.label.is_not(None)).group_by(Image.left_out, origin)
        ).all()
        notes = [*about_groups(connection), *_about_time(connection, settings)]

    sentences = [
        f"{name}: {counted(sum(labels.values()), 'image')} ({_labels(labels)})."
        for name, labels in counts.items()
    ]
    if not counts:
        sentences.append("No image has a label yet, so there is nothing to split.")
    for name, labels in identical.items():
        sentences.append(
            f"Leak: {_labels(labels)} images in {name} are identical to training files; they stay."
        )
    left_out = Counter[str]()
    for reason, what, count in reasons:
        left_out[str(reason)] += count
        sentences.append(f"Left out {count:,} {what}: {'blank' if reason == BLANK else f'each is {reason}'}.")
    for name, count in moved.items():
        sentences.append(
            f"Moved {counted(count, 'image')} to {name}. "
            "A model already trained on them is not measured on them."
        )
    return Split(counts, dict(left_out), identical, dict(moved), sentences + notes)


def _by_split(rows: Sequence[Any]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for name, label, count in sorted(rows, key=lambda row: protection(row[0])):
        counts.setdefault(name, {})[label] = count
    return counts


def _labels(counts: dict[str, int]) -> str:
    return " and ".join(f"{count:,} {label}" for label, count in counts.items())
