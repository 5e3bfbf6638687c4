"""Training on a workspace's splits."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from sqlalchemy import func, select

from core.detectors import recipes
from core.detectors.protocol import Context, Example, Recipe
from core.manifest.database import reading
from core.manifest.inputs import digest
from core.models import fitting, registry, starting, thresholds
from core.models.budget import budget_limit, configured_budget, within_budget
from core.models.bundles import FittedImage
from core.models.challenge import register_first
from core.models.examples import examples, labelled
from core.models.fitting import Trained
from core.models.model import LABEL_ORDER, Model
from core.models.records import recorded_pictures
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
    set_aside: list[str]
    """The paths of files that could not be read, which the model goes without."""
    notes: list[str]
    """Why it did not start from the starter, and how a first model compares with the starter."""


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
        actual, available = _actual_recipe(workspace, recipe, selection)
        entry = recipes.recipe(actual)
        policy = policy or entry.policy
        chosen, notes = _choose(workspace, entry, selection, policy), []
        if starter := starting.usable_starter(actual, settings):
            unseen = starting.unseen_by_starter(workspace, chosen["val"])
            if starting.mostly_known(chosen["val"], unseen) and (settings or {}).get("start") != "starter":
                starter, notes = None, [starting.TOO_MANY_KNOWN]
            else:
                chosen["val"] = unseen
        inputs: list[object] = [recipe, entry.settings, dict(settings or {}), selection, policy, seed]
        inputs += [starter.card.created_at] if starter else []
        inputs += [budget] if (budget := configured_budget(workspace)) else []
        used, created = chosen, False
        if not (name := registry.reusable(workspace, digest(*inputs, _content(chosen)))):
            if available > entry.max_images:
                say(f"{recipe} takes {entry.max_images:,} of the {available:,} training images.")
            context, start = Context(workspace.cache_dir, seed), starter.detector if starter else None
            trained = fitting.fit(
                recipe, chosen["train"], chosen["val"], context, settings=settings, policy=policy, start=start
            )
            used = {"train": trained.train, "val": trained.val}
            fingerprint = digest(*inputs, _content(used))
            if not (name := registry.reusable(workspace, fingerprint)):
                name, comparison = _register(workspace, trained, starter, selection, fingerprint)
                notes, created = notes + comparison, True
        kept = {example.sample.key for example in chain(*used.values())}
        set_aside = [str(e.sample.source) for e in chain(*chosen.values()) if e.sample.key not in kept]
        is_champion = registry.champion(workspace) == name
        return TrainResult(name, created, is_champion, len(used["train"]), len(used["val"]), set_aside, notes)


def _register(
    workspace: Workspace, trained: Trained, starter: Model | None, selection: str | None, fingerprint: str
) -> tuple[str, list[str]]:
    """The new model's name and, if it is the workspace's first, how it compares with the starter."""
    card, images = trained.model.card.model_copy(update={"selection": selection}), record(trained)
    card = within_budget(card, budget_limit(workspace, _fair_scores(trained)))
    if starter:
        card, images = starting.inherit(card, starter.card), chain(images, starting.inherited_images())
    register = partial(registry.register, workspace, replace(trained.model, card=card), images, fingerprint)
    return (register(), []) if registry.champion(workspace) else register_first(workspace, trained, register)


def _fair_scores(trained: Trained) -> dict[str, float]:
    """By the key of each picture: its probability from a fit that did not see it."""
    probability = trained.model.card.calibration.probability
    return {
        example.sample.key or "": score
        for part, logits in ((trained.val, trained.val_logits), (trained.train, trained.out_of_fold))
        if logits is not None
        for example, score in zip(part, probability(logits).tolist(), strict=True)
    }


def has_current_images(workspace: Workspace, name: str) -> bool:
    """Whether training the model's recipe now would use exactly the pictures and labels on its record."""
    card = registry.card(workspace, name)
    if card.recipe not in recipes.RECIPES:
        return False
    entry = recipes.recipe(_actual_recipe(workspace, card.recipe, card.selection)[0])
    chosen = _choose(workspace, entry, card.selection, card.policy)
    if card.started_from:
        chosen["val"] = starting.unseen_by_starter(workspace, chosen["val"])
    recorded = recorded_pictures(workspace, registry.folder(workspace, name))
    return {(key, role, label) for key, role, label in recorded if role != starting.INHERITED} == {
        (example.sample.key, role, LABEL_ORDER[example.fake]) for role in chosen for example in chosen[role]
    }


def record(trained: Trained) -> Iterator[FittedImage]:
    """What a bundle keeps of the examples behind it."""
    logits = trained.out_of_fold
    unseen = [] if logits is None else trained.model.card.calibration.probability(logits).round(6).tolist()
    for role, pairs in (("train", zip_longest(trained.train, unseen)), ("val", zip_longest(trained.val, []))):
        for example, probability in pairs:
            label = LABEL_ORDER[example.fake]
            yield FittedImage(example.sample.sha256 or "", role, label, probability)


def _choose(
    workspace: Workspace, entry: Recipe, selection: str | None, policy: str
) -> dict[str, Sequence[Example]]:
    validation = max(MAX_VALIDATION, 2 * thresholds.reals_needed(policy))  # half of a sample is real
    return {
        "train": examples(workspace, ["train"], selection, entry.max_images),
        "val": examples(workspace, ["val"], selection, validation),
    }


def _actual_recipe(workspace: Workspace, recipe: str, selection: str | None) -> tuple[str, int]:
    """What a recipe's name stands for at the training images' median size, and how many of them there are."""
    rows = labelled(workspace, ["train"], selection).subquery()
    with reading(workspace) as connection:
        count = connection.execute(select(func.count()).select_from(rows)).scalar_one()
        middle = select(rows.c.short_side).order_by(rows.c.short_side).offset(count // 2).limit(1)
        return recipes.for_size(recipe, connection.scalar(middle) or 0), count


def _content(sets: Mapping[str, Sequence[Example]]) -> str:
    """A digest of the images and labels. Paths and group numbers may change without a new model."""
    hashed = hashlib.sha256()
    for role, chosen in sets.items():
        for example in chosen:
            hashed.update(repr((role, example.sample.key, example.fake, example.origin)).encode())
    return hashed.hexdigest()
