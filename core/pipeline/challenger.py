"""The challenger run: train a model when the labelled data has changed, and decide which one is champion."""

import hashlib
from typing import Any

from sqlalchemy import select

from core.detectors.recipes import RECIPES
from core.errors import FauxlensError
from core.manifest.database import reading
from core.manifest.pictures import first_files
from core.manifest.runs import Journal, RunOutcome, last_settled
from core.manifest.tables.images import OWN_PICTURE, Image, Picture
from core.models import registry, thresholds
from core.models.challenge import adjust_champion, challenge, version_within_budget
from core.models.gate_images import measured_by_both
from core.models.history import judgements
from core.models.model import Card
from core.models.prediction import score_files
from core.models.training import has_current_images, train
from core.pipeline.losses import accept_losses
from core.reporting.retraining import before_and_after
from core.workspace import Workspace

UNCHANGED = "The labelled training and validation data has not changed."


def run_challenger(journal: Journal, recipe: str | None = None) -> RunOutcome:
    """Challenge the champion, then give the winner the threshold that the false-positive budget requires."""
    workspace = journal.workspace
    outcome = _train_and_judge(journal, recipe)
    if outcome.outcome == "promoted":  # a new threshold alone is no reason to accept that images have gone
        accept_losses(workspace)
    champion = registry.champion(workspace)
    if not champion or not (version := adjust_champion(workspace, champion)):
        return outcome
    _note_rates(journal, version, champion)
    old, new = (registry.card(workspace, name).threshold for name in (champion, version))
    reason = (
        f"{version} replaces {champion}. It is the same detector, with the threshold moved from {old:.4f} to "
        f"{new:.4f} to follow the false-positive budget. {outcome.reason}"
    )
    return RunOutcome("promoted", reason, outcome.challenger or version, outcome.settled)


def _train_and_judge(journal: Journal, recipe: str | None) -> RunOutcome:
    """With a `recipe` that the champion was not made by, a challenger is trained on unchanged data too."""
    workspace = journal.workspace
    champion, data = registry.champion(workspace), _labelled(workspace)
    if champion and registry.is_added(workspace, champion):
        score_files(workspace, champion, first_files())  # `predict` only warns if it cannot run here
    settled = data == last_settled(workspace)
    if champion and not recipe and settled:
        return RunOutcome("unchanged", UNCHANGED, None, data)

    arguments = _inherited(workspace, champion, recipe) if champion else {"recipe": recipe or "auto"}
    same_recipe = champion and (not recipe or recipe == registry.card(workspace, champion).recipe)
    if champion and same_recipe and has_current_images(workspace, champion):
        return RunOutcome("unchanged", UNCHANGED, None, data)
    try:
        trained = train(workspace, **arguments)
    except thresholds.BudgetError as error:
        raise FauxlensError(
            f"{champion} stays champion, because no challenger can keep its threshold policy. {error} "
            "To change the policy, run `fauxlens train --threshold POLICY`, then `fauxlens models promote`."
        ) from None
    name = trained.model
    if trained.created:
        journal.note(f"Trained {name} on {trained.train:,} images; validated on {trained.val:,}.")
    if trained.set_aside:
        journal.note(f"These files could not be read and were set aside: {', '.join(trained.set_aside)}.")
    for note in trained.notes:
        journal.note(note)
    if champion is None and trained.champion:
        return RunOutcome("promoted", f"{name} is the first model, so it is champion.", name, data)
    if champion is None:
        reason = f"{name} does not replace the starter. `fauxlens models promote {name}` overrules this."
        return RunOutcome("kept", reason, name, data)
    name = version_within_budget(workspace, name)  # training may have scored only some of the spot checks
    if name == champion:
        return RunOutcome("unchanged", f"{name} was trained in this way on these same images.", None, data)
    if settled and not trained.created and judgements(workspace, name):
        return RunOutcome("unchanged", f"{name} has been through the gate on this data.", None, data)
    promoted, reason = challenge(workspace, name, champion)
    _note_rates(journal, name, champion)
    return RunOutcome("promoted" if promoted else "kept", reason, name, data)


def _note_rates(journal: Journal, new: str, old: str) -> None:
    journal.note(*before_and_after(measured_by_both(journal.workspace, new, old, None), new, old))


def _inherited(workspace: Workspace, champion: str, recipe: str | None) -> dict[str, Any]:
    """The arguments of `train`. A selection is matched again, or no new image would ever reach it."""
    card = registry.card(workspace, champion)
    if registry.is_added(workspace, champion):  # its selection and settings belong to another workspace
        return {"recipe": recipe or "auto", "policy": _transferable_policy(card)}
    if card.selection:
        from core.curation.matching.match import match
        from core.curation.matching.settings import match_settings

        match(workspace, card.selection, match_settings(workspace, card.selection))
    chosen = recipe or (card.recipe if card.recipe in RECIPES else "auto")
    same = {"settings": card.settings, "seed": card.seed} if chosen == card.recipe else {}
    starter = registry.card(None, registry.STARTER)  # the budget makes versions of it under other names
    is_starter = (card.detector, card.policy) == (starter.detector, starter.policy)
    policy = None if is_starter else _transferable_policy(card)
    return {"recipe": chosen, "selection": card.selection, "policy": policy, **same}


def _transferable_policy(card: Card) -> str | None:
    """A fixed threshold of an imported model is on that model's own scale, and means nothing on another."""
    imported = "train" not in card.images
    return None if imported and thresholds.parse(card.policy)[0] == "fixed" else card.policy


def _labelled(workspace: Workspace) -> str:
    """A digest of the training and validation pictures with their labels, however their files are encoded."""
    query = select(Picture.key, Image.split, Image.label).join(Image, OWN_PICTURE).distinct()
    digest = hashlib.sha256()
    with reading(workspace) as connection:
        for row in connection.execute(query.where(Image.split.in_(("train", "val"))).order_by(Picture.key)):
            digest.update(" ".join(map(str, row)).encode())
    return digest.hexdigest()
