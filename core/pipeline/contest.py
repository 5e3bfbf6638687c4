"""Training a challenger when the labelled data has changed, and deciding who is champion."""

import hashlib
from typing import Any

from sqlalchemy import Select, select

from core.detectors import registry
from core.detectors.recipes import RECIPES
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.tables.images import Content, Image
from core.manifest.tables.models import Model, ModelImage
from core.pipeline.history import judgements
from core.pipeline.runs import Journal, Outcome, last_settled
from core.workspace import Workspace

_LABELLED = (
    select(Content.sha256, Image.split, Image.label).join(Image).where(Image.split.in_(("train", "val")))
)
_BEHIND_CHAMPION = (
    select(Content.sha256, ModelImage.role, ModelImage.label)
    .select_from(ModelImage)
    .join(Content)
    .join(Model)
    .where(Model.is_champion)
)


def contest(journal: Journal, recipe: str | None = None) -> Outcome:
    """With a `recipe` that the champion was not made by, a challenger is trained on unchanged data too."""
    workspace = journal.workspace
    champion, data = registry.champion(workspace), _digest(workspace, _LABELLED)
    if champion and not recipe and data in (last_settled(workspace), _digest(workspace, _BEHIND_CHAMPION)):
        return Outcome("unchanged", "The labelled training and validation data has not changed.", None, data)

    from core.detectors.training import train
    from core.pipeline.trials import against_starter, challenge

    trained = train(workspace, **_inherited(workspace, champion, recipe))
    if trained.created:
        journal.note(f"Trained {trained.model} on {trained.train:,} images; validated on {trained.val:,}.")
    if champion is None:
        try:
            journal.note(against_starter(workspace, trained.model))
        except FauxlensError as error:
            journal.note(f"It could not be compared with the starter. {error}")
        return Outcome(
            "promoted", f"{trained.model} is the first model, so it is champion.", trained.model, data
        )
    if trained.model == champion:
        return Outcome("unchanged", f"{champion} was trained in this way on these same images.", None, data)
    if not trained.created and data == last_settled(workspace) and judgements(workspace, trained.model):
        return Outcome("unchanged", f"{trained.model} has been through the gate on this data.", None, data)
    promoted, reason = challenge(workspace, trained.model, champion)
    return Outcome("promoted" if promoted else "kept", reason, trained.model, data)


def _inherited(workspace: Workspace, champion: str | None, recipe: str | None) -> dict[str, Any]:
    """The arguments of `train`. A selection is matched again, or no new image would ever reach it."""
    if champion is None:
        return {"recipe": recipe or "auto"}
    card = registry.card(workspace, champion)
    if card.selection:
        from core.curation.match import match
        from core.curation.match_settings import match_settings

        match(workspace, card.selection, match_settings(workspace, card.selection))
    chosen = recipe or (card.recipe if card.recipe in RECIPES else "auto")
    same = {"settings": card.settings, "seed": card.seed} if chosen == card.recipe else {}
    return {"recipe": chosen, "selection": card.selection, "policy": card.policy, **same}


def _digest(workspace: Workspace, query: Select[*tuple[Any, ...]]) -> str:
    digest = hashlib.sha256()
    with reading(workspace) as connection:
        for row in connection.execute(query.distinct().order_by(Content.sha256)):
            digest.update(" ".join(row).encode())
    return digest.hexdigest()
