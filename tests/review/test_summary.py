import json

import pytest
from sklearn.metrics import cohen_kappa_score
from sqlalchemy import update

from core.manifest.database import writing
from core.manifest.decisions import undo
from core.manifest.filters import count_images
from core.manifest.tables.images import Image
from core.reporting.review import describe_agreement
from core.review.summary import Week, agreement, triage_summary
from tests.review.made_up import MODEL, images, predict, say


def test_kappa_pairs_each_second_review_with_the_decision_before_it(ingested):
    assert "No decision" in describe_agreement(agreement(ingested))
    first = ["real"] * 6 + ["fake"] * 5 + ["cannot_tell"]
    second = ["real"] * 4 + ["fake"] * 6 + ["real", "cannot_tell"]
    for image, one, two in zip(images(ingested), first, second, strict=False):
        say(ingested, image, "exclude", "first")
        say(ingested, image, one, "first")
        undo(ingested, say(ingested, image, "exclude", "second", second=True), "second")
        say(ingested, image, two, "second", second=True)
        say(ingested, image, "fake", "third")
    found = agreement(ingested)
    assert found.kappa.value == pytest.approx(cohen_kappa_score(first, second))
    assert (found.share.hits, found.share.count) == (9, 12)


def test_every_count_of_the_summary_leads_to_that_many_images(ingested, cli):
    def flags_scans_and_beta(image):
        return 0.9 if image.source == "scans" or image.generator == "beta" else 0.1

    learnt = images(ingested, source="camera", split="train")[0]
    predict(ingested, flags_scans_and_beta, lambda image: 0.8 if image.image_id == learnt.image_id else None)
    say(ingested, learnt, "real", "second", cause="illustration")
    with writing(ingested) as connection:
        connection.execute(update(Image).values(added_at="2026-03-01T23:59:59Z"))  # a Sunday
        connection.execute(update(Image).filter_by(source="scans").values(added_at="2026-03-02T00:00:00Z"))
    scans = images(ingested, source="scans")
    for image, cause in zip(scans, ["illustration", "illustration", "screenshot"], strict=False):
        say(ingested, image, "real", cause=cause)
    say(ingested, scans[3], "fake", cause="illustration")  # no error, so no cause of one
    undo(ingested, say(ingested, scans[4], "real", cause="screenshot"), "first")
    say(ingested, images(ingested, generator="alpha")[0], "fake", "second", cause="screenshot")

    found = triage_summary(ingested, MODEL)
    assert found.weeks == [Week("2026-03-02", 20, 20, 4, 1), Week("2026-02-23", 60, 20, 2, 0)]
    assert {tuple(vars(row).values()) for row in found.causes} == {
        ("real", "scans", "illustration", 2),
        ("real", "scans", "screenshot", 1),
        ("real", "camera", "illustration", 1),
        ("fake", "alpha", "screenshot", 1),
    }
    assert (found.corrected, found.reviewers) == (1, {"first": 4, "second": 2})
    assert all(count_images(ingested, row.wanted(MODEL)) == row.images for row in found.causes)
    for week in found.weeks:
        for stage in ("arrived", "flagged", "reviewed", "confirmed"):
            assert count_images(ingested, week.wanted(stage, MODEL)) == getattr(week, stage)
    assert "illustration (3 of 4 tags)" in cli("review", "summary").stdout
    assert json.loads(cli("review", "summary", "--json").stdout)["label_version"] == 8
