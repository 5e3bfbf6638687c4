from collections import defaultdict

import openpyxl
import pandas as pd
import pytest

from core.datasets.declared import Declared
from core.datasets.label_tables import read_labels
from core.datasets.matching import PathIndex
from core.datasets.roots import RootOptions
from core.errors import FauxlensError

FILES = PathIndex(["/set/a/café.jpg", "/set/b/2.jpg"], ["/set"])
CLEAN = "path,label,generator\na/café.jpg,real,\nb/2.jpg,fake,sdxl\n"
EXPECTED = {"/set/a/café.jpg": Declared("real"), "/set/b/2.jpg": Declared("fake", generator="sdxl")}


def declared(path, files=FILES, fake_value=None, **options):
    described = read_labels(
        str(path), files, RootOptions(fake_value=fake_value, **options), defaultdict(Declared)
    )
    return described.rows, described.unmatched


@pytest.fixture
def read(tmp_path):
    def from_text(content, fake_value=None, files=FILES, **options):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return declared(tmp_path / "t.csv", files, fake_value, **options)

    return from_text


SAVED = {
    "clean": CLEAN,
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs in utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n")
    .replace("a/", "D:\\set\\a\\")
    .replace("b/", ".\\b\\")
    .encode("cp1252"),
    "bom": CLEAN.encode("utf-8-sig"),
    "capitals": CLEAN.upper().replace("SDXL", "sdxl"),
    "title and blanks": "Labels, final\n\n" + CLEAN.replace("\n", "\n,,\n"),
    "padded": CLEAN.replace(",", " , "),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "names alone": CLEAN.replace("a/", "").replace("b/", "").replace(".jpg", ""),
    "joined exports": CLEAN + CLEAN,
    "not available": CLEAN.replace("real,", "real,N/A"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_tables_as_people_save_them(read, content):
    assert read(content) == (EXPECTED, [])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_spreadsheets_and_parquet(tmp_path, suffix):
    frame = pd.DataFrame({"File Name": ["café.jpg", "2"], "Label": [0.0, 1.0], "Generator": [None, "sdxl"]})
    path = tmp_path / f"t.{suffix}"
    frame.to_excel(path, startrow=2) if suffix == "xlsx" else frame.to_parquet(path)
    assert declared(path, fake_value="1") == (EXPECTED, [])


@pytest.mark.parametrize(("fake_value", "labels"), [("1", ["real", "fake"]), ("0", ["fake", "real"])])
def test_numbers_mean_what_the_user_says(read, fake_value, labels):
    rows, _ = read("path,label\na/café.jpg,0\nb/2.jpg,1.0\n", fake_value)
    assert [row.declared_label for row in rows.values()] == labels


@pytest.mark.parametrize(
    ("content", "fake_value", "message"),
    [
        ("path,label\nb/2.jpg,1\n", None, "line 2.*--fake-value"),
        ("path,label\na/café.jpg,0\nb/2.jpg,2\n", "1", "line 3.*unknown value"),
        ("path,label\na/café.jpg,1\nb/2.jpg,fkae\n", "1", "line 3.*unknown value"),
        ("path,label\nb/2.jpg,real\nb/2.jpg,fake\n", None, "line 3.*earlier row"),
        ("path,split\nb/2.jpg,later\n", None, "line 2.*'later'"),
        ("picture,label\nb/2.jpg,real\n", None, "no header row"),
        (b"PK\x03\x04\x81\x8d\xd8\xd8\x90", None, "not text"),
        ("path,label,label\nb/2.jpg,real,fake\n", None, "two columns"),
        ("path,label\nb/2,1.jpg,real\n", None, "line 2 has more cells"),
        ('path,label\n"b/2.jpg,real\na/café.jpg,real\n', None, "never closed"),
    ],
)
def test_what_is_ambiguous_names_its_cause(read, content, fake_value, message):
    with pytest.raises(FauxlensError, match=message):
        read(content, fake_value)


def test_a_merged_cell_labels_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["path", "label"], ["a/café.jpg", "fake"], ["b/2.jpg"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "t.xlsx")
    rows, _ = declared(tmp_path / "t.xlsx")
    assert list(rows.values()) == [Declared("fake")] * 2


def test_a_name_that_fits_two_files_is_never_guessed(read):
    with pytest.raises(FauxlensError, match=r"line 2.*could be"):
        read("path,label\n1.jpg,real\n", files=PathIndex(["/set/a/1.jpg", "/set/b/1.jpg"], ["/set"]))


def test_a_row_for_another_folder_matches_nothing(read):
    rows, unmatched = read("path,label\na/2.jpg,real\n")
    assert (rows, unmatched) == ({}, [(2, "a/2.jpg")])


def test_a_pair_may_name_its_counterpart(read):
    rows, _ = read("path,pair\nb/2.jpg,a/café.jpg\n")
    assert [row.pair for row in rows.values()] == ["/set/a/café.jpg"] * 2
