import pytest

from core.errors import UsageError
from core.maintenance.forget import forget
from core.manifest.tags import change_tag, undo_tagging


@pytest.fixture
def tags(ingested, query):
    return lambda: query(ingested, "SELECT picture_id, tag FROM v_tags ORDER BY 1, 2")


def test_undo_reverses_only_what_its_action_changed_and_adds_rows(ingested, tags, query):
    assert change_tag(ingested, [1, 2], " soft   light", "ann", "first") == 2
    assert change_tag(ingested, [2, 3], "soft light", "bo", "second") == 1
    assert change_tag(ingested, [1], "soft light", "bo", "third", added=False) == 1
    assert change_tag(ingested, [1, 2], "soft light", "ann", "first") == 0  # sent again
    assert tags() == [(2, "soft light"), (3, "soft light")]
    assert [undo_tagging(ingested, action, "bo") for action in ("third", "second", "second")] == [1, 1, 0]
    assert tags() == [(1, "soft light"), (2, "soft light")]
    assert undo_tagging(ingested, "first", "ann") == 2
    assert tags() == []
    assert query(ingested, "SELECT count(*) FROM tag_changes") == [(8,)]
    with pytest.raises(UsageError, match="1 to 80 characters"):
        change_tag(ingested, [1], " ", "ann", "empty")


def test_forgetting_an_image_erases_its_tags(ingested, tags, query):
    [(picture,)] = query(ingested, "SELECT picture_id FROM v_images WHERE image_id = 1")
    change_tag(ingested, [picture], "private", "ann", "first")
    forget(ingested, ["1"])
    assert query(ingested, "SELECT * FROM tag_changes") == []
