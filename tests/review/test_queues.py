import shutil
from math import ceil

import pytest
from sqlalchemy import insert, update

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import UsageError
from core.manifest.database import writing
from core.manifest.filters import ImageFilter
from core.manifest.subsets import save_subset
from core.manifest.tables.images import Image
from core.manifest.tables.models import ModelImage, model_id
from core.review import queues
from core.review.actions import Action, Shown, record, unskip
from core.review.grid import read_grid
from core.review.queues import Queue
from core.review.session import ReviewSession, release
from tests.review.made_up import MODEL, images, predict, queue_head, say, scattered, tag


@pytest.fixture
def arrivals(ingested, image_tree, tmp_path):
    """`ingested` with 60 unlabelled images more, and scores for all."""
    ingest(ingested, [image_tree(tmp_path / "inbox", {"new": 60}, seed=1)])
    predict(ingested, scattered)
    return ingested


def start(workspace, kind, reviewer="first", **conditions):
    return ReviewSession(workspace, Queue(kind, ImageFilter(**conditions), reviewer), reviewer)


def press(session, kind):
    card = session.view().claimed[0]
    shown = (Shown(card.image_id, card.picture_id, card.sha256),)
    action = f"{session.queue.reviewer}/{kind}{card.picture_id}"
    action = Action(action, kind, session.queue.name, shown, seen=card.seen, picked=card.picked)
    record(session.workspace, session.queue.reviewer, action)
    session.follow(action)
    return card


def finish(session, kind="real"):
    return [press(session, kind) for _ in iter(lambda: bool(session.view().claimed), False)]


@pytest.mark.parametrize(
    ("kind", "label", "sign"), [("false_positives", "real", 1), ("false_negatives", "fake", -1)]
)
def test_errors_in_training_come_surest_first_by_their_out_of_fold_score(ingested, kind, label, sign):
    predict(ingested, lambda image: float(image.label == "fake"), scattered)
    wrong = [row for row in images(ingested, split="train", label=label) if sign * (scattered(row) - 0.5) > 0]
    found = queue_head(ingested, kind, model=MODEL, split="train")
    assert [e.image_id for e in found.entries] == [r.image_id for r in sorted(wrong, key=scattered)[::-sign]]
    assert found.left == len(wrong) > 5
    assert "out of fold" in start(ingested, kind, model=MODEL, split="train").view().claimed[0].score_note


@pytest.mark.parametrize("kind", ["false_positives", "filter"])
def test_a_queue_over_test_errors_has_a_sample_that_owes_nothing_to_the_scores(
    workspace, image_tree, tmp_path, kind
):
    ingest(workspace, [image_tree(tmp_path / "set", {"train/real": 2, "test/real": 40, "test/fake": 40})])
    split(workspace)
    predict(workspace, scattered)
    errors = {row.image_id for row in images(workspace, model=MODEL, outcome="false_positive", split="test")}
    outcome = "false_positive" if kind == "filter" else None
    cards = finish(start(workspace, kind, model=MODEL, split="test", outcome=outcome))
    order = sorted(images(workspace, split="test"), key=lambda row: row.picture_id * 2654435761 % 2**32)
    sample = {row.image_id for row in order[: ceil(len(errors) / 4)]}
    assert sorted(card.image_id for card in cards) == sorted(errors | sample)
    assert [card.picked for card in cards[:5]] == ["score"] * 4 + ["random"]
    assert sample - errors <= {card.image_id for card in cards if card.picked == "random"} <= sample


def test_errors_in_validation_get_a_sample_too(ingested):
    predict(ingested, lambda image: 0.9)
    entries = queue_head(ingested, "false_positives", model=MODEL, split="val").entries
    sample = {entry.image_id for entry in entries if entry.picked == "random"}
    assert sample and sample <= {row.image_id for row in images(ingested, split="val")}


def test_new_images_picked_by_score_train_and_a_blind_sample_is_measured_on(arrivals):
    flagged = {r.image_id for r in images(arrivals, model=MODEL, outcome="flagged", label_state="unlabelled")}
    cards = finish(start(arrivals, "flagged", model=MODEL), "fake")
    split(arrivals)
    splits = {row.image_id: row.split for row in images(arrivals)}
    assert flagged < {card.image_id for card in cards}
    assert {splits[card.image_id] for card in cards if card.picked == "score"} == {"train"}
    assert {splits[card.image_id] for card in cards if card.picked == "random"} == {"val", "test"}
    assert all((card.probability is None) == (card.picked == "random") for card in cards)
    scores = [card.probability for card in cards if card.picked == "score"]
    assert scores == sorted(scores, reverse=True)


def test_the_sample_is_never_drawn_from_what_the_scores_passed_over(arrivals, image_tree, tmp_path):
    everything = sorted(
        images(arrivals, label_state="unlabelled"), key=lambda r: r.picture_id * 2654435761 % 2**32
    )
    cards = finish(start(arrivals, "flagged", model=MODEL)) + finish(
        start(arrivals, "worth_labelling", model=MODEL)
    )
    sample = {card.image_id for card in cards if card.picked == "random"}
    assert len(cards) == 60
    assert sample == {row.image_id for row in everything[: len(sample)]}


def test_later_arrivals_come_first_and_are_sampled_afresh(arrivals, image_tree, tmp_path):
    finish(start(arrivals, "worth_labelling", model=MODEL))
    ingest(arrivals, [image_tree(tmp_path / "later", {"new": 60}, seed=2)])
    late = [row.image_id for row in images(arrivals, label_state="unlabelled")]
    with writing(arrivals) as connection:
        for day, ids in ((1, late), (2, late[30:])):
            connection.execute(
                update(Image).where(Image.id.in_(ids)).values(added_at=f"2999-01-0{day}T00:00:00Z")
            )
    predict(arrivals, lambda image: 0.9, name="next")
    entries = queue_head(arrivals, "flagged", model="next").entries
    days = [entry.image_id in late[30:] for entry in entries if entry.picked == "score"]
    assert days == sorted(days, reverse=True)
    assert (len(entries), len(days)) == (60, 45)


def test_a_query_may_have_picked_by_score_so_its_new_images_only_train(arrivals):
    ids = [row.image_id for row in images(arrivals, label_state="unlabelled")[:3]]
    wanted = save_subset(arrivals, ids, "A query's result")
    assert [entry.picked for entry in queue_head(arrivals, "filter", subset=wanted.subset).entries] == [
        "score"
    ] * 3
    assert read_grid(arrivals, wanted, ids, "first").picked == "score"
    assert read_grid(arrivals, ImageFilter(model=MODEL), ids, "first").picked == "score"
    assert read_grid(arrivals, ImageFilter(), ids, "first").picked is None


def test_worth_labelling_offers_one_of_a_cluster_and_needs_no_model(ingested, photo, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    for name, seed, quality in (("a", 901, 95), ("b", 901, 80), ("c", 902, 95)):
        photo(seed).save(inbox / f"{name}.jpg", quality=quality)
    shutil.copy(inbox / "c.jpg", inbox / "d.jpg")
    ingest(ingested, [inbox])
    split(ingested)
    cards = finish(start(ingested, "worth_labelling"))
    assert sorted((card.path[-5:], card.picked, len(card.duplicates)) for card in cards) == [
        ("a.jpg", None, 1),
        ("c.jpg", None, 1),
    ]
    assert queue_head(ingested, "worth_labelling").left == 0


def test_worth_labelling_starts_nearest_the_threshold(arrivals):
    scores = {row.image_id: scattered(row) for row in images(arrivals)}
    entries = queue_head(arrivals, "worth_labelling", model=MODEL).entries
    margins = [abs(scores[entry.image_id] - 0.5) for entry in entries if entry.picked == "score"]
    assert margins == sorted(margins) and len(margins) == 45


def test_a_second_review_is_blind_and_a_conflict_goes_to_adjudication(arrivals):
    image = images(arrivals, split="train")[0]
    say(arrivals, image, "fake", "first", note="plain to see")
    assert queue_head(arrivals, "second_review", "first").left == 0
    (card,) = finish(start(arrivals, "second_review", "second", model=MODEL), "real")
    assert {name for name, value in vars(card).items() if value} == {
        "image_id",
        "picture_id",
        "sha256",
        "seen",
        "blind",
    }
    assert image.image_id not in [row.image_id for row in images(arrivals, split="train")]
    (card,) = finish(start(arrivals, "disagreements", "third"), "fake")
    assert card.decisions == ["first: fake (plain to see)", "second: real"]
    assert [(row.image_id, row.split) for row in images(arrivals, label_state="decided")] == [
        (image.image_id, "train")
    ]
    assert queue_head(arrivals, "second_review", "fourth").left == 0


def test_two_reviewers_share_a_queue_longer_than_its_head_without_overlap(ingested, monkeypatch):
    monkeypatch.setattr(queues, "HEAD_SIZE", 25)
    sessions, done = [start(ingested, "filter", name) for name in ("first", "second")], []
    while busy := [session for session in sessions if session.view().claimed]:
        for session in busy:
            view = session.view()
            assert view.done + view.left == 80 or view.done > 50
            done.append(press(session, "real").image_id)
    assert sorted(done) == [row.image_id for row in images(ingested)]


@pytest.mark.parametrize("ending", ["closed", "idle"])
def test_an_abandoned_tab_gives_its_images_back(ingested, monkeypatch, ending):
    monkeypatch.setattr("core.review.session.CLAIM_SECONDS", -1 if ending == "idle" else 600)
    held = start(ingested, "filter", "first").view().claimed
    if ending == "closed":
        release(ingested, "first")
    assert start(ingested, "filter", "second").view().claimed == held


def test_progress_and_skips_are_kept_between_sessions(arrivals):
    session = start(arrivals, "flagged", model=MODEL)
    skipped, *_ = [press(session, kind) for kind in ("skip", "real", "fake")]
    before, after = session.view(), start(arrivals, "flagged", model=MODEL).view()
    assert (after.done, after.skipped, after.left) == (2, 1, before.left)
    assert [card.image_id for card in after.claimed] == [card.image_id for card in before.claimed]
    assert [step.kind for step, _ in after.steps] == ["real", "fake"]
    unskip(arrivals, "first", session.queue.name)
    assert queue_head(arrivals, "flagged", model=MODEL).entries[0].image_id == skipped.image_id


@pytest.mark.parametrize("change", [{"sha256": "0" * 64}, {"image_id": 999}])
def test_an_action_on_an_image_that_the_manifest_no_longer_has_is_refused(ingested, query, change):
    shown = Shown(**{name: getattr(images(ingested)[0], name) for name in Shown.__annotations__} | change)
    with pytest.raises(UsageError, match="not recorded"):
        record(ingested, "first", Action("tab/1", "fake", "browse", (shown,)))
    assert query(ingested, "SELECT * FROM v_reviews") == []


@pytest.mark.parametrize(("kind", "message"), [("flagged", "needs a model"), ("best", "choose from")])
def test_an_impossible_queue_says_why(kind, message):
    with pytest.raises(UsageError, match=message):
        Queue(kind, ImageFilter(), "first")


def test_copies_change_neither_the_length_of_a_queue_nor_its_sample(arrivals, tmp_path, monkeypatch):
    kinds = ("flagged", "false_positives")
    before = [queue_head(arrivals, kind, model=MODEL) for kind in kinds]
    for image in images(arrivals):
        tag(image.path, image.path.replace(".jpg", "-copy.jpg"))
    ingest(arrivals, [tmp_path / "images", tmp_path / "inbox"])
    split(arrivals)
    assert [queue_head(arrivals, kind, model=MODEL) for kind in kinds] == before
    monkeypatch.setattr(queues, "HEAD_SIZE", 4)
    assert [queue_head(arrivals, kind, model=MODEL).left for kind in kinds] == [
        len(h.entries) for h in before
    ]


def test_the_sample_comes_from_the_evaluation_set(ingested):
    predict(ingested, lambda image: 0.9)

    def sample():
        entries = queue_head(ingested, "false_positives", model=MODEL).entries
        return {entry.picture_id for entry in entries if entry.picked == "random"}

    trained_on = sample()
    with writing(ingested) as connection:
        rows = [{"picture_id": picture, "role": "train", "label": "real"} for picture in trained_on]
        connection.execute(insert(ModelImage).values(model_id=model_id(MODEL)), rows)
    measured = {image.picture_id for image in images(ingested, model=MODEL, measured=1)}
    assert trained_on and sample() and sample() <= measured - trained_on


def test_a_decision_lands_on_the_picture_shown_whatever_became_of_its_file(ingested, photo, tmp_path):
    tagged, replaced = images(ingested)[:2]
    tag(tagged.path)
    photo(777).save(replaced.path)
    ingest(ingested, [tmp_path / "images"])
    shown = tuple(Shown(image.image_id, image.picture_id, image.sha256) for image in (tagged, replaced))
    record(ingested, "first", Action("tab/1", "exclude", "browse", shown))
    assert [image.path for image in images(ingested, label_state="exclude")] == [tagged.path]


def test_a_claimed_image_that_is_tagged_is_shown_by_its_new_bytes(ingested, tmp_path):
    session = start(ingested, "filter")
    before = session.view().claimed
    tag(before[1].path)
    ingest(ingested, [tmp_path / "images"])
    after = session.view().claimed
    assert [card.picture_id for card in after] == [card.picture_id for card in before]
    assert before[1].sha256 != after[1].sha256 == images(ingested)[1].sha256
