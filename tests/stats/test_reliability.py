import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from core.stats.reliability import bin_of, brier, diagram, ece, log_loss


@pytest.mark.parametrize("seed", range(3))
def test_calibration_measures_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    probability = np.append(random.beta(0.5, 0.5, 500), [0, 1])
    fake = random.random(502) < probability**2
    assert brier(probability, fake).value == pytest.approx(metrics.brier_score_loss(fake, probability))
    assert log_loss(probability, fake).value == pytest.approx(metrics.log_loss(fake, probability))
    shares, means = calibration_curve(fake, probability, n_bins=15)
    bins = diagram(probability, fake)
    assert [b.fake.value for b in bins] == pytest.approx(shares)
    assert [b.probability for b in bins] == pytest.approx(means)
    weights = np.histogram(probability, 15, (0, 1))[0]
    assert ece(probability, fake).value == pytest.approx(np.average(abs(shares - means), weights=weights))


def test_miscalibration_is_told_from_chance():
    random = np.random.default_rng(0)
    probability = random.random(2000)
    assert ece(probability, random.random(2000) < probability).low == 0
    assert ece(probability, random.random(2000) < probability**2).low > 0.1


def test_a_probability_on_an_edge_falls_in_the_bin_above():
    assert bin_of(np.arange(16) / 15).tolist() == [*range(15), 14]
