from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import pytest

from core.datasets.frames import erase_rows, save_frame
from core.datasets.ingest import ingest
from core.datasets.listing import list_files
from core.datasets.roots import RootOptions, list_roots
from core.errors import FauxlensError
from core.workspace import Workspace


@pytest.fixture
def folder(tmp_path, photo):
    (tmp_path / "uploads").mkdir()
    for seed, name in enumerate("ab"):
        photo(seed).save(tmp_path / "uploads" / f"{name}.jpg")
    return tmp_path / "uploads"


def own(folder, table, **options):
    if "\n" in str(table):
        (folder.parent / "t.csv").write_text(table)
        table = folder.parent / "t.csv"
    root = folder.as_posix()
    (found,) = list_files({root: RootOptions(labels=str(table), **options)}, [root], ()).own_columns
    assert [Path(path).name for path in found.values.index] == ["a.jpg", "b.jpg"]
    return {name: [None if pd.isna(v) else v for v in column] for name, column in found.values.items()}


def test_text_tables_keep_numbers_as_numbers_and_ids_as_text(folder):
    table = "path;Seller ID;views;price;country\na.jpg;007;3;1,5;NA\nb.jpg;12;n/a;2;\n"
    assert own(folder, table) == {
        "Seller ID": ["007", "12"],
        "views": [3, None],
        "price": [1.5, 2],
        "country": ["NA", None],
    }


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('a.jpg,"1,200","1,234.25"\nb.jpg,3,0.5', [1200, 3]),
        ("a.jpg;1.200;1.234,25\nb.jpg;3;0,5", [1200, 3]),
        ("a.jpg,1.200,x\nb.jpg,3,y", [1.2, 3]),
        ("a.jpg;1.200;x\nb.jpg;3;y", ["1.200", "3"]),
        ('a.jpg,"1,200",x\nb.jpg,3,y', ["1,200", "3"]),
    ],
)
def test_the_decimal_sign_is_never_guessed(folder, rows, expected):
    assert own(folder, rows[5].join(["path", "views", "price"]) + "\n" + rows)["views"] == expected


def test_a_dataframe_keeps_its_types(workspace, folder):
    frame = pd.DataFrame(
        {
            "path": [folder / "a.jpg", Path("uploads/b.jpg")],
            "zip": ["123", "456"],
            "views": [3, None],
            "id64": [2**60 + 1, 1],
            "paid": [True, False],
            "day": [date(2026, 1, 31), None],
            "at": [datetime(2026, 1, 31, 9, 30, tzinfo=UTC), None],
            "tags": [["x"], []],
            "tier": pd.Categorical(["gold", None]),
        }
    )
    expected = {
        "zip": ["123", "456"],
        "views": [3, None],
        "id64": [2**60 + 1, 1],
        "paid": ["true", "false"],
        "day": ["2026-01-31T00:00:00Z", None],
        "at": ["2026-01-31T09:30:00Z", None],
        "tags": ['["x"]', "[]"],
        "tier": ["gold", None],
    }
    assert own(folder, save_frame(workspace, frame.set_index("path"))) == expected
    frame.astype({"path": str}).to_parquet(folder.parent / "t.parquet")
    assert own(folder, folder.parent / "t.parquet") == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2026-02-01", "2026-02-13T10:30:00+01:00"),
        ("01/02/2026", "13/02/2026 09:30"),
        ("2/1/2026", "2/13/2026 9:30 AM"),
        ("01.02.2026", "13 Feb 2026 09:30"),
        ("1769904000", "1770975000000"),
    ],
)
def test_arrival_times_become_utc(folder, first, second):
    found = own(folder, f"path,Uploaded At\na.jpg,{first}\nb.jpg,{second}\n", time_column="uploaded_at")
    assert found == {"Uploaded At": ["2026-02-01T00:00:00Z", "2026-02-13T09:30:00Z"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": "seler"}, "no column 'seler'. It has: path, seller, at"),
        ({"time_column": "at"}, "line 2.*either number could be the month"),
        ({"time_column": "seller"}, "line 2.*'x', which is not a date"),
    ],
)
def test_an_unusable_column_is_an_error(folder, options, message):
    with pytest.raises(FauxlensError, match=message):
        own(folder, "path,seller,at\na.jpg,x,01/02/2026\nb.jpg,y,03/02/2026\n", **options)


def test_a_saved_dataframe_moves_with_its_workspace_and_can_be_erased(tmp_path, folder):
    first, moved = Workspace(tmp_path / "first"), Workspace(tmp_path / "moved")
    frame = pd.DataFrame({"path": ["a.jpg", "b.jpg"], "label": ["real", "fake"]})
    save_frame(first, frame.head(1))
    ingest(first, [folder], RootOptions(labels=save_frame(first, frame)))
    first.root.rename(moved.root)
    assert any("describes 2 files" in sentence for sentence in ingest(moved).sentences)
    erase_rows(moved, [(folder / "a.jpg").as_posix()])
    (saved,) = moved.tables_dir.iterdir()
    assert list_roots(moved)[folder.as_posix()].labels == saved.as_posix()
    assert pd.read_parquet(saved)["path"].tolist() == ["b.jpg"]
