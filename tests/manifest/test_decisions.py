import random

import pytest

from core.datasets.ingest import ingest
from core.errors import UsageError
from core.manifest.database import reading
from core.manifest.decisions import decide, undo
from core.manifest.labels import ReviewCounts, label_version, labels_at, review_counts
from tests.review.made_up import images, say


def state(workspace, image):
    (found,) = [row for row in images(workspace) if row.image_id == image.image_id]
    return found.label, found.label_state, found.split


def version(workspace):
    with reading(workspace) as connection:
        return label_version(connection)


@pytest.fixture
def image(ingested):
    return images(ingested, label="real", split="train")[0]


def test_a_decision_survives_ingest_and_an_undo_is_another_row(ingested, image, query):
    action = say(ingested, image, "fake")
    say(ingested, image, "fake", action=action)
    ingest(ingested)
    assert state(ingested, image) == ("fake", "decided", "train")
    assert (undo(ingested, action, "first"), undo(ingested, action, "first")) == (1, 0)
    say(ingested, image, "fake", action=action)  # a late resend must not bring it back
    assert state(ingested, image) == ("real", "declared", "train")
    assert query(ingested, "SELECT decision FROM v_reviews ORDER BY decision_id") == [("fake",), ("undo",)]


@pytest.mark.parametrize("other", ["second", "first"], ids=["another name", "the same name in another tab"])
def test_differing_from_a_decision_that_was_not_on_screen_is_a_dispute(ingested, image, other):
    say(ingested, image, "fake", "first", action="one/1", seen=0)
    say(ingested, image, "real", other, action="two/1", seen=0)
    assert state(ingested, image) == (None, "disputed", None)
    ruling = say(ingested, image, "fake", "third", seen=version(ingested))
    assert state(ingested, image) == ("fake", "decided", "train")
    undo(ingested, ruling, "third")
    assert state(ingested, image) == (None, "disputed", None)


def test_a_reviewer_corrects_themselves_before_the_page_has_redrawn(ingested, image):
    say(ingested, image, "fake", action="tab/1", seen=0)
    say(ingested, image, "exclude", action="tab/2", seen=0)
    assert state(ingested, image) == (None, "exclude", None)


def test_a_second_review_overrules_nothing_even_from_the_same_tab(ingested, image):
    say(ingested, image, "fake", "first", action="tab/1")
    say(ingested, image, "real", "second", action="tab/2", second=True, seen=version(ingested))
    assert state(ingested, image)[1] == "disputed"


@pytest.mark.parametrize(("decision", "reviewer"), [("1", "first"), ("undo", "first"), ("real", " ")])
def test_a_bad_decision_is_refused(ingested, image, decision, reviewer):
    with pytest.raises(UsageError):
        say(ingested, image, decision, reviewer)
    assert version(ingested) == 0


def test_labels_at_any_version_are_those_that_held_then(ingested):
    few, chance, actions = images(ingested)[38:42], random.Random(0), []
    held = {0: {row.picture_id: row.label for row in images(ingested)}}
    for _ in range(40):
        if actions and chance.random() < 0.3:
            undo(ingested, actions.pop(chance.randrange(len(actions))), "first")
        else:
            shown = {row.image_id: row.picture_id for row in chance.sample(few, 2)}
            decision, seen = chance.choice(["real", "fake", "exclude"]), chance.choice(list(held))
            actions.append(decide(ingested, shown, decision, "first", "browse", seen=seen))
        held[version(ingested)] = now = {row.picture_id: row.label for row in images(ingested)}
    with reading(ingested) as connection:
        assert {then: now | labels_at(connection, then) for then in held} == held
    for action in actions:
        undo(ingested, action, "first")
    assert {row.picture_id: row.label for row in images(ingested)} == held[0]


def test_review_counts_tell_the_random_sample_from_the_rest(ingested):
    a, b, c, d = images(ingested, split="test", label="real")[:4]
    say(ingested, a, "fake", picked="score")
    say(ingested, b, "exclude", picked="random")
    say(ingested, c, "real", picked="random")
    undo(ingested, say(ingested, d, "fake"), "first")
    with reading(ingested) as connection:
        assert review_counts(connection, "test") == ReviewCounts(3, 2, 2, 1)
        assert review_counts(connection, "val") == ReviewCounts(0, 0, 0, 0)
