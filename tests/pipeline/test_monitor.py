import json
import logging
import shutil
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.webhook import local_webhook
from core.audits.drift import drift, newest_arrivals
from core.curation.search import index
from core.curation.splits.assign import split
from core.datasets import ingest as ingesting
from core.errors import FauxlensError
from core.manifest.alerts import Alert
from core.manifest.database import writing
from core.manifest.decisions import decide
from core.manifest.filters import ImageFilter, list_images
from core.models.prediction import predict
from core.models.training import train
from core.pipeline.monitor import webhook as delivery
from core.pipeline.monitor.alerts import monitor
from core.pipeline.monitor.checks import over_budget
from core.pipeline.run import retrain
from core.reporting.findings import findings

LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
def webhook(trained, monkeypatch):
    monkeypatch.setattr(delivery, "WAITS", (0, 0, 0))
    with local_webhook() as receiver:
        trained.save_settings("monitor", {"webhook": receiver.url})
        yield receiver


@pytest.fixture
def scan(trained, arrive):
    """`scan(day, count)` adds scored, unlabelled images on that day of 2099, and returns their rows."""

    def add(day, count, probability=None):
        arrive(day, {f"inbox/day{day}": count})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ingesting, "now", lambda: f"2099-01-{day:02}T00:00:00Z")
            ingesting.ingest(trained)
        predict(trained)
        rows = list_images(trained, ImageFilter(search=f"/day{day}/"), count)
        for row in rows if probability is not None else ():
            change(
                trained, "predictions SET probability = ? WHERE picture_id = ?", probability, row.picture_id
            )
        return rows

    return add


def change(workspace, sql, *parameters):
    with writing(workspace) as connection:
        connection.exec_driver_sql(f"UPDATE {sql}", parameters)


def alerts(workspace):
    return {alert.kind: alert for alert in monitor(workspace).alerts}


def linked(workspace, alert):
    wanted = ImageFilter.from_params(dict(parse_qsl(urlsplit(alert.url).query)))
    return {row.image_id for row in list_images(workspace, wanted, 1000)}


def ids(rows):
    return {row.image_id for row in rows}


def review(workspace, rows, picked):
    decide(workspace, {row.image_id: row.picture_id for row in rows}, "real", "ann", "flagged", picked=picked)


def test_the_command_exits_with_3_for_an_alert_and_loads_no_model(trained, cli, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    healthy = cli("monitor")
    assert healthy.returncode == 0 and "No alerts." in healthy.stdout
    assert not {"torch", "onnxruntime", "sklearn"} & set(healthy.stderr.split())
    change(trained, "runs SET started_at = ?", LONG_AGO)
    late = cli("monitor", "--json")
    assert late.returncode == 3
    assert [alert["kind"] for alert in json.loads(late.stdout)["alerts"]] == ["overdue"]


def test_a_failed_retrain_is_sent_once_without_its_paths(trained, arrive, webhook, tmp_path):
    folder = arrive(1, {"inbox": 1})
    ingesting.ingest(trained)
    shutil.rmtree(folder)
    for _ in range(2):
        with pytest.raises(FauxlensError, match=str(folder)):
            retrain(trained)
    assert [message["kind"] for message in webhook.received] == ["failed_run"]
    assert tmp_path.name not in json.dumps(webhook.received)


def test_a_fault_in_the_monitor_does_not_fail_a_retrain(trained, capsys):
    trained.save_settings("monitor", {"webhook": "hooks/the-secret-part"})
    assert retrain(trained).outcome == "unchanged"
    said = capsys.readouterr().err
    assert "[monitor] webhook" in said and "the-secret-part" not in said


def test_a_check_that_cannot_run_is_an_alert_and_silences_no_other(trained, webhook, tmp_path, capsys):
    trained.save_settings("budget", {"false_positive_rate": "2%"})
    change(trained, "runs SET outcome = 'failed'")
    monitor(trained)
    assert [message["kind"] for message in webhook.received] == ["failed_run", "false_positives"]
    assert "[budget] false_positive_rate" in capsys.readouterr().err
    assert tmp_path.name not in json.dumps(webhook.received)


def test_a_killed_run_is_an_alert_and_a_working_one_is_not(trained, cli):
    change(trained, "runs SET outcome = 'running'")
    with trained.lock():
        assert cli("monitor").returncode == 0
    assert list(alerts(trained)) == ["failed_run"]


def test_delivery_is_retried_until_it_succeeds_and_never_reveals_the_url(trained, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    change(trained, "runs SET started_at = ?", LONG_AGO)
    webhook.refusals += [500, 429, 503, 404, 502]
    assert "status 503" in monitor(trained).delivery_error
    assert any("status 503" in finding.sentence for finding in findings(trained))
    assert "status 404" in monitor(trained).delivery_error and not webhook.received
    for _ in range(2):
        assert monitor(trained).delivery_error is None
    assert len(webhook.received) == 1
    stored = b"".join(path.read_bytes() for path in trained.data_dir.glob("manifest.db*"))
    assert b"the-secret-part" not in stored + caplog.text.encode()


def test_an_alert_that_closes_and_returns_is_sent_again(trained, webhook):
    for started in (LONG_AGO, "2099-01-01T00:00:00Z", LONG_AGO):
        change(trained, "runs SET started_at = ?", started)
        monitor(trained)
    assert [message["kind"] for message in webhook.received] == ["overdue"] * 2


def test_an_alert_is_sent_even_if_it_cannot_be_stored(trained, webhook):
    change(trained, "runs SET started_at = ?", LONG_AGO)
    with writing(trained) as connection:
        connection.exec_driver_sql(
            "CREATE TRIGGER full BEFORE INSERT ON audits BEGIN SELECT RAISE(ABORT, 'no space'); END"
        )
    with pytest.raises(Exception, match="no space"):
        monitor(trained)
    assert len(webhook.received) == 1


def test_text_is_escaped_for_slack(webhook):
    delivery.post(webhook.url, Alert("drift", "<!channel> & co", "http://localhost/?a=1&b=2", "", False))
    text = "Fauxlens: &lt;!channel&gt; &amp; co <http://localhost/?a=1&amp;b=2|Open in the workbench>"
    assert webhook.received[0]["text"] == text


def test_drift_compares_the_last_scan_and_pools_only_while_too_few(trained, scan, monkeypatch):
    monkeypatch.setattr(ingesting, "ROWS_A_COMMIT", 7)
    scan(1, 5)
    assert "too few" in newest_arrivals(trained, "forensic-1").sentence
    second = scan(2, 30)
    assert set(newest_arrivals(trained, "forensic-1").images) == ids(second)
    third = scan(3, 2)
    assert set(newest_arrivals(trained, "forensic-1").images) == ids(second + third)


def test_a_scan_is_compared_whole_after_its_high_scores_have_been_trained_on(trained, scan):
    new = scan(1, 32)
    review(trained, new[:5], "score")
    split(trained)
    predict(trained, model := train(trained, "forensic").model)
    assert set(newest_arrivals(trained, model).images) == ids(new)


def test_drift_in_stored_embeddings_links_to_its_images_and_shows_on_home(trained, scan, query):
    new = scan(1, 40)
    assert alerts(trained) == {}
    pictures, keys = zip(*query(trained, "SELECT id, key FROM pictures"), strict=True)
    vectors = np.random.default_rng(0).normal(size=(len(pictures), 512))
    vectors[np.isin(pictures, [row.picture_id for row in new[:20]])] += 1
    index.add(trained, pictures, keys, vectors)
    alert = alerts(trained)["drift"]
    assert "The embeddings of 40 new images differ" in alert.sentence
    assert linked(trained, alert) == ids(new) and drift(trained, "forensic-1").drifting
    (finding,) = (finding for finding in findings(trained) if alert.sentence in finding.sentence)
    assert ids(list_images(trained, finding.images, 20)) == ids(new[:20])


def test_the_budget_is_judged_by_random_spot_checks_alone(trained, scan):
    passed, flagged = scan(1, 10, 0.0), scan(2, 10, 1.0)
    trained.save_settings("budget", {"false_positive_rate": 0.05})
    review(trained, passed, "random")
    review(trained, flagged[:5], "score")
    assert alerts(trained) == {}
    review(trained, flagged, "random")
    alert = alerts(trained)["false_positives"]
    assert "5 of 15" in alert.sentence and linked(trained, alert) == ids(flagged[5:])
    trained.save_settings("budget", {"false_positive_rate": 0.3})
    assert alerts(trained) == {}


def test_the_budget_test_is_the_exact_binomial_one():
    for flagged in range(20):
        expected = binomtest(flagged, 100, 0.05, alternative="greater").pvalue <= 0.01
        assert over_budget(flagged, 100, 0.05) == expected


def test_the_backlog_grows_by_what_waits_from_earlier_scans(trained, scan):
    trained.save_settings("monitor", {"backlog_growth": 5})
    first = scan(1, 6, 1.0)
    assert alerts(trained) == {}
    scan(2, 3, 1.0)
    alert = alerts(trained)["backlog"]
    assert "grown by 6" in alert.sentence and "9 flagged" in alert.sentence
    assert alert.url == "http://localhost:8501/review?queue=flagged"
    review(trained, first[:2], "score")
    assert alerts(trained) == {}
