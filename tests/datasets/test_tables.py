"""Every command that takes a table reads the same forms of it."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.curation.shortcuts.metadata import metadata_properties
from core.datasets.cells import whole_numbers
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.datasets.tables import read_table, table_headers
from core.errors import FauxlensError
from core.manifest.database import reading
from core.models.external import import_predictions
from core.review.decision_tables import read_decisions

HEADER = ["path", "label", "probability", "width", "height", "created_at"]
ROWS = [["café.jpg", "real", 0.25, 1024, 768, "2026-01-31"], ["b.jpg", "fake", 0.75, 512, 512, "2026-02-01"]]
GERMAN = """sep=;
Export vom Montag

File Name;Label;Probability;Width;Height;Created At;
D:\\Bilder\\café.jpg;Real ;0,25;1.024;768;31.01.2026;
;;;;;;
D:\\Bilder\\b.jpg;FAKE;75 %;512,0;512;01.02.2026;
"""


def write_text(path, encoding):
    path.write_text(GERMAN, encoding, newline="\r\n")


FORMS = {
    "windows.csv": lambda path, _: write_text(path, "cp1252"),
    "unicode.txt": lambda path, _: write_text(path, "utf-16"),
    "book.xlsx": lambda path, frame: frame.astype({"created_at": "M8[s]"}).to_excel(path, startrow=2),
    "table.parquet": lambda path, frame: frame.to_parquet(path),
    "lines.jsonl": lambda path, frame: path.write_text("\n".join(map(json.dumps, frame.to_dict("records")))),
}


@pytest.mark.parametrize("name", FORMS)
def test_all_four_readers_take_each_form(workspace, tmp_path, photo, query, name):
    (tmp_path / "images").mkdir()
    for seed, row in enumerate(ROWS):
        photo(seed).save(tmp_path / "images" / row[0])
    FORMS[name](table := tmp_path / name, pd.DataFrame(ROWS, columns=HEADER))

    ingest(workspace, [tmp_path / "images"], RootOptions(labels=str(table)))
    import_predictions(workspace, table, "vendor")
    scores = "SELECT rel_path, label, probability FROM images JOIN predictions USING (picture_id) ORDER BY 3"
    assert query(workspace, scores) == [("café.jpg", "real", 0.25), ("b.jpg", "fake", 0.75)]
    with reading(workspace) as connection:
        decisions, _ = read_decisions(connection, table, "first", "score")
    assert [(row.fields["decision"], row.fields["created_at"]) for row in decisions] == [
        ("real", "2026-01-31T00:00:00Z"),
        ("fake", "2026-02-01T00:00:00Z"),
    ]
    properties = metadata_properties(table)[["fake", "width", "height"]]
    assert properties.to_numpy().tolist() == [[False, 1024, 768], [True, 512, 512]]


def test_sizes_may_have_grouped_digits():
    cells = pd.Series(["1,024", "1.024", "1 024", "1,024.00", "1024.0", "1.024e3", "512.000", "2.000"])
    assert whole_numbers(cells, "t").tolist() == [1024] * 6 + [512, 2000]


def test_rows_in_a_second_sheet_are_never_dropped_silently(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("test")):
        sheet.append(["path", "label"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(FauxlensError, match="sheets 'Sheet' and 'test'"):
        read_table(tmp_path / "t.xlsx", {"path": ()})


def test_headers_are_found_even_if_none_is_known(tmp_path):
    (tmp_path / "t.csv").write_text("Liste\nBild;Urteil\na.jpg;echt\n")
    assert table_headers(tmp_path / "t.csv") == ["Bild", "Urteil"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.text('a,;"\t\né', max_size=6).map("x{}x".format), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_wrote_comes_back(tmp_path_factory, notes, separator):
    stream, path = io.StringIO(), tmp_path_factory.getbasetemp() / "written.csv"
    csv.writer(stream, delimiter=separator).writerows([["path", "note"], *(["a", note] for note in notes)])
    path.write_bytes(stream.getvalue().encode())
    assert read_table(path, {"path": ()}, {"note": ()}).text("note").tolist() == notes
