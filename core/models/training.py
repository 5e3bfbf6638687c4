"""Training on a workspace's splits."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from sqlalchemy import func, select

from core.detectors import recipes
from core.detectors.protocol import Context, Example
from core.manifest.database import reading
from core.manifest.inputs import digest
from core.manifest.tables.models import ModelRow
from core.models import fitting, registry
from core.models.bundles import FittedImage
from core.models.examples import examples, labelled
from core.models.fitting import Trained
from core.models.model import LABEL_ORDER
from core.progress import say
from core.workspace import Workspace

# Enough to pin a calibration and a 1% false-positive rate; more would only take time.
MAX_VALIDATION = 20_000


@dataclass(frozen=True)
class TrainResult:
    """`created` is false where the same images, labels and settings had made this model already."""

    model: str
    created: bool
    champion: bool
    train: int
    val: int


def train(
    workspace: Workspace,
    recipe: str = "auto",
    *,
    settings: Mapping[str, Any] | None = None,
    selection: str | None = None,
    policy: str | None = None,
    seed: int = 0,
) -> TrainResult:
    """Fit a recipe on the training split, and calibrate it on the validation split."""
    with workspace.lock():
        available, short_side = _size(workspace, selection)
        entry = recipes.recipe(recipes.for_size(recipe, short_side))
        policy = policy or entry.policy
        sets = {
            "train": examples(workspace, ["train"], selection, entry.max_images),
            "val": examples(workspace, ["val"], selection, MAX_VALIDATION),
        }
        fingerprint = digest(
            recipe, entry.settings, dict(settings or {}), selection, policy, seed, _content(sets)
        )
        with reading(workspace) as connection:
            name = connection.scalar(select(ModelRow.name).where(ModelRow.fingerprint == fingerprint))
        created = name is None
        if name is None:
            if available > entry.max_images:
                say(f"{recipe} takes {entry.max_images:,} of the {available:,} training images.")
            context = Context(workspace.cache_dir, seed)
            trained = fitting.fit(
                recipe, sets["train"], sets["val"], context, settings=settings, policy=policy
            )
            card = trained.model.card.model_copy(update={"selection": selection})
            images = record(trained, *sets.values())
            name = registry.register(workspace, replace(trained.model, card=card), images, fingerprint)
        return TrainResult(name, created, registry.champion(workspace) == name, *map(len, sets.values()))


def record(trained: Trained, train: Sequence[Example], val: Sequence[Example]) -> Iterator[FittedImage]:
    """What a bundle keeps of the examples behind it."""
    logits = trained.out_of_fold
    unseen = [] if logits is None else trained.model.card.calibration.probability(logits).round(6).tolist()
    for role, pairs in (("train", zip_longest(train, unseen)), ("val", zip_longest(val, []))):
        for example, probability in pairs:
            label = LABEL_ORDER[example.fake]
            yield FittedImage(example.sample.sha256 or "", role, label, probability)


def _size(workspace: Workspace, selection: str | None) -> tuple[int, int]:
    """How many training images there are, and their median short side."""
    rows = labelled(workspace, ["train"], selection).subquery()
    with reading(workspace) as connection:
        count = connection.execute(select(func.count()).select_from(rows)).scalar_one()
        middle = select(rows.c.short_side).order_by(rows.c.short_side).offset(count // 2).limit(1)
        return count, connection.scalar(middle) or 0


def _content(sets: Mapping[str, Sequence[Example]]) -> str:
    """A digest of the images and labels. Paths and group numbers may change without a new model."""
    hashed = hashlib.sha256()
    for role, chosen in sets.items():
        for example in chosen:
            hashed.update(repr((role, example.sample.key, example.fake, example.origin)).encode())
    return hashed.hexdigest()
