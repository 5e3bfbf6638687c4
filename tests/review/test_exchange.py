import csv
import io
import json
import random
from pathlib import Path

import pytest
from PIL import Image

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.manifest.database import create
from core.manifest.decisions import undo
from core.review.exporting import export_decisions
from core.review.importing import import_decisions
from core.review.summary import agreement
from core.workspace import Workspace
from tests.review.made_up import images, say, tag

NOTES = ["=1+1", "'=x", "@SUM(A1)", '**bold** <b>"x"</b>', "two\nlines; é, 漢", "-", None]
RECORD = "SELECT sha256, reviewer, decision, note, cause, created_at FROM v_reviews ORDER BY 1, decision_id"
LABELS = "SELECT sha256, label, label_state FROM v_images ORDER BY 1"


def exported(workspace):
    stream = io.StringIO(newline="")
    export_decisions(workspace, stream)
    return stream.getvalue()


def load(workspace, tmp_path, text, reviewer="importer", **options):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
    return import_decisions(workspace, tmp_path / "table.csv", reviewer, **options)


def test_an_export_rebuilds_every_decision_and_label_elsewhere(ingested, tmp_path, query):
    other = create(Workspace(tmp_path / "other"))
    ingest(other, [tmp_path / "images/real", tmp_path / "images/fake"])
    chance, actions, few = random.Random(1), [], images(ingested)[36:44]
    for step in range(45):
        decision, reviewer = (
            chance.choice(["real", "fake", "cannot_tell"]),
            chance.choice(["first", "=second"]),
        )
        details = {
            "seen": chance.choice([0, None]),
            "note": chance.choice(NOTES),
            "cause": chance.choice(NOTES),
        }
        actions.append(say(ingested, chance.choice(few), decision, reviewer, **details))
        if chance.random() < 0.3:
            undo(ingested, chance.choice(actions), "first")
        if step % 15 == 14:
            load(other, tmp_path, text := exported(ingested))
    assert query(other, RECORD) == query(ingested, RECORD)
    assert query(other, LABELS) == query(ingested, LABELS)
    assert {"disputed", "decided"} <= {state for _, _, state in query(other, LABELS)}
    assert load(other, tmp_path, text).recorded == load(ingested, tmp_path, text).recorded == 0
    assert not [
        cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row if cell[:1] in set("=@+-")
    ]


def test_an_export_edited_in_a_spreadsheet_corrects_the_decision_once(ingested, tmp_path):
    say(ingested, images(ingested)[0], "exclude")
    edited = exported(ingested).replace(",exclude,", ",Real,")
    assert [load(ingested, tmp_path, edited).recorded for _ in range(2)] == [1, 0]
    assert [row.label for row in images(ingested, label_state="reviewed")] == ["real"]


def test_a_plain_list_disputes_what_others_decided_and_can_be_taken_back(ingested, tmp_path, cli):
    a, b = images(ingested, label="fake")[:2]
    say(ingested, a, "fake")
    text = f"File;Label\n{a.path};real\n{b.path.split('/images/')[1]};Cannot tell\nnowhere.jpg;fake\n"
    result = load(ingested, tmp_path, text)
    assert (result.recorded, result.disputed, result.unmatched) == (2, 1, [4])
    assert load(ingested, tmp_path, text).recorded == 0
    assert json.loads(cli("review", "undo", *result.actions, "--json").stdout) == {"undone": 2}
    assert [(row.image_id, row.label) for row in images(ingested, label_state="reviewed")] == [
        (a.image_id, "fake")
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1.jpg,1,", "'1' is no decision"),
        (",fake,", "names no image"),
        ("1.jpg,fake,1/2/26", "created_at"),
        ("0.jpg,fake,", "line 2 gives"),
    ],
)
def test_one_bad_row_names_its_line_and_nothing_is_imported(ingested, tmp_path, query, row, message):
    with pytest.raises(FauxlensError, match=f"line 3.*{message}"):
        load(ingested, tmp_path, f"path,decision,created_at\n0.jpg,real,\n{row}\n")
    assert query(ingested, RECORD) == []


def test_the_commands_export_and_import_and_write_only_csv(ingested, tmp_path, cli):
    say(ingested, image := images(ingested)[0], "real", note="é")
    assert cli("review", "export", image.path).returncode == 2
    assert cli("review", "export", tmp_path / "out.csv").returncode == 0
    result = json.loads(cli("review", "import", tmp_path / "out.csv", "--json").stdout)
    assert (result["recorded"], result["known"]) == (0, 1)


@pytest.fixture
def small(workspace, image_tree, tmp_path):
    ingest(workspace, [image_tree(tmp_path / "images", {"real": 3, "fake": 3})])
    return workspace


def elsewhere(tmp_path, name="other"):
    ingest(other := create(Workspace(tmp_path / name)), [tmp_path / "images"])
    return other


def state(workspace, image):
    (row,) = [row for row in images(workspace) if row.image_id == image.image_id]
    return row.label or row.label_state


@pytest.mark.parametrize(
    ("cell", "options", "stored", "splits"),
    [
        ("", {}, "score", {"train"}),
        ("Random", {}, "random", {"val", "test"}),
        ("", {"picked": "no_score"}, None, {"train", "val", "test"}),
        ("score", {"picked": "random"}, "score", {"train"}),
    ],
)
def test_new_images_labelled_by_import_only_train_unless_they_were_random(
    workspace, image_tree, tmp_path, query, cell, options, stored, splits
):
    """Had flagged images joined the test split, its recall would be 100% whatever the detector missed."""
    ingest(workspace, [image_tree(tmp_path / "images", {"inbox": 25})])
    rows = "".join(f"{image.path},fake,{cell}\n" for image in images(workspace))
    result = load(workspace, tmp_path, f"path,decision,picked\n{rows}", **options)
    assert result.by_score == (25 if stored == "score" else 0)
    load(other := elsewhere(tmp_path), tmp_path, exported(workspace))
    for each in (workspace, other):
        split(each)
        assert query(each, "SELECT DISTINCT picked FROM v_reviews") == [(stored,)]
        assert {image.split for image in images(each)} == splits


def test_an_export_finds_its_pictures_after_every_file_was_tagged(small, tmp_path):
    for image in images(small):
        say(small, image, "exclude")
    untagged, before = elsewhere(tmp_path, "untagged"), exported(small)
    hashes = "sha256,decision\n" + "".join(f"{image.sha256},exclude\n" for image in images(small))
    for image in images(small):
        tag(image.path)
    ingest(small, [tmp_path / "images"])
    after = exported(small)
    assert {row["sha256"] for row in csv.DictReader(io.StringIO(after))} == {i.sha256 for i in images(small)}
    assert [load(small, tmp_path, text).known for text in (before, after)] == [6, 6]
    assert load(small, tmp_path, hashes).recorded == 6
    assert load(untagged, tmp_path, after).recorded == 6
    assert load(elsewhere(tmp_path), tmp_path, before).recorded == 6


def test_a_decision_on_a_replaced_file_never_labels_the_picture_that_took_its_path(small, tmp_path, photo):
    say(small, old := images(small)[0], "exclude")
    photo(777).save(old.path)
    ingest(small, [tmp_path / "images"])
    text = exported(small)
    assert old.sha256 in text and load(small, tmp_path, text).known == 1
    assert load(other := elsewhere(tmp_path), tmp_path, text).unmatched == [2]
    assert images(small, label_state="reviewed") == images(other, label_state="reviewed") == []


def test_the_files_of_one_picture_take_one_decision(small, tmp_path, query):
    jpeg = Path(images(small)[0].path)
    tag(jpeg, tagged := jpeg.with_name("tagged.jpg"))
    Image.open(jpeg).save(png := jpeg.with_name("same.png"))
    ingest(small, [tmp_path / "images"])
    text = f"path,decision,note\n{jpeg},exclude,a\n{tagged},exclude,b\n{png},exclude,\n"
    assert [load(small, tmp_path, text).recorded for _ in range(2)] == [1, 0]
    assert query(small, "SELECT note FROM v_reviews") == [("a; b",)]
    assert len(images(small, label_state="exclude")) == 3
    with pytest.raises(FauxlensError, match="line 3: line 2 gives"):
        load(small, tmp_path, f"path,decision\n{jpeg},real\n{png},fake\n")


@pytest.mark.parametrize("numbered", [True, False])
def test_the_order_of_the_rows_has_no_effect(small, tmp_path, query, numbered):
    for image, second in zip(images(small), ["real", "fake"] * 3, strict=True):
        say(small, image, "exclude", "zoe")
        say(small, image, "real", "zoe")
        undo(small, say(small, image, "cannot_tell", "zoe"), "zoe")
        say(small, image, second, "ann", second=True)
    header, *rows = exported(small).splitlines()
    for seed in range(3):
        random.Random(seed).shuffle(rows)
        text = "\n".join([header if numbered else header.replace("decision_id", "unread"), *rows])
        assert load(other := elsewhere(tmp_path, str(seed)), tmp_path, text).recorded == 30
        assert query(other, LABELS) == query(small, LABELS)
        assert (agreement(other).share.hits, agreement(other).share.count) == (3, 6)


@pytest.mark.parametrize("settler", ["ann", "third"])
@pytest.mark.parametrize("edited_export", [False, True])
def test_importing_again_leaves_a_settled_dispute_settled(small, tmp_path, settler, edited_export):
    image = images(small)[0]
    text = f"path,decision\n{image.path},real\n"
    if edited_export:
        say(small, image, "exclude", "ann")
        text = exported(small).replace(",exclude,", ",real,")
    say(small, image, "fake", "bob", seen=0)
    assert load(small, tmp_path, text, "ann").disputed == 1
    say(small, image, "fake", settler)
    assert load(small, tmp_path, text, "Ann").recorded == 0
    assert state(small, image) == "fake"


@pytest.mark.parametrize("edited_export", [False, True])
def test_a_table_that_changes_a_decision_back_is_followed(small, tmp_path, edited_export):
    say(small, image := images(small)[0], "real", "importer")
    text = exported(small) if edited_export else f"path,decision,note\n{image.path},real,\n"
    for decision in ("fake", "real", "fake", "real"):
        changed = text.replace(",real,", f",{decision},")
        assert [load(small, tmp_path, changed).recorded for _ in range(2)] == [1, 0]
        assert load(small, tmp_path, exported(small)).recorded == 0
        assert state(small, image) == decision
