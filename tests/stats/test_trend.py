import numpy as np
import pytest
from scipy.stats import chi2, pearsonr

from benchmarks.intervals import coverage, trend_found
from core.stats.trend import trend

BAND = np.arange(10_000) % 5


def errors(*counts):
    return np.arange(10_000) // 5 < np.array(counts)[BAND]


def test_the_p_value_is_cochran_and_armitages():
    wrong = errors(30, 35, 40, 45, 50)
    expected = chi2.sf(10_000 * pearsonr(wrong * 1.0, BAND).statistic ** 2, 1)
    assert trend(wrong, BAND).p_value == pytest.approx(expected)
    assert trend(errors(60, 50, 40, 30, 20), BAND).outcome == "falls"
    assert trend(errors(40, 40, 40, 40, 40), BAND).outcome == "none"


def test_39_errors_in_10000_are_too_few_to_rank_five_bands():
    found = trend(errors(6, 9, 7, 8, 9), BAND)
    assert found.outcome == "too few"
    assert found.needed > 10_000


def test_copies_of_one_error_are_no_trend():
    wrong = errors(10, 10, 10, 10, 50)
    assert trend(wrong, BAND).outcome == "rises"
    copies = np.where(wrong & (BAND == 4), -1, np.arange(10_000))
    assert trend(wrong, BAND, copies).outcome != "rises"


@pytest.mark.parametrize("size", [0, 500])
def test_no_errors_are_too_few(size):
    assert trend(np.zeros(size, bool), BAND[:size]).outcome == "too few"


def test_a_planted_trend_is_found_and_false_alarms_are_rare():
    assert trend_found(0.01, 0.03) >= 0.8
    assert trend_found(0.02, 0.02) <= 0.07


@pytest.mark.parametrize("copies", [1, 6])
def test_intervals_cover_the_truth(copies):
    found = coverage(30, 0.9, copies, ("recall", "F1", "AUC", "AUC gap", "accuracy gap", "Brier"))
    assert min(found.values()) >= 0.93, found
