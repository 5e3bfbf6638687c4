import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import f1_score

from core.detectors.calibration import calibrate
from core.errors import FauxlensError
from core.models.model import unsure_band
from core.models.thresholds import choose


def scores(seed, count=200, gap=1.5):
    random = np.random.default_rng(seed)
    fake = np.arange(count) % 3 == 0
    return random.normal(size=count) + gap * fake, fake


@pytest.mark.parametrize("gap", [1.5, 50])
def test_calibration_is_scikit_learns_platt_scaling(gap):
    logits, fake = scores(0, gap=gap)
    slope, intercept = _sigmoid_calibration(logits, fake)
    fitted = calibrate(logits, fake)
    assert (fitted.slope, fitted.intercept) == pytest.approx((-slope, -intercept), rel=1e-3)


@pytest.mark.parametrize("logits", [scores(0, gap=-2)[0], np.zeros(200)])
def test_a_useless_detector_is_not_turned_round_and_says_the_base_rate(logits):
    fake = scores(0)[1]
    fitted = calibrate(logits, fake)
    assert fitted.slope > 0
    assert fitted.probability(logits) == pytest.approx(fake.mean(), abs=0.01)


@given(st.integers(0, 1000), st.integers(0, 99))
def test_the_recall_policy_meets_its_rate_and_gives_nothing_away(seed, percent):
    logits, fake = scores(seed)
    probability, rate = (1 / (1 + np.exp(-logits))).round(2).clip(0, 0.99), percent / 100
    threshold = choose(f"recall:{1 - rate:.2f}", probability, fake)
    assert (probability[fake] > threshold).mean() < 1 - rate <= (probability[fake] >= threshold).mean() + 1e-9


def test_the_f1_sweep_finds_the_best_and_breaks_ties_towards_a_half():
    logits, fake = scores(1)
    probability = 1 / (1 + np.exp(-logits))
    best = max(f1_score(fake, probability >= percent / 100) for percent in range(5, 96))
    assert f1_score(fake, probability >= choose("f1", probability, fake)) == pytest.approx(best)
    assert choose("f1", np.array([0.605, 0.9]), np.array([False, True])) == 0.61


@pytest.mark.parametrize("policy", ["", "best", "fpr", "fpr:5", "fixed:-1", "fixed:nan", "f1:0.5"])
def test_a_wrong_policy_lists_the_right_ones(policy):
    with pytest.raises(FauxlensError, match="Use balanced, f1"):
        choose(policy, *scores(0))


def test_the_unsure_band_is_a_factor_of_two_in_odds():
    assert unsure_band(0.5) == pytest.approx((1 / 3, 2 / 3))
    assert unsure_band(0.8) == pytest.approx((2 / 3, 8 / 9))
