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

from core.curation.duplicates.clusters import linked_pictures
from core.curation.duplicates.dedupe import dedupe
from core.curation.splits.plan import (
    BLANK,
    FileKind,
    Ints,
    Outcome,
    SplitSettings,
    plan,
)
from core.datasets.layouts import set_folder
from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.decisions import STANDING
from core.manifest.tables.decisions import Decision
from core.manifest.tables.images import OK, OPEN_SPLITS, Image, Picture, Root, protection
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
            kinds, (ids, kind, picture, old_group, draw) = _load(connection, settings)
            group = _groups(connection, ids, picture)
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


def _declared_splits(connection: Connection) -> dict[tuple[int, str], tuple[str, ...]]:
    """Where each declared split may go. Without a test, val is the test; a missing val is carved.

    Files that have gone still count, so that a folder that is away for one scan changes no split's role.
    """
    query = (
        select(Root.id, Root.path, Image.declared_split).join(Image).where(Image.declared_split.is_not(None))
    )
    rows: Sequence[Any] = connection.execute(query.distinct()).all()
    sets = {root: set_folder(path) for root, path, _ in rows}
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


def _load(connection: Connection, settings: SplitSettings) -> tuple[list[tuple[FileKind, str | None]], Ints]:
    """Each kind of file with why it was left out, and five numbers a file, in order of id.

    A file that has gone takes part without its label: it holds its group in place.
    """
    declared = _declared_splits(connection)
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
    )
    seen: dict[tuple[Any, ...], int] = {}
    flat = array("q")
    for row in connection.execute(select(*numbers, *facts).join_from(Image, Picture).order_by(Image.id)):
        image, picture, group, key, declared_label = row[:5]
        kind = (None if declared_label else picked.get(picture), *row[5:])
        flat.extend((image, seen.setdefault(kind, len(seen)), picture, group, int(key[:15], 16)))
    kinds = []
    for pick, root, name, left_out, label, generator, source, category, was, remembered, blank in seen:
        out = held.get((generator or "").casefold()) or held.get((source or "").casefold())
        own = (out,) if out else declared.get((root, name))
        allowed = own or _PICKED.get(pick, OPEN_SPLITS)
        kinds.append(
            (
                FileKind(label, generator, source, category, allowed, bool(own), was, remembered, blank),
                left_out,
            )
        )
    return kinds, np.frombuffer(flat, np.int64).reshape(-1, 5).T


def _groups(connection: Connection, ids: Ints, pictures: Ints) -> Ints:
    """Each file's group: pictures joined by edges and by declared pairs, named by their smallest image id."""
    cluster = np.arange(pictures.max(initial=0) + 1)
    for picture, root in linked_pictures(connection).items():
        if picture < len(cluster):
            cluster[picture] = root
    component = cluster[pictures]
    pair = func.dense_rank().over(order_by=(Image.pair_scope, Image.pair))
    query = select(Image.id, pair).where(Image.pair.is_not(None), Image.picture_id.is_not(None))
    if len(paired := np.array(connection.execute(query).all(), np.int64)):
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        ends = component[np.searchsorted(ids, paired[:, 0])], int(component.max()) + paired[:, 1]
        size = int(ends[1].max()) + 1
        graph = coo_array((np.ones(len(paired)), ends), (size, size))
        component = connected_components(graph, directed=False)[1][component]
    _, first, which = np.unique(component, return_index=True, return_inverse=True)
    return np.asarray(ids[first][which])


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
        f"{name}: {sum(labels.values()):,} images ({_labels(labels)})." for name, labels in counts.items()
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
            f"Moved {count:,} images to {name}. A model already trained on them is not measured on them."
        )
    return Split(counts, dict(left_out), identical, dict(moved), sentences)


def _by_split(rows: Sequence[Any]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for name, label, count in sorted(rows, key=lambda row: protection(row[0])):
        counts.setdefault(name, {})[label] = count
    return counts


def _labels(counts: dict[str, int]) -> str:
    return " and ".join(f"{count:,} {label}" for label, count in counts.items())
