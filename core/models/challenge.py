"""Comparing a workspace's model with the champion or the starter, and acting on the gate's result."""

from dataclasses import asdict
from itertools import compress

import numpy as np
from sqlalchemy import insert, select, update

from core.detectors.protocol import Context, labels
from core.manifest.database import writing
from core.manifest.tables.models import ModelRow, model_id
from core.manifest.tables.runs import Gate
from core.models import registry
from core.models.evaluation_set import left_out
from core.models.examples import examples
from core.models.gate import judge, judge_first_model
from core.models.gate_images import champion_validation, current_validation
from core.models.promotion import is_pinned, set_champion
from core.models.records import recorded_pictures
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
    current = current_validation(workspace, challenger, champion)
    earlier = champion_validation(workspace, challenger, champion)
    judgement = judge(current, sum(left_out(workspace, challenger).values()), earlier)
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
        if is_pinned(connection):
            return False, f"{challenger} passed the gate, but a rollback has pinned the champion."
        if not old.is_champion:
            return False, f"{challenger} passed the gate against {champion}, which is no longer the champion."
        set_champion(connection, new.id, "gate")
    return True, f"{challenger} replaces {champion}: {judgement.reason}."


def against_starter(workspace: Workspace, name: str) -> str:
    """Compare a first model with the starter, on validation groups that the starter has not seen."""
    seen = {key for key, _, _ in recorded_pictures(workspace, registry.STARTER_FOLDER)}
    val = examples(workspace, ["val"])
    seen_groups = {example.group for example in val if example.sample.key in seen}
    val = [example for example in val if example.group not in seen_groups]
    if labels(val).all() or not labels(val).any():
        return f"{name} is not compared with the starter, which was trained on these validation images."
    origins = np.array([example.origin for example in val])
    val = [val[place] for place in balanced_sample(labels(val), STARTER_SAMPLE, origins)]
    samples, context = [example.sample for example in val], Context(workspace.cache_dir)
    own, other = (registry.load(workspace, n).score(samples, context).logit for n in (name, registry.STARTER))
    read = ~np.isnan(own + other)
    groups = np.array([example.group for example in compress(val, read)])
    judgement = judge_first_model(own[read], other[read], labels(val)[read], groups)
    with writing(workspace) as connection:
        result = asdict(judgement) | {"rival": registry.STARTER}
        connection.execute(insert(Gate).values(model_id=model_id(name), result=result))
    return f"{name} {_AGAINST_STARTER[judgement.outcome]} the starter: {judgement.reason}."
