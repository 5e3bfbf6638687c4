from datetime import date
from urllib.parse import parse_qs, urlencode

import pytest
from sqlalchemy import insert

from core.errors import UsageError
from core.manifest.database import writing
from core.manifest.facets import count_by, parse_filter
from core.manifest.filters import ImageFilter, count_images, list_images
from core.manifest.tables.images import Attribute, AttributeName
from core.manifest.tags import change_tag

ODD = 'the "seller\'s" name, 100%'
COLUMNS = {
    "country": {1: "DE", 2: "DE", 3: "FR", 4: "NA"},
    "price": {1: 9, 2: 10, 3: 10.5, 5: -1},
    "seen": {1: "2026-03-01T23:59:59Z", 2: "2026-03-02T00:00:00Z"},
    "code": {1: "007", 2: 7, 3: "7"},
    "checked": {7: "true", 8: "false"},
    "width": {6: 1},
    ODD: {2: '["a","b"]', 3: "a"},
}


@pytest.fixture
def described(ingested):
    with writing(ingested) as connection:
        for number, (name, values) in enumerate(COLUMNS.items(), 1):
            connection.execute(insert(AttributeName).values(id=number, name=name))
            rows = [{"image_id": image, "name_id": number, "value": value} for image, value in values.items()]
            connection.execute(insert(Attribute), rows)
    return ingested


def ids(workspace, wanted):
    return [row.image_id for row in list_images(workspace, wanted, 1000)]


def test_own_columns_filter_by_keyword_and_through_a_url(described):
    rest = ids(described, ImageFilter())[4:]
    for conditions, expected in [
        ({"country": "DE"}, [1, 2]),
        ({"country": ["FR", "NA"]}, [3, 4]),
        ({"country": "(none)"}, rest),
        ({"country": ["FR", None]}, [3, *rest]),
        ({"price": 10.0}, [2]),
        ({"min_price": 0, "max_price": 10.5}, [1, 2]),
        ({"min_price": 10, "country": "DE"}, [2]),
        ({"min_seen": date(2026, 3, 2)}, [2]),
        ({"max_seen": "2026-03-02T01:00+01:00"}, [1]),
        ({"checked": True}, [7]),
        ({"country": ["FR", float("nan")], "cluster": "(none)"}, [3, *rest]),
        ({"code": "007"}, [1]),
        ({"code": 7}, [2, 3]),
        ({"column.width": 1}, [6]),
        ({ODD: ('["a","b"]',)}, [2]),
        ({ODD: ["a", "b"]}, [3]),
    ]:
        wanted = parse_filter(described, conditions)
        assert ids(described, wanted) == expected, conditions
        assert parse_filter(described, parse_qs(urlencode(wanted.to_params()))) == wanted


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"contry": "DE"}, "no filter 'contry'.*'country'.*generator"),
        ({"column.contry": "DE"}, "no column 'contry'.*'country'"),
        ({"min_country": 1}, "holds text"),
        ({"min_price": "2026-01-01"}, "holds numbers"),
        ({"min_seen": "01/02/2026"}, "must be a number or a date"),
        ({"min_price": [1, 2]}, "takes one value"),
        ({"min_added": "01/02/2026"}, "must be a date"),
        ({"country": []}, "empty list"),
        ({"sort": "prise"}, "no field 'prise'"),
    ],
)
def test_a_wrong_name_or_bound_raises(described, conditions, message):
    with pytest.raises(UsageError, match=message):
        ids(described, parse_filter(described, conditions))


def test_sorting_puts_empty_values_last(described):
    assert ids(described, ImageFilter(sort="column.price"))[:5] == [5, 1, 2, 3, 4]
    assert ids(described, ImageFilter(sort="-column.price"))[:5] == [3, 2, 1, 5, 4]
    paths = [row.path for row in list_images(described, ImageFilter(sort="-path"), 1000)]
    assert paths == sorted(paths, reverse=True)


def test_each_count_by_value_is_what_choosing_that_value_gives(described):
    wanted = parse_filter(described, {"country": "DE", "min_price": 0, "label": ["real", "fake"]})
    assert count_by(described, wanted, "column.country") == {"DE": 2, "FR": 1}
    change_tag(described, [1, 2], "odd", "first", "a")
    assert count_by(described, wanted.with_params({"tag": "none"}), "tag") == {"odd": 2}
    for name in (
        "tag",
        "label",
        "generator",
        "format",
        "lossless",
        "column.code",
        "column.seen",
        "column.price",
    ):
        counts = count_by(described, ImageFilter(), name)
        assert sum(counts.values()) == count_images(described, ImageFilter())
        for value, count in counts.items():
            assert count_images(described, ImageFilter.from_params({name: value})) == count, (name, value)
