import dataclasses
from typing import get_args, get_type_hints

import pytest

from core.datasets.ingest import ingest
from core.errors import UsageError
from core.manifest import subsets
from core.manifest.filters import ImageFilter, count_images, list_images
from core.manifest.subsets import save_subset
from tests.review.made_up import MODEL, images, predict, say, scattered

SCORED = f"SELECT image_id FROM v_predictions WHERE model = '{MODEL}' AND"
FILES = "SELECT image_id FROM v_images WHERE"
REFERENCES = [
    ({"label": "real", "source": "scans"}, f"{FILES} path LIKE '%/real/scans/%'"),
    ({"generator": "(none)"}, f"{FILES} status = 'ok' AND generator IS NULL"),
    ({"split": "tests"}, f"{FILES} split = 'test'"),
    ({"status": "unusable"}, f"{FILES} bytes IS NULL"),
    ({"search": "100%_"}, f"{FILES} width = 120"),
    ({"min_shape": 1.1, "max_height": 97, "format": "PNG", "lossless": 1}, f"{FILES} width = 120"),
    ({"label_state": "reviewed"}, "SELECT image_id FROM v_reviews"),
    (
        {"cause": "screenshot", "decided_by": "first"},
        "SELECT image_id FROM v_reviews WHERE cause IS NOT NULL",
    ),
    ({"model": MODEL, "outcome": "false_positive"}, f"{SCORED} label = 'real' AND predicted = 'fake'"),
    ({"model": MODEL, "outcome": "true_negative"}, f"{SCORED} label = 'real' AND predicted = 'real'"),
    ({"model": MODEL, "outcome": "wrong"}, f"{SCORED} label != predicted"),
    ({"model": MODEL, "outcome": "right"}, f"{SCORED} label = predicted"),
    (
        {"model": MODEL, "min_probability": 0.2, "max_probability": 0.4},
        f"{SCORED} probability BETWEEN .2 AND .4",
    ),
    (
        {"model": MODEL, "outcome": "flagged", "versus": "other", "versus_outcome": "passed"},
        f"{SCORED} predicted = 'fake' AND label = 'real'",
    ),
]


def test_each_condition_lists_and_counts_what_the_views_say(ingested, photo, query, tmp_path):
    photo(900, (120, 96)).save(tmp_path / "images/fake/alpha/100%_.png")
    (tmp_path / "images/fake/alpha/1000.jpg").touch()
    ingest(ingested)
    predict(ingested, scattered)
    predict(ingested, lambda image: 0.1 if image.label == "real" else 0.9, name="other")
    say(ingested, images(ingested)[0], "cannot_tell")
    say(ingested, images(ingested)[1], "fake", cause="screenshot")
    for conditions, reference in REFERENCES:
        wanted = ImageFilter.from_params(ImageFilter(**conditions).to_params())
        expected = sorted(image for (image,) in query(ingested, reference))
        pages = [
            row.image_id for start in range(0, 90, 30) for row in list_images(ingested, wanted, 30, start)
        ]
        assert expected and sorted(pages) == expected, conditions
        assert count_images(ingested, wanted) == len(expected), conditions


def test_no_condition_is_ignored():
    base = ImageFilter(model="a", versus="b", trial="c", outcome="passed")
    plain = base.select(1).compile()
    for name, hint in get_type_hints(ImageFilter).items():
        if name in ("columns", "sort"):
            continue
        value = "flagged" if str in get_args(hint) else 1
        changed = dataclasses.replace(base, **{name: value}).select(1).compile()
        assert (str(changed), changed.params) != (str(plain), plain.params), name


@pytest.mark.parametrize(
    "params",
    [{"cluster": "x"}, {"cluster": "9" * 30}, {"outcome": "flagged"}, {"model": "a", "outcome": "x"}],
)
def test_a_bad_filter_is_a_usage_error(workspace, params):
    with pytest.raises(UsageError):
        list_images(workspace, ImageFilter.from_params(params), 1)


def test_a_subset_keeps_its_order_and_has_a_limit(ingested, monkeypatch):
    wanted = save_subset(ingested, [7, 3, 7, 999, 5], "Three")
    assert wanted == save_subset(ingested, [7, 3, 999, 5], "Three")
    rows = list_images(ingested, wanted, 10)
    assert [row.image_id for row in rows] == [7, 3, 5]
    assert count_images(ingested, save_subset(ingested, [], "None")) == 0
    monkeypatch.setattr(subsets, "MAX_SUBSET", 2)
    with pytest.raises(UsageError, match="at most 2"):
        save_subset(ingested, [1, 2, 3], "Too many")
