import numpy as np
import pytest

from core.audits.shift import Observed, shift

WIDTH = 24
SPREAD = 1 / np.sqrt(np.arange(1, WIDTH + 1))  # a few directions hold most variance, as in embeddings


def images(random, reals, fakes):
    fake = np.repeat([0, 1], [reals, fakes])
    embeddings = random.standard_t(6, (len(fake), WIDTH)) * SPREAD + 0.3 * fake[:, None]
    scores = 1 / (1 + np.exp(-random.normal(5 * fake - 2.5, 2)))
    return Observed(scores, embeddings.astype(np.float32))


def against_validation(random, new, size=100):
    return shift(new, images(random, size, 0), images(random, 0, size))


def test_familiar_traffic_with_any_share_of_fakes_alarms_on_under_one_day_in_a_hundred():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        count, size = random.choice([30, 60, 200]), random.choice([20, 100])
        fakes = random.binomial(count, random.choice([0, 0.02, 0.2, 0.5, 0.9, 1]))
        alarms += bool(against_validation(random, images(random, count - fakes, fakes), size).differing)
    assert alarms < 4


def test_a_new_kind_of_image_is_found_by_its_embeddings_and_listed_first():
    random = np.random.default_rng(1)
    new = images(random, 80, 20)
    new.embeddings[:25, -4:] += [2, -2, 2, -2]
    new.embeddings[90:] = np.nan
    found = against_validation(random, new)
    assert found.differing == ["embeddings"]
    assert set(found.order[:25]) == set(range(25))


def test_scores_that_gather_between_the_classes_are_found_without_embeddings():
    random = np.random.default_rng(2)
    new = images(random, 80, 20)
    new.scores[:50], new.embeddings[:] = 0.5, np.nan
    found = against_validation(random, new)
    assert found.differing == list(found.p_values) == ["scores"]


@pytest.mark.parametrize(("count", "size"), [(29, 100), (100, 19), (0, 0)])
def test_too_few_images_are_not_compared(count, size):
    random = np.random.default_rng(3)
    assert against_validation(random, images(random, count, 0), size).p_values == {}
