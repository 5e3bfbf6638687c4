import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from core.models.gate import ChampionValidation, GateBudget, PairedScores, judge, judge_first_model
from core.reporting.models import check_rows


def scores(fake, separation, seed):
    """Calibrated probabilities from two unit normals that lie `separation` apart."""
    signal = np.random.default_rng(seed).normal(separation * (fake - 0.5))
    return 1 / (1 + np.exp(-separation * signal))


def paired(fake, new, old, cuts=(0.5, 0.5), generator=None):
    names = np.where(fake, "alpha", None) if generator is None else generator
    return PairedScores(fake, np.arange(len(fake)), names, (new, old), (new >= cuts[0], old >= cuts[1]))


def failed(judgement):
    return [check.name for check in judgement.checks if check.passed is False]


FAKE = np.arange(1000) % 2 == 0
GOOD = scores(FAKE, 3, 0)


def test_an_equal_challenger_passes_and_a_weak_one_is_refused():
    assert judge(paired(FAKE, GOOD, GOOD), 0).outcome == "passed"
    weak = scores(FAKE, 1.5, 1)
    judgement = judge(paired(FAKE, weak, GOOD), 0)
    assert judgement.outcome == "refused"
    assert judgement.checks[0].difference.value == pytest.approx(
        roc_auc_score(FAKE, weak) - roc_auc_score(FAKE, GOOD)
    )


def test_the_bound_is_one_sided_at_90_percent():
    """At a true loss of exactly the margin, one challenger in ten gets through."""
    fake = FAKE[:600]
    separation = np.sqrt(2) * norm.ppf([0.83, 0.85])
    passes = [
        judge(paired(fake, scores(fake, separation[0], n), scores(fake, separation[1], -n % 9973)), 0)
        .checks[0]
        .passed
        for n in range(1, 201)
    ]
    assert 0.05 < np.mean(passes) < 0.16


@pytest.mark.parametrize(("reals", "outcome"), [(49, "too few to tell"), (50, "passed")])
def test_it_takes_fifty_images_of_each_class(reals, outcome):
    fake = np.arange(200 + reals) < 200
    assert judge(paired(fake, fake * 0.8 + 0.1, fake * 0.8 + 0.1), 0).outcome == outcome


def test_a_leak_refuses_the_best_of_challengers():
    assert judge(paired(FAKE, FAKE * 1.0, GOOD), 1).outcome == "refused"


def test_each_veto_refuses_alone():
    assert failed(judge(paired(FAKE, GOOD, GOOD, cuts=(0.1, 0.5)), 0)) == ["false-positive rate"]
    assert failed(judge(paired(FAKE, 0.45 + GOOD / 10, GOOD), 0)) == ["Brier score"]
    names = np.where(np.arange(1000) < 60, "rare", "common").astype(object)
    blind = paired(FAKE, GOOD, GOOD, generator=names)
    blind.flagged[0][FAKE & (names == "rare")] = False
    judgement = judge(blind, 0)
    assert (judgement.outcome, failed(judgement)) == ("refused", ["miss rate on rare"])


def test_with_a_budget_recall_on_all_fakes_is_compared_and_a_raised_champion_sets_no_bar_for_reals():
    unnamed = np.full(1000, None)
    strict, lenient = (paired(FAKE, GOOD, GOOD, cuts, unnamed) for cuts in ((0.9, 0.5), (0.5, 0.9)))
    raised, own = (GateBudget(0.1, True, champion_raised) for champion_raised in (True, False))
    assert failed(judge(strict, 0, budget=raised)) == ["miss rate within the budget"]
    assert judge(lenient, 0, budget=raised).outcome == "passed"
    assert failed(judge(lenient, 0, budget=own)) == ["false-positive rate"]


def test_many_generators_do_not_add_up_to_a_veto_by_chance():
    names = np.array([f"generator {n // 50}" for n in range(1000)], object)
    equals = (paired(FAKE, scores(FAKE, 2, n), scores(FAKE, 2, n + 500), generator=names) for n in range(40))
    assert sum(any("miss" in name for name in failed(judge(each, 0))) for each in equals) <= 3


def test_a_check_on_two_images_is_too_few_to_tell_and_does_not_block():
    names = np.where(np.arange(1000) < 4, "rare", "common").astype(object)
    judgement = judge(paired(FAKE, GOOD, GOOD, generator=names), 0)
    rows = {name: (count, result) for name, _, count, result in check_rows(judgement)}
    assert rows["miss rate on rare"] == ("2", "too few to tell")
    assert rows["miss rate on common"] == ("498", "passed")
    assert judgement.outcome == "passed"


@pytest.mark.parametrize(
    ("count", "outcome"), [(2, "too few to tell"), (98, "too few to tell"), (100, "passed")]
)
def test_the_comparison_with_the_starter_needs_as_many_images_as_the_gate(count, outcome):
    assert judge_first_model(GOOD[:count], GOOD[:count], FAKE[:count], np.arange(count)).outcome == outcome


def test_a_loss_on_the_champions_own_images_refuses_a_challenger_that_is_equal_today():
    earlier = ChampionValidation(paired(FAKE, scores(FAKE, 1.5, 1), GOOD), unscored=0)
    judgement = judge(paired(FAKE, GOOD, GOOD), 0, earlier)
    assert judgement.outcome == "refused"
    assert "AUC (champion's validation images)" in failed(judgement)


@pytest.mark.parametrize(("unscored", "outcome"), [(111, "passed"), (112, "too few to tell")])
def test_the_champion_stays_when_over_a_tenth_of_its_images_cannot_be_scored(unscored, outcome):
    equal = paired(FAKE, GOOD, GOOD)
    assert judge(equal, 0, ChampionValidation(equal, unscored)).outcome == outcome
