"""Which table says what about which file. Listing decodes no image, so the files here hold one byte."""

import io
import json
import re
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from core.datasets.declared import Declared, Remembered, redeclare
from core.datasets.listing import list_files
from core.datasets.roots import RootOptions
from core.errors import FauxlensError


@pytest.fixture
def write(tmp_path):
    def files(*names, text="x"):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return (tmp_path / names[0]).as_posix()

    return files


@pytest.fixture
def listed(tmp_path):
    def of(folder="set", rescan=False, **options):
        root = (tmp_path / folder).as_posix()
        return list_files({root: RootOptions(**options)}, [root], (), [root] * rescan)

    return of


def declared(listing, field="declared_label"):
    return {
        Path(path).name: getattr(
            redeclare(Remembered(), place, listing.rows.get(path, Declared())).declared, field
        )
        for path, place in listing.places.items()
    }


@pytest.mark.parametrize("start", ["", "set/", "/old/machine/", "D:\\copy\\", "https://example.org/"])
@pytest.mark.parametrize(
    ("ours", "theirs"), [("fake", "real"), ("train/FAKE", "test/FAKE"), ("flux", "sdxl")]
)
def test_a_row_for_another_folder_never_matches(write, listed, start, ours, theirs):
    write(f"set/{ours}/1.jpg", f"set/{ours}/2.jpg")
    rows = f"path,source\n{start}{ours}/1.jpg,ours\n{start}{theirs}/2.jpg,theirs\n"
    listing = listed(f"set/{ours}", labels=write("set/table.csv", text=rows))
    assert ([Path(path).name for path in listing.rows], listing.unmatched_rows) == (["1.jpg"], 1)


@pytest.mark.parametrize(
    ("ours", "theirs", "present"),
    [("fake", "real", False), ("train/FAKE", "test/FAKE", False), ("flux", "sdxl", True)],
)
def test_a_table_for_another_folder_alone_is_refused(write, listed, ours, theirs, present):
    write(f"set/{ours}/2.jpg", *[f"set/{theirs}/2.jpg"] * present)
    with pytest.raises(FauxlensError, match="No row"):
        listed(f"set/{ours}", labels=write("t.csv", text=f"path,label\n/old/{theirs}/2.jpg,real\n"))


def test_a_set_may_have_been_renamed(write, listed):
    write("set/a/1.jpg", "set/b/1.jpg")
    rows = "path,label\n/old/v1/a/1.jpg,real\n/old/v1/b/1.jpg,fake\n"
    found = listed(labels=write("t.csv", text=rows)).rows
    assert {path[-7:]: row.declared_label for path, row in found.items()} == {
        "a/1.jpg": "real",
        "b/1.jpg": "fake",
    }


def task(image, *choices):
    results = [{"result": [{"from_name": "choice", "value": {"choices": [choice]}}]} for choice in choices]
    return {"id": 1, "data": {"image": image}, "annotations": results}


UPLOAD, LOCAL = "/data/upload/3/1a2b3c4d-red_car.jpg", "/data/local-files/?d=set/dog.jpg"
BROUGHT = {
    "colour-mode.csv": "path,label,mode\nred car.jpg,fake,RGB\ndog.jpg,real,L\n",
    "ground-truth.csv": "File,Ground Truth\nred car.jpg,AI-generated\ndog.jpg,Human\n",
    "encoded.csv": "url,label\nhttps://example.org/set/red%20car.jpg?v=2,fake\nfile:///D:/set/dog.jpg,real\n",
    "label-studio.csv": f"image,id,choice\n{UPLOAD},1,fake\n{LOCAL},2,real\n",
    "label-studio.json": json.dumps([task(UPLOAD, "fake", "fake"), task(LOCAL, "real")], indent=1),
    "set/metadata.csv": "file_name,label\nred car.jpg,fake\ndog.jpg,real\n",
    "set/metadata.jsonl": '{"file_name": "red car.jpg", "label": "fake"}\n'
    '{"file_name": "dog.jpg", "label": "real"}\n',
}


@pytest.mark.parametrize("name", BROUGHT)
def test_tables_from_other_tools(write, listed, name):
    write("set/red car.jpg", "set/dog.jpg")
    table = write(name, text=BROUGHT[name])
    listing = listed(labels=None if name.startswith("set/") else table)
    assert declared(listing) == {"red car.jpg": "fake", "dog.jpg": "real"}


@pytest.mark.parametrize(
    ("second", "options", "expected"),
    [
        ("-1", {"fake_value": "1"}, None),
        ("-1", {"fake_value": "1", "means": {"-1": "real"}}, "real"),
        ("midjourney", {"fake_value": "1", "means": {"Midjourney": "fake"}}, "fake"),
        ("unsure", {"means": {"1": "fake", "unsure": "ignore"}}, None),
    ],
)
def test_other_values_mean_what_the_user_says(write, listed, second, options, expected):
    write("set/a.jpg", "set/b.jpg")
    write("set/labels.csv", text=f"path,label\na.jpg,1\nb.jpg,{second}\n")
    assert declared(listed(**options)) == {"a.jpg": "fake", "b.jpg": expected}


@pytest.mark.parametrize("other", ["fkae", "midjourney", "unsure", "2", "real?"])
@pytest.mark.parametrize("fake_value", ["fake", "1", "yes"])
def test_no_other_value_becomes_real(write, listed, fake_value, other):
    write("set/a.jpg", "set/b.jpg")
    write("set/labels.csv", text=f"path,label\na.jpg,{fake_value}\nb.jpg,{other}\n")
    with pytest.raises(FauxlensError, match=f"line 3.*'{re.escape(other)}'.*--means"):
        listed(fake_value=fake_value)


def test_a_label_column_with_an_unknown_name_must_be_explained(write, listed):
    write("set/a.jpg")
    table = write("t.csv", text="Bild,Urteil,ok\na.jpg,fake,1\n")
    for options, message in [
        ({}, "It has: Bild, Urteil, ok"),
        ({"columns": {"bild": "path"}}, "Urteil=label"),
        ({"columns": {"bild": "path", "Urteil": "own"}, "fake_value": "1"}, "no label column for"),
        ({"columns": {"bild": "path", "Urteil": "label", "Satz": "split"}}, "no column 'Satz'"),
    ]:
        with pytest.raises(FauxlensError, match=message):
            listed(labels=table, **options)
    for role, label in (("label", "fake"), ("own", None)):
        assert declared(listed(labels=table, columns={"Bild": "path", "Urteil": role})) == {"a.jpg": label}


@pytest.mark.parametrize(
    ("header", "second"), [("path,label", "fkae"), ("path,lable", "fake"), ("pth,label", "fake")]
)
def test_a_typo_in_a_found_table_stops_the_scan(write, listed, header, second):
    write("set/real/a.jpg", "set/real/b.jpg")
    write("set/labels.csv", text=f"{header}\nreal/a.jpg,fake\nreal/b.jpg,{second}\n")
    with pytest.raises(FauxlensError, match=r"labels\.csv"):
        listed(rescan=True)


@pytest.mark.parametrize("text", ["path,label\nreal/a.jpg,1\n", "index,label\n0,cat\n1,dog\n", ""])
def test_a_found_table_of_codes_or_classes_leaves_the_labels_to_the_folders(write, listed, text):
    write("set/real/a.jpg")
    write("set/labels.csv", text=text)
    assert declared(listed()) == {"a.jpg": "real"}


def test_a_folder_names_the_generator_whatever_says_that_its_files_are_fake(write, listed):
    write("set/flux/a.jpg", "set/phone/b.jpg")
    by_table = listed(labels=write("t.csv", text="path,label\na.jpg,fake\nb.jpg,real\n"))
    assert declared(by_table, "generator") == {"a.jpg": "flux", "b.jpg": None}
    assert declared(by_table, "source") == {"a.jpg": None, "b.jpg": "phone"}
    assert declared(listed(label="fake"), "generator")["a.jpg"] == "flux"


@pytest.mark.parametrize(
    ("names", "fake_value"), [(["real", "fake"], None), (["a", "b"], "1"), (["0", "1"], "1")]
)
def test_hugging_faces_class_minus_one_is_no_label(tmp_path, listed, names, fake_value):
    features = {"label": {"names": names}, "kind": {"names": ["cat", "dog"]}}
    columns = {"image": [{"bytes": b"x"}] * 3, "label": [0, 1, -1], "kind": [1, 0, -1]}
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, tmp_path / "shard.parquet")
    listing = listed("shard.parquet", fake_value=fake_value)
    assert declared(listing) == {"0": "real", "1": "fake", "2": None}
    assert listing.own_columns[0].values.fillna("").to_dict("list") == {"kind": ["dog", "cat", ""]}


def test_webdataset_sidecars_label_their_images(tmp_path, listed):
    members = {"0.jpg": "x", "0.cls": "1\n", "0.json": '{"seller": "007"}', "1.left.png": "x", "1.cls": "0"}
    with tarfile.open(tmp_path / "train-000000.tar", "w") as archive:
        for name, text in (members | {"1.txt": "a caption"}).items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    listing = listed("train-000000.tar", fake_value="1")
    assert declared(listing) == {"0.jpg": "fake", "1.left.png": "real"}
    assert set(declared(listing, "declared_split").values()) == {"train"}
    assert (listing.own_columns[0].values["seller"].iloc[0], listing.skipped) == ("007", {".txt": 1})
    with pytest.raises(FauxlensError, match="--fake-value"):
        listed("train-000000.tar")


def test_a_meaning_for_a_name_that_no_folder_has_is_reported(write, listed):
    write("set/echt/a.jpg")
    listing = listed(means={"Echt": "real", "flasch": "fake"})
    assert declared(listing) == {"a.jpg": "real"}
    assert listing.notes == ["No folder is named 'flasch', so its meaning was not used."]


def test_skipped_files_are_counted_by_kind(write, listed):
    write("set/a.jpg", "set/a.mp4", "set/b.MP4", "set/c.psd")
    assert listed().notes == ["Skipped 3 files that are not images in a supported format: 2 .mp4, 1 .psd."]
