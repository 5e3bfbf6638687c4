"""Comparing a workspace's model with the champion or the starter, and acting on the gate's result."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from sqlalchemy import func, insert, select, update

from core.detectors.protocol import Context, groups, labels
from core.errors import FauxlensError
from core.manifest.database import reading, writing
from core.manifest.filters import COUNTED, seen_by
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelRow, model_id
from core.manifest.tables.runs import Gate
from core.models import registry
from core.models.fitting import Trained
from core.models.gate import Judgement, judge, judge_first_model
from core.models.gate_images import champion_validation, measured_by_both
from core.models.promotion import is_pinned, set_champion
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
    current = measured_by_both(workspace, challenger, champion, "val")
    earlier = champion_validation(workspace, challenger, champion)
    judgement = judge(current, _leaks(workspace, challenger), earlier)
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
