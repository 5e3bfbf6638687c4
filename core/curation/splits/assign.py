"""Splits in the manifest: group-aware, stable, and never moving an image towards training."""

import dataclasses
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, case, func, select, update
from sqlalchemy.orm import aliased

from core.curation.duplicates.dedupe import dedupe
from core.curation.splits.plan import (
    BLANK,
    OPEN_SIDES,
    FileKind,
    Ints,
    Outcome,
    SplitSettings,
    plan,
    protection,
)
from core.datasets.layouts import set_folder
from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.decisions import STANDING
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import OK, Image, Picture, Root
from core.parallel import batched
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
    """By split and label: images whose very bytes are also in a file declared for training."""
    moved: dict[str, int]
    """Images that this run took from another split, by where they went."""
    sentences: list[str]


def split(workspace: Workspace, hold_out: Iterable[str] = ()) -> Split:
    """Give new images a split and repair any leak. Names held out are added to `fauxlens.toml`."""
    with workspace.lock():
        settings = _with_hold_outs(workspace, list(hold_out))
        dedupe(workspace, hashes_only=True)  # images that were never compared must not leak
        with reading(workspace) as connection:
            kinds, (ids, kind, content, cluster, old_group, luck) = _load(connection, settings)
            group = _groups(connection, ids, cluster)
        outcomes, outcome = plan([k for k, _ in kinds], kind, group, luck, settings)

        before = [(k.was, left_out) for k, left_out in kinds]
        steps, step = np.unique(kind * len(outcomes) + outcome, return_inverse=True)
        changes = [(before[s // len(outcomes)], outcomes[s % len(outcomes)]) for s in steps]
        differs = np.array([old != new for old, new in changes], bool)[step] | (group != old_group)
        leaves = np.array([old[0] not in (None, new[0]) for old, new in changes], bool)[step]
        # Files that leave a split go first, so that a run killed midway leaves no group in two.
        todo = np.flatnonzero(differs)
        todo = todo[np.lexsort((group[todo], ~leaves[todo]))]
        _store(workspace, ((int(ids[i]), int(content[i]), int(group[i]), outcomes[outcome[i]]) for i in todo))
        moved = Counter(side for i in np.flatnonzero(leaves) if (side := outcomes[outcome[i]][0]))
        return _report(workspace, moved)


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


def _declared_sides(connection: Connection) -> dict[tuple[int, str], tuple[str, ...]]:
    """Where each declared split may go. Without a test, val is the test; a missing val is carved."""
    query = (
        select(Root.id, Root.path, Image.declared_split).join(Image).where(Image.declared_split.is_not(None))
    )
    rows: Sequence[Any] = connection.execute(query.where(Image.status == OK).distinct()).all()
    sets = {root: set_folder(path) for root, path, _ in rows}
    names = defaultdict(set)
    for root, _, name in rows:
        names[sets[root]].add(name)
    sides: dict[tuple[int, str], tuple[str, ...]] = {}
    for root, _, name in rows:
        own = names[sets[root]]
        val_is_test = "test" not in own and "train" in own
        if name == "train" and (val_is_test or "val" not in own):
            sides[root, name] = OPEN_SIDES[:2]
        else:
            sides[root, name] = ("test",) if name == "val" and val_is_test else (name,)
    return sides


def _load(connection: Connection, settings: SplitSettings) -> tuple[list[tuple[FileKind, str | None]], Ints]:
    """Each kind of file with why it was left out, and six numbers a file, in order of id."""
    declared = _declared_sides(connection)
    held = {name.casefold(): f"test_{name}" for name in settings.hold_out}
    labelling = select(Decision.picture_id, Decision.picked).where(
        STANDING, Decision.decision.in_(("real", "fake"))
    )
    picked = {
        row.picture_id: row.picked for row in connection.execute(labelling.order_by(Decision.id.desc()))
    }
    numbers = (
        Image.id,
        Image.picture_id,
        func.coalesce(Image.cluster_id, Image.id),
        func.coalesce(Image.group_id, 0),
    )
    traits = (
        Image.label,
        Image.generator,
        Image.source,
        Image.category,
        Image.assigned,
        Picture.split,
        Picture.blank,
    )
    query = select(
        *numbers, Picture.key, Image.declared_label, Image.root_id, Image.declared_split, Image.left_out
    )
    seen: dict[tuple[Any, ...], int] = {}
    flat = array("q")
    for row in connection.execute(
        query.add_columns(*traits).join(Picture).where(Image.status == OK).order_by(Image.id)
    ):
        image, content, cluster, group, sha256, declared_label = row[:6]
        key = (None if declared_label else picked.get(content), *row[6:])
        flat.extend((image, seen.setdefault(key, len(seen)), content, cluster, group, int(sha256[:15], 16)))
    kinds = []
    for pick, root, name, left_out, label, generator, source, category, was, remembered, blank in seen:
        out = held.get((generator or "").casefold()) or held.get((source or "").casefold())
        own = (out,) if out else declared.get((root, name))
        allowed = own or _PICKED.get(pick, OPEN_SIDES)
        kinds.append(
            (
                FileKind(label, generator, source, category, allowed, bool(own), was, remembered, blank),
                left_out,
            )
        )
    return kinds, np.frombuffer(flat, np.int64).reshape(-1, 6).T


def _groups(connection: Connection, ids: Ints, cluster: Ints) -> Ints:
    """Clusters joined with declared pairs, each named by its smallest image or cluster id."""
    query = select(Image.id, func.dense_rank().over(order_by=Image.pair)).where(Image.pair.is_not(None))
    paired = np.array(connection.execute(query.where(Image.status == OK)).all(), np.int64)
    if not len(paired):
        return cluster
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    top = int(cluster.max())
    ends = cluster[np.searchsorted(ids, paired[:, 0])], top + paired[:, 1]
    size = int(ends[1].max()) + 1
    _, component = connected_components(coo_array((np.ones(len(paired)), ends), (size, size)), directed=False)
    smallest: Ints = np.unique(component, return_index=True)[1][component[cluster]]
    return smallest


def _store(workspace: Workspace, changes: Iterable[tuple[int, int, int, Outcome]]) -> None:
    with writing(workspace) as connection:
        connection.execute(
            update(Image).where(Image.status != OK, Image.assigned.is_not(None)).values(assigned=None)
        )
    for batch in batched(changes, ROWS_A_COMMIT):
        images = [
            {"image": i, "group_id": group, "assigned": side, "left_out": why}
            for i, _, group, (side, why) in batch
        ]
        contents = [{"content": content, "split": side} for _, content, _, (side, _) in batch if side]
        with writing(workspace) as connection:
            connection.execute(update(Image).where(Image.id == bindparam("image")), images)
            if contents:
                connection.execute(update(Picture).where(Picture.id == bindparam("content")), contents)


def _report(workspace: Workspace, moved: Counter[str]) -> Split:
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

    sentences = [
        f"{side}: {sum(labels.values()):,} images ({_labels(labels)})." for side, labels in counts.items()
    ]
    if not counts:
        sentences.append("No image has a label yet, so there is nothing to split.")
    for side, labels in identical.items():
        sentences.append(
            f"Leak: {_labels(labels)} images in {side} are byte-identical to training files; they stay."
        )
    left_out = Counter[str]()
    for reason, what, count in reasons:
        left_out[str(reason)] += count
        sentences.append(f"Left out {count:,} {what}: {'blank' if reason == BLANK else f'each is {reason}'}.")
    for side, count in moved.items():
        sentences.append(
            f"Moved {count:,} images to {side}. A model already fitted on them is not measured on them."
        )
    return Split(counts, dict(left_out), identical, dict(moved), sentences)


def _by_split(rows: Sequence[Any]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for side, label, count in sorted(rows, key=lambda row: protection(row[0])):
        counts.setdefault(side, {})[label] = count
    return counts


def _labels(counts: dict[str, int]) -> str:
    return " and ".join(f"{count:,} {label}" for label, count in counts.items())
