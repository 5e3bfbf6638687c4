"""Threshold policies, and adopting one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from core.audits.evaluation.measure import evaluate
from core.errors import FauxlensError
from core.models import fitting, registry
from core.models.thresholds import BudgetError, choose
from core.models.training import train


def with_a_fake(reals):
    return np.append(reals, 0.9), np.arange(len(reals) + 1) == len(reals)


@given(st.integers(0, 1000), st.integers(2, 99))
def test_a_budget_flags_the_most_reals_that_the_binomial_bound_allows(seed, percent):
    reals = np.random.default_rng(seed).random(200)
    flagged = (reals >= choose(f"fpr:{percent / 100}", *with_a_fake(reals))).sum()
    assert binom.cdf(flagged, 200, percent / 100) <= 0.05 < binom.cdf(flagged + 1, 200, percent / 100)


@pytest.mark.parametrize(
    "sizes",
    [[1] * 116, [1] * 1000, [5] * 200, [1] * 600 + [40] * 10, [1, 2, 3, 10] * 100],
    ids=["few", "many", "equal groups", "some large groups", "mixed groups"],
)
def test_a_budget_holds_in_95_of_100_validation_sets_even_if_groups_score_alike(sizes):
    """Scores are uniform, so a threshold's true false-positive rate is one minus the threshold."""
    random, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    draws = (with_a_fake(random.random(len(sizes))[groups]) for _ in range(1000))
    rates = np.array([1 - choose("fpr:0.05", *draw, np.append(groups, -1)) for draw in draws])
    assert (rates > 0.05).mean() <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 1000)


@pytest.mark.parametrize(("policy", "needed"), [("fpr:0.01", 299), ("fpr:0.001", 2995)])
def test_a_budget_that_cannot_hold_says_how_many_reals_it_takes(policy, needed):
    reals = np.linspace(0, 0.5, needed)
    with pytest.raises(BudgetError, match=rf"takes {needed:,} real.*There are 116\. .*use fpr:0.026 "):
        choose(policy, *with_a_fake(reals[:116]))
    with pytest.raises(BudgetError):
        choose(policy, *with_a_fake(reals[1:]))
    assert choose(policy, *with_a_fake(reals)) > 0.5
    assert choose("fpr:0.026", *with_a_fake(reals[:116])) > reals[115]


def test_near_duplicates_do_not_make_up_for_missing_reals():
    with pytest.raises(BudgetError, match="There are 400, which count as 100"):
        choose("fpr:0.01", *with_a_fake(np.linspace(0, 0.5, 400)), np.arange(401) // 4)


def test_no_budget_is_promised_where_reals_have_the_highest_score_or_the_budget_is_zero():
    with pytest.raises(BudgetError, match="highest possible score"):
        choose("fpr:0.05", *with_a_fake(np.ones(100)))
    with pytest.raises(BudgetError, match="above 0"):
        choose("fpr:0", *with_a_fake(np.zeros(100)))


def test_the_refusal_comes_before_any_training(trained, monkeypatch):
    monkeypatch.delattr(fitting, "fit_calibrated")
    with pytest.raises(BudgetError, match="takes 299 real"):
        train(trained, "forensic", policy="fpr:0.01")


def test_an_adopted_threshold_is_the_previewed_one_and_makes_one_model(trained, add_copies, query):
    add_copies("split = 'val' AND label = 'real'", 30)
    previews = {point.policy: point.threshold for point in evaluate(trained).operating_points}
    assert [policy for policy in previews if policy.startswith("fpr")] == ["fpr:0.1", "fpr:0.2"]
    for policy in ("balanced", "f1", "fpr:0.2", "recall:0.9"):
        name = registry.with_threshold(trained, "forensic-1", policy)
        assert registry.card(trained, name).threshold == previews[policy]
        assert registry.with_threshold(trained, "forensic-1", policy) == name
    assert previews["balanced"] == 0.5
    assert query(trained, "SELECT count(*) FROM v_models") == [(5,)]
    with pytest.raises(FauxlensError, match="takes 59 real"):
        registry.with_threshold(trained, "forensic-1", "fpr:0.05")
