import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.detectors import heads
from core.stats.sampling import group_folds


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abcdefghij")), min_size=1, max_size=60))
def test_folds_keep_groups_whole_and_leave_both_classes_to_fit_on(rows):
    fake, groups = map(np.array, zip(*rows, strict=True))
    folds = group_folds(fake, groups, seed=0)
    if folds is None:
        pure = [set(groups[side]) - set(groups[~side]) for side in (fake, ~fake)]
        assert min(map(len, pure)) < 2 or set(groups[fake]) & set(groups[~fake])
        return
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert all(len(set(fake[folds != fold])) == 2 for fold in folds)


def test_classes_weigh_alike_and_an_origin_by_the_root_of_its_size():
    fake, origins = np.array([True] * 5 + [False]), np.array([*"aaaab", "a"])
    assert heads.balance(fake, origins) == pytest.approx([0.5, 0.5, 0.5, 0.5, 1, 3])


def test_a_cue_that_degrading_changes_is_ignored_even_where_it_predicts_the_label():
    random, fake = np.random.default_rng(0), np.arange(400) % 2 == 1
    features = (random.normal(size=(400, 2)) + fake[:, None] * [1, 3]).astype(np.float32)
    origins, changes = np.full(400, ""), np.tile(np.float32([0, -6]), (100, 1))
    plain = heads.ridge(
        heads.TrainingTable(features, fake, origins, np.zeros(400, bool), changes[:0]), [0.1]
    )[0]
    steady = heads.ridge(heads.TrainingTable(features, fake, origins, np.arange(400) < 100, changes), [0.1])[
        0
    ]
    assert plain[1] > 2 * plain[0]
    assert abs(steady[1]) < 0.25 * steady[0]
