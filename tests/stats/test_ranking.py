import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap
from sklearn import metrics

from core.stats.bootstrap import rate_difference
from core.stats.ranking import auc, auc_difference, auc_value, recall_at, sweep


def sample(seed, size=200, places=1):
    random = np.random.default_rng(seed)
    fake = np.arange(size) % 3 == 0
    return (random.normal(size=size) + fake).round(places), fake


@given(st.integers(0, 1000), st.integers(2, 80), st.integers(0, 3))
def test_auc_and_its_curve_agree_with_scikit_learn_ties_included(seed, size, places):
    scores, fake = sample(seed, size, places)
    assert auc_value(scores, fake) == pytest.approx(metrics.roc_auc_score(fake, scores))
    alarms, recall, thresholds = metrics.roc_curve(fake, scores, drop_intermediate=False)
    expected = thresholds[1:], recall[1:] * fake.sum(), alarms[1:] * (~fake).sum()
    np.testing.assert_allclose(sweep(scores, fake), expected)
    assert recall_at(scores, fake, 0.1) == pytest.approx(recall[alarms <= 0.1].max())


def test_the_interval_is_close_to_scipys_bootstrap():
    scores, fake = sample(0, 600, 6)
    expected = bootstrap(
        (scores[fake], scores[~fake]),
        lambda fakes, reals: (fakes[:, None] > reals).mean(),
        n_resamples=1500,
        method="percentile",
        rng=0,
    ).confidence_interval
    found = auc(scores, fake)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.008)


def test_copies_do_not_narrow_the_interval():
    scores, fake = sample(1)
    once, copied = auc(scores, fake), auc(*(np.repeat(a, 5) for a in (scores, fake, np.arange(len(fake)))))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_perfect_and_identical_scores_leave_open_intervals():
    scores, fake = sample(2, 60)
    assert auc(fake * 1.0, fake).value == 1
    assert 0.8 < auc(fake * 1.0, fake).low < 0.99
    for same in (auc_difference(scores, scores, fake), rate_difference(fake, fake)):
        assert same.low < same.at_least < same.value == 0 < same.high
        assert same.sign == 0


def test_pairing_sees_a_gap_that_two_separate_intervals_hide():
    scores, fake = sample(3, 400, 6)
    better = scores + 0.15 * fake
    assert auc(better, fake).low < auc(scores, fake).value
    assert auc_difference(better, scores, fake).sign == 1
    assert auc_difference(scores, better, fake).sign == -1


@pytest.mark.parametrize("size", [0, 1, 30])
def test_one_class_has_no_auc(size):
    scores, fake = np.linspace(0, 1, size), np.zeros(size, bool)
    assert (
        str(auc(scores, fake)) == str(auc_difference(scores, scores, fake)) == f"too few to tell (n = {size})"
    )
