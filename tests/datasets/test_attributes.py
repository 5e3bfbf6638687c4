"""Own columns from ingest to the split, the cards, exports and `forget`."""

import csv
import shutil

import pandas as pd
import pytest
from PIL import Image

from core.curation.export import export_images, export_table
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.errors import FauxlensError
from core.maintenance.forget import forget
from core.maintenance.invariants import groups_across_splits, moves_towards_training
from core.manifest import inputs
from core.manifest.database import reading
from core.manifest.filters import ImageFilter, count_images
from core.manifest.results import workspace_fingerprint
from core.review.cards import make_cards
from core.review.queues import Queue, QueueEntry
from core.review.summary import triage_summary

VALUES = "SELECT name, value FROM v_attributes JOIN v_images USING (image_id) WHERE path LIKE '%/' || ?"
BY_SELLER = """SELECT CAST(value AS TEXT), count(DISTINCT split)
    FROM v_attributes JOIN v_images USING (image_id)
    WHERE name = 'seller' COLLATE NOCASE GROUP BY 1"""


@pytest.fixture
def uploads(tmp_path, photo, monkeypatch):
    """`uploads(folder, {number: cells})` writes the images that are new, and a table of these rows."""
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")

    def write(name, rows):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        for number in rows:
            if not (folder / f"{number}.png").exists():
                photo(number, 32).save(folder / f"{number}.png")
        table = [{"path": f"{n}.png", "label": ("real", "fake")[n % 2], **row} for n, row in rows.items()]
        pd.DataFrame(table, dtype=object).to_csv(folder / "labels.csv", index=False)
        return folder

    return write


def test_values_are_typed_and_stay_until_a_row_or_a_reset_says_otherwise(workspace, uploads, query):
    folder = uploads("a", {1: {"code": "007", "price": 3, "note": "x"}, 2: {"code": "12", "price": 2.5}})
    assert "Your columns: code (text), price (number), note (text)." in ingest(workspace, [folder]).sentences
    assert query(workspace, VALUES, "1.png") == [("code", "007"), ("price", 3), ("note", "x")]
    assert query(workspace, VALUES, "2.png") == [("code", "12"), ("price", 2.5)]

    before = workspace_fingerprint(workspace)
    with reading(workspace) as connection:
        watcher = connection.connection.driver_connection
        watcher.execute("COMMIT")
        version = watcher.execute("PRAGMA data_version").fetchone()
        ingest(workspace)
        assert watcher.execute("PRAGMA data_version").fetchone() == version

    uploads("a", {1: {"price": 4, "note": None}})
    ingest(workspace)
    assert workspace_fingerprint(workspace) != before
    assert query(workspace, VALUES, "1.png") == [("code", "007"), ("price", 4), ("note", "x")]
    assert query(workspace, VALUES, "2.png") == [("code", "12"), ("price", 2.5)]

    ingest(workspace, [folder], reset=True)
    assert query(workspace, "SELECT name, value FROM v_attributes") == [("price", 4)]


def test_unlabelled_arrivals_leave_results_current(workspace, uploads):
    ingest(workspace, [uploads("a", {1: {"seller": "ann"}})])
    versions = []
    for rows in ({2: {"seller": "bo", "label": None}}, {2: {"seller": "cy", "label": None}}):
        ingest(workspace, [uploads("b", rows)])
        with reading(workspace) as connection:
            versions.append(inputs.fingerprint(connection, [inputs.COLUMNS]))
    assert versions[0] == versions[1]


def test_values_follow_a_file_that_moves_or_is_converted(workspace, uploads, query):
    folder = uploads("a", {n: {"seller": f"s{n}", "at": f"2026-03-0{n}"} for n in (1, 2, 3, 4)})
    ingest(workspace, [folder], RootOptions(time_column="at"))
    (folder / "1.png").rename(folder / "moved.png")
    for n in (2, 3):
        Image.open(folder / f"{n}.png").save(folder / f"converted-{n}.bmp")
    (folder / "2.png").unlink()
    ingest(workspace)
    (folder / "3.png").unlink()  # only after its copy has a row of its own
    ingest(workspace)
    for n, name in enumerate(("moved.png", "converted-2.bmp", "converted-3.bmp"), 1):
        time = f"2026-03-0{n}T00:00:00Z"
        assert query(workspace, VALUES, name) == [("seller", f"s{n}"), ("at", time)]
        assert query(workspace, "SELECT arrived_at FROM v_images WHERE path LIKE '%/' || ?", name) == [
            (time,)
        ]


def test_forget_erases_values_and_the_table_does_not_bring_them_back(workspace, uploads):
    rows = {1: {"seller": "very-private", "at": "1999-12-31"}, 2: {"seller": "other", "at": "2026-01-01"}}
    folder = uploads("a", rows)
    ingest(workspace, [folder], RootOptions(group_by="seller", time_column="at"))
    split(workspace)
    forget(workspace, [str(folder / "1.png")])
    ingest(workspace)
    stored = b"".join(path.read_bytes() for path in workspace.data_dir.glob("manifest.db*"))
    assert b"other" in stored and b"very-private" not in stored and b"1999-12-31" not in stored


def test_one_seller_stays_in_one_split_across_tables_and_days(workspace, uploads, query):
    first = {n: {"seller": n % 13 if n < 40 else None} for n in range(60)}
    ingest(workspace, [uploads("monday", first)], RootOptions(group_by="seller"))
    assert any("Grouped 40 images by seller (13 values); 0 of" in line for line in split(workspace).sentences)
    # The next table has no option, another header, and sellers that are text because of `007`.
    second = {n: {"Seller": str(n % 13)} for n in range(100, 126)} | {
        n: {"Seller": "N/A"} for n in range(130, 134)
    }
    ingest(workspace, [uploads("tuesday", second | {140: {"Seller": "007"}})])
    assert not split(workspace).left_out
    assert {splits for seller, splits in query(workspace, BY_SELLER) if seller != "N/A"} == {1}
    assert query(workspace, "SELECT count(DISTINCT split), count(DISTINCT group_id) FROM v_images") == [
        (3, 13 + 20 + 4 + 1)
    ]


def test_grouping_later_leaves_images_out_and_check_sees_the_leak_until_then(workspace, uploads, query):
    folder = uploads("a", {n: {"seller": "big" if n < 25 else f"s{n}"} for n in range(40)})
    ingest(workspace, [folder])
    split(workspace)
    before = dict(query(workspace, "SELECT image_id, split FROM v_images"))
    ingest(workspace, [folder], RootOptions(group_by="seller"))
    with reading(workspace) as connection:
        assert [fault[:16] for fault in groups_across_splits(connection)] == ["seller big is in"]
    result = split(workspace)
    big = [image for (image,) in query(workspace, "SELECT image_id FROM v_attributes WHERE value = 'big'")]
    lost = [image for image in big if before[image] != "test"]
    assert dict(query(workspace, "SELECT image_id, split FROM v_images")) == before | dict.fromkeys(lost)
    assert f"{len(lost)} of them are left out" in result.sentences[-2]
    assert "'big' has 25 of the 40" in result.sentences[-1]
    with reading(workspace) as connection:
        assert not [*groups_across_splits(connection), *moves_towards_training(connection)]


def test_an_unlabelled_upload_from_many_sellers_does_not_join_them(workspace, uploads, query):
    folder = uploads("a", {n: {"seller": n % 4, "label": "real" if n < 4 else None} for n in range(8)})
    for n in (5, 6, 7):
        shutil.copy(folder / "4.png", folder / f"{n}.png")
    ingest(workspace, [folder], RootOptions(group_by="seller"))
    split(workspace)
    assert query(workspace, "SELECT count(DISTINCT group_id) FROM v_images WHERE label = 'real'") == [(4,)]


def test_arrival_times_give_weeks_and_date_filters(workspace, uploads):
    times = ("2026-03-01T23:59:59Z", "2026-03-02T00:30:00+01:00", "2026-03-02")
    folder = uploads("a", {n: {"at": time, "label": None} for n, time in enumerate(times)})
    ingest(workspace, [folder], RootOptions(time_column="at"))
    ingest(workspace, [uploads("b", {9: {"at": "2026-03-08", "label": None}})])
    weeks = triage_summary(workspace, None).weeks
    assert [(week.start, week.arrived) for week in weeks] == [("2026-03-02", 2), ("2026-02-23", 2)]
    assert [count_images(workspace, week.wanted("arrived", None)) for week in weeks] == [2, 2]


def test_a_split_by_time_needs_times_and_never_moves_an_image_towards_training(workspace, uploads, query):
    folder = uploads("a", {n: {"at": f"2026-03-{n:02}"} for n in range(1, 13)})
    workspace.settings_path.write_text("[split]\nval_from = 2026-03-07\ntest_from = 2026-03-10")
    ingest(workspace, [folder])
    with pytest.raises(FauxlensError, match="no image has an arrival time"):
        split(workspace)
    ingest(workspace, [folder], RootOptions(time_column="at"))
    expected = [("train",)] * 6 + [("val",)] * 3 + [("test",)] * 3
    split(workspace)
    assert query(workspace, "SELECT split FROM v_images ORDER BY arrived_at") == expected
    workspace.settings_path.write_text("[split]\ntest_from = 2026-03-12")
    assert "2 images are on the other side" in split(workspace).sentences[-1]
    assert query(workspace, "SELECT split FROM v_images ORDER BY arrived_at") == expected


def test_cards_and_exports_show_the_columns(workspace, uploads, tmp_path):
    rows = {n: {"note": "=1+1", "price": n / 2, "width": n, "File": "mine"} for n in range(4)}
    ingest(workspace, [uploads("a", rows)])
    split(workspace)
    with reading(workspace) as connection:
        card, blind = (
            make_cards(workspace, connection, Queue(kind, ImageFilter(), "ann"), [QueueEntry(2, 2, None)])[0]
            for kind in ("filter", "second_review")
        )
    assert card.facts.items() >= {"note": "=1+1", "price": "0.5", "column.File": "mine"}.items()
    assert "32×32" in card.facts["File"] and not blind.facts

    export_table(workspace, tmp_path / "all.parquet")
    table = pd.read_parquet(tmp_path / "all.parquet")
    assert table[["width", "column.width", "price", "note"]].iloc[1].tolist() == [32, 1, 0.5, "=1+1"]
    export_table(workspace, tmp_path / "all.csv")
    export_images(workspace, tmp_path / "tree")
    for path, key in ((tmp_path / "all.csv", "path"), (tmp_path / "tree/labels.csv", "original")):
        found = {row[key][-5:]: row for row in csv.DictReader(path.read_text().splitlines())}
        assert (found["3.png"]["note"], found["3.png"]["price"]) == ("'=1+1", "1.5")
