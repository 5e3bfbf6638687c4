import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.detectors import heads


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abcdefghij")), min_size=1, max_size=60))
def test_folds_keep_groups_whole_and_leave_both_classes_to_fit_on(rows):
    fake, groups = map(np.array, zip(*rows, strict=True))
    folds = heads.folds(fake, groups, seed=0)
    if folds is None:
        pure = [set(groups[side]) - set(groups[~side]) for side in (fake, ~fake)]
        assert min(map(len, pure)) < 2 or set(groups[fake]) & set(groups[~fake])
        return
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert all(len(set(fake[folds != fold])) == 2 for fold in folds)


def test_classes_weigh_alike_and_an_origin_by_the_root_of_its_size():
    fake, origins = np.array([True] * 5 + [False]), np.array([*"aaaab", "a"])
    assert heads.balance(fake, origins) == pytest.approx([0.5, 0.5, 0.5, 0.5, 1, 3])
