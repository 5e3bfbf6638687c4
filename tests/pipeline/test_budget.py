"""The false-positive budget on the user's own traffic."""

import json
from dataclasses import asdict
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from benchmarks.budget import scores_of, true_rate
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.maintenance.prune import PruneSettings, prune
from core.manifest.database import writing
from core.manifest.decisions import decide
from core.manifest.filters import ImageFilter, list_images
from core.manifest.runs import recorded
from core.models import history, promotion, registry
from core.models.budget import budget_limit, find_limit
from core.models.challenge import challenge
from core.models.prediction import predict
from core.models.spot_checks import spot_checks
from core.models.training import train
from core.pipeline.budget import budget_status
from core.pipeline.challenger import run_challenger
from core.pipeline.run import retrain


def set_budget(workspace, rate):
    workspace.save_settings("budget", {"false_positive_rate": rate})


def challenger_run(workspace):
    with recorded(workspace, "retrain") as journal:
        journal.conclude(outcome := run_challenger(journal))
    return outcome


def change(workspace, sql):
    with writing(workspace) as connection:
        connection.exec_driver_sql(f"UPDATE {sql}")


@pytest.fixture
def uploads(trained, arrive):
    """`uploads(seed, count, picked)` adds real uploads that have the fakes' grid, and reviews them."""

    def add(seed, count, picked):
        arrive(seed, {f"inbox/unfaked{seed}": count})
        ingest(trained)
        rows = list_images(trained, ImageFilter(search=f"/unfaked{seed}/"), count)
        decide(trained, {r.image_id: r.picture_id for r in rows}, "real", "ann", "flagged", picked=picked)
        split(trained)
        predict(trained)
        return rows

    return add


@pytest.mark.parametrize(("count", "flagged"), [(149, 0), (450, 3)])
def test_the_true_rate_on_shifted_traffic_is_seldom_over_budget(count, flagged):
    """Above all but k of n scores, a threshold has the mean rate (k + 1) / (n + 1)."""
    random = np.random.default_rng(0)
    rates = np.array([true_rate(0.02, count, random) for _ in range(400)])
    assert np.mean(rates > 0.02) < 0.08
    assert rates.mean() == pytest.approx((flagged + 1) / (count + 1), rel=0.1)


def test_test_images_and_old_spot_checks_do_not_move_the_threshold():
    checks = scores_of(np.r_[np.full(50, 9.0), np.zeros(60), np.full(50, 9.0)])
    checks.reviewed_at[50:] += np.timedelta64(31, "D")
    checks.split[110:] = "test"
    limit = find_limit(0.2, checks, validation=None)
    assert (limit.highest_passed, len(limit.deciding), len(limit.test)) == (0.5, 60, 50)
    assert len(find_limit(0.05, checks, validation=None).deciding) == 110  # the recent ones are too few


def test_too_few_spot_checks_must_all_pass_and_validation_counts_too():
    for spot_check, validation in ((0.0, -1.0), (-1.0, 0.0)):
        checks, reals = scores_of(np.array([-5, spot_check])), scores_of(np.array([-5, validation]))
        limit = find_limit(0.02, checks, lambda reals=reals: reals)
        assert not limit.enough and limit.highest_passed == 0.5


def test_only_random_picks_count_and_training_images_only_out_of_fold(trained, uploads):
    by_score, drawn = uploads(1, 3, "score"), uploads(2, 4, "random")
    decide(trained, {r.image_id: r.picture_id for r in by_score}, "real", "bob", "flagged", picked="random")
    assert sorted(spot_checks(trained, "forensic-1").image_id) == [row.image_id for row in drawn]
    first, second = (row.picture_id for row in drawn[:2])
    change(trained, f"images SET assigned = 'train' WHERE picture_id IN ({first}, {second})")
    change(trained, f"predictions SET out_of_fold = 0.123 WHERE picture_id = {first}")
    found = spot_checks(trained, "forensic-1")
    assert len(found) == 3 and found.probability[found.split == "train"].tolist() == [0.123]


def test_an_idle_retrain_follows_the_budget_up_and_down(trained, uploads, query):
    uploads(1, 32, "random")
    challenger_run(trained)
    promotion.promote(trained, "forensic-1")
    own = registry.card(trained, None).threshold
    set_budget(trained, 0.2)
    assert not budget_status(trained).threshold_high_enough

    result = retrain(trained, hashes_only=True)
    status = result.budget
    assert result.outcome == "promoted" and status.threshold > own and status.enough_spot_checks
    rates = """SELECT count(*), sum(predicted = 'fake') FROM v_predictions JOIN v_images i USING (image_id)
        WHERE model = ? AND i.path LIKE '%unfaked%' AND i.split = ?"""
    for name, shown in (("test", status.test), ("val", status.deciding)):
        rate = shown.false_positive_rate
        assert query(trained, rates, result.champion, name) == [(rate.count, rate.hits)]
        linked = ImageFilter.from_params(dict(parse_qsl(urlsplit(shown.url).query)))
        assert [row.split for row in list_images(trained, linked, 100)] == [name] * rate.count
    assert rate.hits == 0 and json.dumps(asdict(status), allow_nan=False)
    assert challenger_run(trained).outcome == "unchanged"

    set_budget(trained, 0.6)
    assert challenger_run(trained).outcome == "promoted"
    assert own < registry.card(trained, None).threshold < status.threshold
    trained.settings_path.unlink()
    assert challenger_run(trained).outcome == "promoted"
    assert (registry.card(trained, None).threshold, budget_status(trained)) == (own, None)
    assert result.champion in prune(trained, PruneSettings(models=1), dry_run=True).models


def test_a_challenger_within_budget_replaces_a_champion_with_higher_recall(trained, uploads, query):
    uploads(1, 32, "random")
    over = train(trained, "forensic", seed=3, policy="fixed:0.3").model
    set_budget(trained, 0.2)
    promoted, reason = challenge(trained, over, "forensic-1")
    assert not promoted and "too low for the false-positive budget of 20%" in reason

    promotion.promote(trained, over)
    within = train(trained, "forensic", seed=3, policy="fixed:0.3").model
    assert challenge(trained, within, over)[0]
    recall = "SELECT avg(predicted = 'fake') FROM v_predictions WHERE model = ? AND label = 'fake'"
    assert query(trained, recall, within)[0][0] < query(trained, recall, over)[0][0] - 0.3
    assert budget_limit(trained, within).allows(registry.card(trained, within).threshold)
    assert history.list_models(trained)[0].model == "forensic-3"  # training set the threshold itself


def test_a_pinned_champion_stays_and_too_few_spot_checks_are_stated(trained, uploads):
    uploads(1, 4, "random")
    set_budget(trained, 0.02)
    promotion.rollback(trained, "forensic-1")
    assert challenger_run(trained).outcome == "kept"
    status = budget_status(trained)
    assert not status.enough_spot_checks and not status.threshold_high_enough
    assert "too few spot checks" in status.sentence and "149 real" in status.sentence
    promotion.release(trained)
    assert challenger_run(trained).outcome == "promoted" and budget_status(trained).threshold_high_enough


def test_a_budget_given_as_a_percentage_is_refused(trained):
    set_budget(trained, 2)
    with pytest.raises(FauxlensError, match=r"\[budget\] false_positive_rate: .* less than 1"):
        challenger_run(trained)
