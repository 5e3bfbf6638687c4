"""The gate: whether a challenger is good enough to replace the champion. Arrays in, a judgement out."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from core.stats.bootstrap import rate_difference
from core.stats.estimate import TOO_FEW, Z_ONE_SIDED, Array, Difference
from core.stats.ranking import auc_difference

MARGIN = 0.02  # the most AUC that a challenger may plausibly be giving up
CONFIDENCE = 0.90  # one-sided, that it gives up less
MIN_IMAGES = 50  # of each class
VETO_LEVEL = 0.025  # one side of a 95% interval; the generators share one such chance of a false veto


@dataclass(frozen=True)
class PairedScores:
    """Validation images that neither model trained on, with both models' answers: the challenger's first."""

    fake: Array
    groups: Array
    generator: Array
    probability: tuple[Array, Array]
    flagged: tuple[Array, Array]


@dataclass(frozen=True)
class GateCheck:
    """One comparison, challenger minus champion."""

    name: str
    difference: Difference
    passed: bool

    @property
    def word(self) -> str:
        return "passed" if self.passed else "failed"


@dataclass(frozen=True)
class Judgement:
    outcome: Literal["passed", "refused", "too few to tell", "worse"]
    """`worse` is for a first model, which is champion even if the starter beats it."""
    reason: str
    reals: int
    fakes: int
    checks: list[GateCheck]


def judge(trial: PairedScores, leaks: int) -> Judgement:
    """`leaks` counts validation and test images grouped with the challenger's training images."""
    fakes = int(trial.fake.sum())
    reals = len(trial.fake) - fakes
    if leaks:
        reason = f"{leaks:,} validation or test images are grouped with its training images"
        return Judgement("refused", reason, reals, fakes, [])
    if min(reals, fakes) < MIN_IMAGES:
        reason = (
            f"{TOO_FEW} on {reals:,} real and {fakes:,} fake validation images ({MIN_IMAGES} of each needed)"
        )
        return Judgement("too few to tell", reason, reals, fakes, [])
    auc = auc_difference(*trial.probability, trial.fake, trial.groups)
    bound = (auc.value or 0) - _reach(auc, CONFIDENCE)
    checks = [GateCheck("AUC", auc, bound > -MARGIN), *_vetoes(trial)]
    reason = (
        f"its validation AUC differs by {auc}, and the one-sided {CONFIDENCE:.0%} bound, {bound:+.4f}, is "
        f"{'above' if checks[0].passed else 'not above'} {-MARGIN}"
    )
    if vetoes := [check.name for check in checks[1:] if not check.passed]:
        reason += f"; significantly worse: {', '.join(vetoes)}"
    return Judgement("passed" if all(c.passed for c in checks) else "refused", reason, reals, fakes, checks)


def _vetoes(trial: PairedScores) -> Iterator[GateCheck]:
    """Each is an error rate, which vetoes only where it has risen beyond doubt."""

    def check(name: str, errors: list[Array], among: Array, level: float) -> GateCheck:
        rise = rate_difference(errors[0][among], errors[1][among], trial.groups[among])
        return GateCheck(name, rise, (rise.value or 0) <= _reach(rise, 1 - level))

    wrong = [flagged != trial.fake for flagged in trial.flagged]
    yield check("false-positive rate", wrong, ~trial.fake, VETO_LEVEL)
    squares = [(probability - trial.fake) ** 2 for probability in trial.probability]
    yield check("Brier score", squares, np.ones_like(trial.fake), VETO_LEVEL)
    names = sorted(filter(None, set(trial.generator[trial.fake].tolist())))
    for name in names:
        among = trial.fake & (trial.generator == name)
        yield check(f"miss rate on {name}", wrong, among, VETO_LEVEL / len(names))


def _reach(difference: Difference, confidence: float) -> float:
    """How far a one-sided bound lies from the value: the bootstrap's own bound, rescaled."""
    return ((difference.value or 0) - difference.at_least) * NormalDist().inv_cdf(confidence) / Z_ONE_SIDED
