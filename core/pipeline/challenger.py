"""Training a challenger when the labelled data has changed, and deciding who is champion."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import select

from core.detectors.recipes import RECIPES
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.runs import Journal, RunOutcome, last_settled
from core.manifest.tables.images import Content, Image
from core.models import bundles, registry
from core.models.history import judgements
from core.workspace import Workspace


def contest(journal: Journal, recipe: str | None = None) -> RunOutcome:
    """With a `recipe` that the champion was not made by, a challenger is trained on unchanged data too."""
    workspace = journal.workspace
    champion, data = registry.champion(workspace), _labelled(workspace)
    settled = data == last_settled(workspace)
    if champion and not recipe and (settled or data == _behind(workspace, champion)):
        return RunOutcome(
            "unchanged", "The labelled training and validation data has not changed.", None, data
        )

    from core.models.challenge import against_starter, challenge
    from core.models.training import train

    trained = train(workspace, **_inherited(workspace, champion, recipe))
    name = trained.model
    if trained.created:
        journal.note(f"Trained {name} on {trained.train:,} images; validated on {trained.val:,}.")
    if champion is None:
        try:
            journal.note(against_starter(workspace, name))
        except FauxlensError as error:
            journal.note(f"It could not be compared with the starter. {error}")
        return RunOutcome("promoted", f"{name} is the first model, so it is champion.", name, data)
    if name == champion:
        return RunOutcome("unchanged", f"{name} was trained in this way on these same images.", None, data)
    if settled and not trained.created and judgements(workspace, name):
        return RunOutcome("unchanged", f"{name} has been through the gate on this data.", None, data)
    promoted, reason = challenge(workspace, name, champion)
    return RunOutcome("promoted" if promoted else "kept", reason, name, data)


def _inherited(workspace: Workspace, champion: str | None, recipe: str | None) -> dict[str, Any]:
    """The arguments of `train`. A selection is matched again, or no new image would ever reach it."""
    if champion is None:
        return {"recipe": recipe or "auto"}
    card = registry.card(workspace, champion)
    if card.selection:
        from core.curation.matching.match import match
        from core.curation.matching.settings import match_settings

        match(workspace, card.selection, match_settings(workspace, card.selection))
    chosen = recipe or (card.recipe if card.recipe in RECIPES else "auto")
    same = {"settings": card.settings, "seed": card.seed} if chosen == card.recipe else {}
    return {"recipe": chosen, "selection": card.selection, "policy": card.policy, **same}


def _labelled(workspace: Workspace) -> str:
    query = select(Content.sha256, Image.split, Image.label).join(Image).distinct().order_by(Content.sha256)
    with reading(workspace) as connection:
        return _digest(connection.execute(query.where(Image.split.in_(("train", "val")))))


def _behind(workspace: Workspace, model: str) -> str:
    """From the bundle, which still lists an image that the manifest has forgotten."""
    images = bundles.read_images(registry.folder(workspace, model))
    return _digest(sorted((image.sha256, image.role, image.label) for image in images))


def _digest(rows: Iterable[Sequence[Any]]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(" ".join(row).encode())
    return digest.hexdigest()
