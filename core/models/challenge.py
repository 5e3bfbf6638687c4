"""Putting a workspace's model against its rival, and acting on the judgement."""

from dataclasses import asdict

import numpy as np
from sqlalchemy import insert, select, update

from core.detectors.protocol import Context, labels
from core.manifest.database import writing
from core.manifest.tables.models import ModelRow, model_id
from core.manifest.tables.runs import Gate
from core.models import bundles, registry
from core.models.evaluation_set import left_out, load_scored
from core.models.examples import examples
from core.models.gate import GateCheck, Judgement, PairedScores, judge
from core.models.prediction import predict
from core.models.promotion import crown, is_pinned
from core.stats.estimate import TOO_FEW
from core.stats.ranking import auc_difference
from core.workspace import Workspace

STARTER_SAMPLE = 400  # enough to show a clear gap, at some seconds of scoring


def challenge(workspace: Workspace, challenger: str, champion: str) -> tuple[bool, str]:
    """Promote the challenger if it passes and the champion is not pinned. Returns whether, and why."""
    trial = _trial(workspace, challenger, champion)
    judgement = judge(trial, leaks=sum(left_out(workspace, challenger).values()))
    with writing(workspace) as connection:
        new, old = (
            connection.execute(select(ModelRow).filter_by(name=n)).one() for n in (challenger, champion)
        )
        result = asdict(judgement) | {"rival": champion}
        connection.execute(insert(Gate).values(model_id=new.id, rival_id=old.id, result=result))
        if new.parent_id is None and new.id > old.id:
            connection.execute(update(ModelRow).where(ModelRow.id == new.id).values(parent_id=old.id))
        if judgement.outcome != "passed":
            override = f" `fauxlens models promote {challenger}` overrules this." * (
                judgement.outcome == TOO_FEW
            )
            return False, f"{challenger} does not replace {champion}: {judgement.reason}.{override}"
        if is_pinned(connection):
            return False, f"{challenger} passed the gate, but a rollback has pinned the champion."
        if not old.is_champion:
            return False, f"{challenger} passed the gate against {champion}, which is no longer the champion."
        crown(connection, new.id, "gate")
    return True, f"{challenger} replaces {champion}: {judgement.reason}."


def against_starter(workspace: Workspace, name: str) -> str:
    """Compare a first model with the starter, on validation images that the starter has not seen."""
    starter = registry.load(workspace, registry.STARTER)
    seen = {image.sha256 for image in bundles.read_images(registry.STARTER_FOLDER)}
    val = [e for e in examples(workspace, ["val"], limit=STARTER_SAMPLE) if e.sample.sha256 not in seen]
    fake, groups = labels(val), np.array([example.group for example in val])
    if fake.all() or not fake.any():
        return f"{name} is not compared with the starter, which was fitted on these validation images."
    samples, context = [example.sample for example in val], Context(workspace.cache_dir)
    own, other = (m.score(samples, context).logit for m in (registry.load(workspace, name), starter))
    gap = auc_difference(own, other, fake, groups)
    worse = gap.sign < 0
    reason = f"its validation AUC differs from the starter's by {gap}"
    fakes = int(fake.sum())
    checks = [GateCheck("AUC", gap, not worse)]
    judgement = Judgement("worse" if worse else "passed", reason, len(val) - fakes, fakes, checks)
    with writing(workspace) as connection:
        result = asdict(judgement) | {"rival": registry.STARTER}
        connection.execute(insert(Gate).values(model_id=model_id(name), result=result))
    return f"{name} is {'clearly' if worse else 'not clearly'} worse than the starter: {reason}."


def _trial(workspace: Workspace, *names: str) -> PairedScores:
    for name in names:
        predict(workspace, name)
    new, old = (s.where(s.is_("split", "val")) for s in (load_scored(workspace, name) for name in names))
    _, *shared = np.intersect1d(new.picture_id, old.picture_id, return_indices=True)  # each content once
    new, old = new.where(shared[0]), old.where(shared[1])
    answers = (new.probability, old.probability), (new.flagged, old.flagged)
    return PairedScores(new.fake, new.groups, new.generator, *answers)
