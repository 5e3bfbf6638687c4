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
    # By hand: the changes add half of 6² to the second cue's variance of 1, so its weight of 3 falls to 3/19.
    assert steady[1] / steady[0] == pytest.approx([3 / 19], abs=0.03)


def test_a_started_head_also_pays_for_changing_the_scores_of_the_earlier_training_images():
    random, fake = np.random.default_rng(0), np.arange(30) % 2 == 1
    earlier = (random.normal(size=(200, 6)) @ random.normal(size=(6, 6))).astype(np.float32)
    features = (random.normal(size=(30, 6)) + fake[:, None]).astype(np.float32)
    start = heads.Start(random.normal(size=6), heads.moments(earlier)[1], heads.principal_axes(earlier))
    table = heads.TrainingTable(features, fake, fake.astype(str), np.zeros(30, bool), features[:0])
    rows, penalty = features - features.mean(0), 0.3
    # The normal equations of: squared errors + penalty * (squared move + RETENTION * variance of the change).
    cost = np.diag(6 * start.spread**2) + heads.RETENTION * np.cov(earlier, rowvar=False)
    errors = np.where(fake, 1, -1) - rows @ start.weights
    move = np.linalg.solve(rows.T @ rows + penalty * cost, rows.T @ errors)
    assert heads.ridge(table, [penalty], start=start)[0][:, 0] == pytest.approx(
        start.weights + move, abs=1e-3
    )
