import json
from dataclasses import replace

import pytest
from sklearn.metrics import cohen_kappa_score
from sqlalchemy import update

from core.datasets.ingest import ingest
from core.manifest.database import writing
from core.manifest.decisions import undo
from core.manifest.filters import count_images
from core.manifest.tables.images import Image
from core.reporting.review import describe_agreement
from core.review.summary import PICTURES, Week, agreement, triage_summary
from tests.review.made_up import MODEL, images, predict, say, tag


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
    scans = images(ingested, source="scans")
    for image, cause in zip(scans, ["illustration", "illustration", "screenshot"], strict=False):
        say(ingested, image, "real", cause=cause)
    say(ingested, scans[3], "fake", cause="illustration")  # no error, so no cause of one
    undo(ingested, say(ingested, scans[4], "real", cause="screenshot"), "first")
    say(ingested, images(ingested, generator="alpha")[0], "fake", "second", cause="screenshot")

    found = triage_summary(ingested, MODEL)
    assert {tuple(vars(row).values()) for row in found.causes} == {
        ("real", "scans", "illustration", 2),
        ("real", "scans", "screenshot", 1),
        ("real", "camera", "illustration", 1),
        ("fake", "alpha", "screenshot", 1),
    }
    assert (found.corrected, found.reviewers) == (1, {"first": 4, "second": 2})
    assert all(count_images(ingested, row.wanted(MODEL)) == row.images for row in found.causes)
    assert "illustration (3 of 4 tags)" in cli("review", "summary").stdout
    assert json.loads(cli("review", "summary", "--json").stdout)["label_version"] == 8


def test_only_decisions_in_force_count_and_each_picture_once(ingested, tmp_path):
    image = images(ingested, source="scans")[0]
    tag(image.path, tmp_path / "images/real/camera/copy.jpg")
    ingest(ingested, [tmp_path / "images"])
    predict(ingested, lambda image: 0.9)
    say(ingested, image, "real", "first", cause="screenshot")
    overruling = say(ingested, image, "real", "second", cause="illustration")
    for reviewer, cause in (("second", "illustration"), ("first", "screenshot")):
        found = triage_summary(ingested, MODEL)
        assert [(row.origin, row.cause, row.images) for row in found.causes] == [("scans", cause, 1)]
        assert (found.states, found.reviewers) == ({"decided": 1}, {reviewer: 1})
        opened = [found.causes[0].wanted(MODEL, any_origin=True), replace(PICTURES, label_state="decided")]
        assert [count_images(ingested, wanted) for wanted in opened] == [1, 1]
        for name in ("first", "second"):
            assert count_images(ingested, replace(PICTURES, decided_by=name)) == (name == reviewer)
        undo(ingested, overruling, "second")


def test_a_week_counts_the_pictures_that_were_new_in_it(ingested, image_tree, tmp_path):
    ingest(ingested, [inbox := image_tree(tmp_path / "inbox", {"new": 6}, seed=1)])
    new = images(ingested, label_state="unlabelled")
    tag(new[0].path, inbox / "new/seen-last-week.jpg")
    tag(images(ingested, split="train")[0].path, inbox / "new/training-image.jpg")
    ingest(ingested, [inbox])
    with writing(ingested) as connection:
        connection.execute(update(Image).values(added_at="2026-03-02T00:00:00Z"))  # a Monday
        early = Image.id.in_([image.image_id for image in new[:2]])
        connection.execute(update(Image).where(early).values(added_at="2026-03-01T23:59:59Z"))
    passed = new[5].picture_id
    predict(ingested, lambda image: 0.9, lambda image: 0.1 if image.picture_id == passed else None)
    for index, decision in ((0, "fake"), (2, "fake"), (3, "real"), (5, "fake")):
        say(ingested, new[index], decision)
    weeks = triage_summary(ingested, MODEL).weeks
    assert weeks == [Week("2026-03-02", 4, 3, 3, 1), Week("2026-02-23", 2, 2, 1, 1)]
    for week in weeks:
        for stage in ("arrived", "flagged", "reviewed", "confirmed"):
            assert count_images(ingested, week.wanted(stage, MODEL)) == getattr(week, stage)
