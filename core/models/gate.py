"""The gate: whether a challenger is good enough to replace the champion. Arrays in, a result out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

from core.stats.bootstrap import rate_difference
from core.stats.estimate import TOO_FEW, USELESS_WIDTH, Z_ONE_SIDED, Array, Difference
from core.stats.ranking import auc_difference

MARGIN = 0.02  # the most AUC that a challenger may plausibly be giving up
CONFIDENCE = 0.90  # one-sided, that it gives up less
MIN_IMAGES = 50  # of each class
VETO_LEVEL = 0.025  # one side of a 95% interval; the generators share one such chance of a false veto
MOST_UNSCORED = 0.1  # of the champion's own validation images; a few lost files must not stop every promotion
FALSE_POSITIVES = "false-positive rate"
ON_CHAMPIONS = " (champion's validation images)"


@dataclass(frozen=True)
class PairedScores:
    """Images that neither model trained on, with both models' answers: the challenger's first."""

    fake: Array
    groups: Array
    generator: Array
    probability: tuple[Array, Array]
    flagged: tuple[Array, Array]

    def with_champion_at(self, threshold: float) -> "PairedScores":
        return replace(self, flagged=(self.flagged[0], self.probability[1] >= threshold))


@dataclass(frozen=True)
class ChampionValidation:
    """The images that the champion itself was validated on."""

    scores: PairedScores
    unscored: int
    """Further ones that could not be scored, and whose loss nobody has accepted."""


@dataclass(frozen=True)
class GateBudget:
    """How the two models stand against the false-positive budget on the user's traffic."""

    rate: float
    challenger_within: bool
    champion_raised: bool
    """The budget, and not its policy, decides the champion's threshold."""


@dataclass(frozen=True)
class GateCheck:
    """One comparison, challenger minus champion."""

    name: str
    difference: Difference
    passed: bool | None
    """None where there are too few images to tell."""


@dataclass(frozen=True)
class Judgement:
    outcome: Literal["passed", "refused", "too few to tell", "worse"]
    """`worse` is for a first model, which the starter clearly beats."""
    reason: str
    reals: int
    fakes: int
    checks: list[GateCheck]


def judge(
    current: PairedScores,
    leaks: int,
    earlier: ChampionValidation | None = None,
    budget: GateBudget | None = None,
) -> Judgement:
    """`leaks` counts validation and test images grouped with the challenger's training images.

    A champion whose threshold the budget has raised flags few validation images for that reason alone. The
    budget then takes the place of the comparison of false positives.
    """
    reals, fakes = _class_counts(current.fake)
    if leaks:
        reason = f"{leaks:,} validation or test images are grouped with its training images"
        return Judgement("refused", reason, reals, fakes, [])
    if budget and not budget.challenger_within:
        reason = f"its threshold is too low for the false-positive budget of {100 * budget.rate:g}%"
        return Judgement("refused", reason, reals, fakes, [])
    if min(reals, fakes) < MIN_IMAGES:
        return Judgement("too few to tell", _too_few(reals, fakes), reals, fakes, [])
    auc = auc_difference(*current.probability, current.fake, current.groups)
    bound = (auc.value or 0) - _reach(auc, CONFIDENCE)
    new, old = ((probability - current.fake) ** 2 for probability in current.probability)
    checks = [
        GateCheck("AUC", auc, None if auc.value is None else bound > -MARGIN),
        _veto("Brier score", rate_difference(new, old, current.groups), VETO_LEVEL),
        *_error_rates(current),
        *(_on_champions_images(earlier.scores) if earlier else ()),
    ]
    if budget:  # reviewed uploads name no generator, so the other miss rates leave them out
        new, old = (~flagged[current.fake] for flagged in current.flagged)
        rise = rate_difference(new, old, current.groups[current.fake])
        checks.append(_veto("miss rate within the budget", rise, VETO_LEVEL))
    if budget and budget.champion_raised:
        checks = [check for check in checks if not check.name.startswith(FALSE_POSITIVES)]
    if auc.value is None:
        reason = f"{TOO_FEW}, since the validation images are in very few groups"
        return Judgement("too few to tell", reason, reals, fakes, checks)
    reason = (
        f"its validation AUC differs by {auc}, and the one-sided {CONFIDENCE:.0%} bound, {bound:+.4f}, is "
        f"{'above' if checks[0].passed else 'not above'} {-MARGIN}"
    )
    if vetoes := [check.name for check in checks[1:] if check.passed is False]:
        reason += f"; it is worse in {', '.join(vetoes)}"
    if vetoes or not checks[0].passed:
        return Judgement("refused", reason, reals, fakes, checks)
    if earlier and earlier.unscored > MOST_UNSCORED * (total := earlier.unscored + len(earlier.scores.fake)):
        reason = (
            f"{TOO_FEW}, since {earlier.unscored:,} of the champion's {total:,} validation images have gone "
            "and cannot be scored from cached features"
        )
        return Judgement("too few to tell", reason, reals, fakes, checks)
    return Judgement("passed", reason, reals, fakes, checks)


def judge_first_model(own: Array, starter: Array, fake: Array, groups: Array) -> Judgement:
    """Compare a first model's validation scores with the starter's. A clear loss shows even on few images."""
    reals, fakes = _class_counts(fake)
    gap = auc_difference(own, starter, fake, groups)
    reason = f"its validation AUC differs from the starter's by {gap}"
    if gap.sign < 0:
        return Judgement("worse", reason, reals, fakes, [GateCheck("AUC", gap, False)])
    if min(reals, fakes) < MIN_IMAGES or gap.value is None:
        return Judgement(
            "too few to tell", _too_few(reals, fakes), reals, fakes, [GateCheck("AUC", gap, None)]
        )
    return Judgement("passed", reason, reals, fakes, [GateCheck("AUC", gap, True)])


def _class_counts(fake: Array) -> tuple[int, int]:
    return int((~fake).sum()), int(fake.sum())


def _too_few(reals: int, fakes: int) -> str:
    return f"{TOO_FEW} on {reals:,} real and {fakes:,} fake validation images ({MIN_IMAGES} of each needed)"


def _on_champions_images(scores: PairedScores) -> Iterator[GateCheck]:
    """This set may be much smaller than today's, so the margin applies to the estimate, not to its bound."""
    if smaller := min(_class_counts(scores.fake)):
        auc = auc_difference(*scores.probability, scores.fake, scores.groups)
        decisive = auc.value is not None and (smaller >= MIN_IMAGES or auc.sign < 0)
        yield GateCheck("AUC" + ON_CHAMPIONS, auc, (auc.value or 0) > -MARGIN if decisive else None)
    yield from _error_rates(scores, ON_CHAMPIONS)


def _error_rates(scores: PairedScores, where: str = "") -> Iterator[GateCheck]:
    generators = sorted(filter(None, set(scores.generator[scores.fake].tolist())))
    rates = [(FALSE_POSITIVES, ~scores.fake, VETO_LEVEL)] + [
        (f"miss rate on {name}", scores.fake & (scores.generator == name), VETO_LEVEL / len(generators))
        for name in generators
    ]
    new, old = (flagged != scores.fake for flagged in scores.flagged)
    for name, among, level in rates:
        if among.any():
            yield _veto(name + where, rate_difference(new[among], old[among], scores.groups[among]), level)


def _veto(name: str, rise: Difference, level: float) -> GateCheck:
    """An error rate fails only where it has risen significantly, and passes only where a rise could show."""
    if rise.value is not None and rise.value > _reach(rise, 1 - level):
        return GateCheck(name, rise, False)
    return GateCheck(name, rise, True if rise.high - rise.low < USELESS_WIDTH else None)


def _reach(difference: Difference, confidence: float) -> float:
    """How far a one-sided bound lies from the value: the bootstrap's own bound, rescaled."""
    return ((difference.value or 0) - difference.at_least) * NormalDist().inv_cdf(confidence) / Z_ONE_SIDED
