import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from core.stats.estimate import Estimate
from core.stats.rates import confusion, flag_worth, kappa, rate, wilson


def from_counts(true_negative, false_positive, false_negative, true_positive):
    cell = np.repeat(np.arange(4), [true_negative, false_positive, false_negative, true_positive])
    return confusion(cell % 2 == 1, cell >= 2)


def test_published_tables_are_reproduced_from_their_counts():
    faces = from_counts(9961, 39, 23, 9977)
    assert (faces.false_positive, faces.false_negative) == (39, 23)
    assert f"{faces.accuracy.value:.2%}" == f"{faces.f1.value:.2%}" == "99.69%"
    assert from_counts(9728, 272, 195, 9805).accuracy.point == "97.67%"


@given(st.integers(1, 5000), st.floats(0, 1))
def test_wilson_agrees_with_scipy(count, share):
    hits = round(share * count)
    found, expected = wilson(hits, count), binomtest(hits, count).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seed", range(5))
def test_the_confusion_matrix_and_kappa_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    fake = random.random(300) < 0.3
    flagged = fake ^ (random.random(300) < 0.2)
    found = confusion(flagged, fake)
    cells = [found.true_negative, found.false_positive, found.false_negative, found.true_positive]
    assert cells == metrics.confusion_matrix(fake, flagged).ravel().tolist()
    for name in ("accuracy", "precision", "recall", "f1"):
        assert getattr(found, name).value == pytest.approx(getattr(metrics, f"{name}_score")(fake, flagged))
    first, second = random.choice(["real", "fake", "cannot_tell"], (2, 80))
    assert kappa(first, second).value == pytest.approx(metrics.cohen_kappa_score(first, second))


def test_copies_of_an_image_do_not_narrow_an_interval():
    hits = np.arange(40) < 6
    once, tenfold = rate(hits), rate(np.repeat(hits, 10), np.repeat(np.arange(40), 10))
    assert (tenfold.low, tenfold.high, tenfold.count) == (
        pytest.approx(once.low),
        pytest.approx(once.high),
        400,
    )


def test_many_copies_of_one_error_count_as_one():
    wrong = np.arange(10_000) < 50
    found, single = rate(wrong, np.where(wrong, -1, np.arange(10_000))), wilson(1, 200)
    assert (found.low, found.high) == pytest.approx((single.low, single.high), rel=0.02)


def test_no_errors_still_leave_an_open_interval():
    assert str(wilson(0, 200)) == "0.0% (95% interval 0.0–1.9%; 0 of 200)"


def test_small_and_empty_samples_say_so():
    assert str(wilson(2, 3)) == "66.7% (too few to tell; 2 of 3)"
    assert str(wilson(0, 0)) == "too few to tell (n = 0)"
    assert kappa(["real"] * 5, ["real"] * 5).value is None


def test_one_class_has_no_precision_or_f1():
    reals = from_counts(90, 10, 0, 0)
    assert reals.false_positive_rate.value == 0.1
    assert reals.precision.value is reals.f1.value is reals.recall.value is None


def test_a_flag_is_worth_little_where_fakes_are_rare():
    worth = flag_worth(wilson(900, 1000), wilson(50, 1000), 0.01)
    assert worth.low < worth.value == pytest.approx(9 / (9 + 49.5))
    assert flag_worth(wilson(0, 10), wilson(0, 10), 0.01) == Estimate(None, 0, 1, 20)
