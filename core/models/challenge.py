"""Comparing a workspace's model with the champion or the starter, and acting on the gate's result."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
from sqlalchemy import func, insert, select, update

from core.detectors.protocol import Context, groups, labels
from core.errors import FauxlensError, UnreachableError
from core.manifest.conditions import COUNTED, seen_by
from core.manifest.database import reading, writing
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelRow, model_id
from core.manifest.tables.runs import Gate
from core.models import promotion, registry
from core.models.budget import budget_limit, within_budget
from core.models.fitting import Trained
from core.models.gate import GateBudget, Judgement, judge, judge_first_model
from core.models.gate_images import champion_validation, measured_by_both
from core.models.prediction import predict
from core.models.promotion import BUDGET, is_pinned, set_champion
from core.models.starting import unseen_by_starter
from core.stats.ranking import auc_value
from core.stats.sampling import balanced_sample
from core.workspace import Workspace

STARTER_SAMPLE = 400  # enough to show a clear gap, at some seconds of scoring
_AGAINST_STARTER = {
    "worse": "is clearly worse than",
    "passed": "is not clearly worse than",
    "too few to tell": "cannot be compared with",
}


def challenge(workspace: Workspace, challenger: str, champion: str) -> tuple[bool, str]:
    """Promote the challenger if it passes and the champion is not pinned. Returns whether, and why."""
    judgement = _judge(workspace, challenger, champion)
    added = registry.is_added(workspace, champion)
    with writing(workspace) as connection:
        new, old = (
            connection.execute(select(ModelRow).filter_by(name=n)).one() for n in (challenger, champion)
        )
        result = asdict(judgement) | {"rival": champion}
        connection.execute(insert(Gate).values(model_id=new.id, rival_id=old.id, result=result))
        if new.parent_id is None and new.id > old.id:
            connection.execute(update(ModelRow).where(ModelRow.id == new.id).values(parent_id=old.id))
        if judgement.outcome != "passed":
            return False, (
                f"{challenger} does not replace {champion}: {judgement.reason}. "
                f"`fauxlens models promote {challenger}` overrules this."
            )
        if added:
            return False, (
                f"{challenger} passed the gate, but {champion} is your own detector, which `retrain` never "
                f"replaces. Run `fauxlens models promote {challenger}` to replace it."
            )
        if is_pinned(connection):
            return False, f"{challenger} passed the gate, but a rollback has pinned the champion."
        if not old.is_champion:
            return False, f"{challenger} passed the gate against {champion}, which is no longer the champion."
        set_champion(connection, new.id, "gate")
    return True, f"{challenger} replaces {champion}: {judgement.reason}."


def _judge(workspace: Workspace, challenger: str, champion: str) -> Judgement:
    """The champion is judged at the threshold that the budget gives it, so overspending gains it nothing."""
    current = measured_by_both(workspace, challenger, champion, "val")
    earlier = champion_validation(workspace, challenger, champion)
    new, old = (budget_limit(workspace, name) for name in (challenger, champion))
    card = within_budget(registry.card(workspace, champion), old)
    threshold, budget = card.threshold, None
    if new and old:
        threshold = threshold if old.allows(threshold) else math.inf
        raised = card.policy_threshold is not None or threshold == math.inf
        budget = GateBudget(new.budget, new.allows(registry.card(workspace, challenger).threshold), raised)
    earlier = replace(earlier, scores=earlier.scores.with_champion_at(threshold))
    return judge(current.with_champion_at(threshold), _leaks(workspace, challenger), earlier, budget)


def version_within_budget(workspace: Workspace, name: str) -> str:
    """The model, or a version of it that has the threshold which the budget gives it today."""
    predict(workspace, name)
    card = within_budget(registry.card(workspace, name), budget_limit(workspace, name))
    return registry.with_card(workspace, name, card)


def adjust_champion(workspace: Workspace, name: str) -> str | None:
    """Replace the champion with a version of itself if the budget gives it another threshold, and name that.

    The version ranks images exactly as the champion does, so the gate has nothing else to compare.
    """
    if promotion.champion(workspace).pinned or registry.is_added(workspace, name):
        return None
    if (version := version_within_budget(workspace, name)) == name:
        return None
    with writing(workspace) as connection:
        still = connection.scalar(select(ModelRow.is_champion).filter_by(name=name))
        if is_pinned(connection) or not still:  # someone chose a champion meanwhile
            return None
        set_champion(connection, connection.execute(select(model_id(version))).scalar_one(), BUDGET)
    return version


def register_first(
    workspace: Workspace, trained: Trained, register: Callable[[], str]
) -> tuple[str, list[str]]:
    """Register a workspace's first model, and say how it compares with the starter.

    Where it is clearly worse, the starter becomes champion beforehand, so that the model never serves.
    """
    if auc_value(trained.val_logits, labels(trained.val)) == 1:
        return register(), []  # nothing can rank these images better
    try:
        judgement = _against_starter(workspace, trained)
    except UnreachableError:
        raise
    except FauxlensError as error:
        return register(), [f"It could not be compared with the starter. {error}"]
    if judgement.outcome == "worse":
        registry.admit(workspace, registry.STARTER)
        with writing(workspace) as connection:
            set_champion(
                connection, connection.execute(select(model_id(registry.STARTER))).scalar_one(), "gate"
            )
    name = register()
    with writing(workspace) as connection:
        result = asdict(judgement) | {"rival": registry.STARTER}
        connection.execute(insert(Gate).values(model_id=model_id(name), result=result))
    return name, [f"{name} {_AGAINST_STARTER[judgement.outcome]} the starter: {judgement.reason}."]


def _against_starter(workspace: Workspace, trained: Trained) -> Judgement:
    """On a sample of the validation groups that the starter has not seen."""
    val = unseen_by_starter(workspace, trained.val)
    if labels(val).all() or not labels(val).any():
        raise FauxlensError("The starter was trained on these validation images.")
    origins = np.array([example.origin for example in val])
    val = [val[place] for place in balanced_sample(labels(val), STARTER_SAMPLE, origins)]
    logits = dict(zip(trained.val, trained.val_logits, strict=True))
    own, starter = np.array([logits[example] for example in val]), registry.load(workspace, registry.STARTER)
    other = starter.score([example.sample for example in val], Context(workspace.cache_dir)).logit
    read = ~np.isnan(other)
    return judge_first_model(own[read], other[read], labels(val)[read], groups(val)[read])


def _leaks(workspace: Workspace, name: str) -> int:
    """Validation and test images grouped with ones that the model has used, other than the starter's."""
    leaked = select(func.count()).select_from(Image).where(Image.split != "train", COUNTED, seen_by(name))
    if registry.card(workspace, name).started_from:
        leaked = leaked.where(~seen_by(registry.admit(workspace, registry.STARTER)))
    with reading(workspace) as connection:
        return connection.execute(leaked).scalar_one()
