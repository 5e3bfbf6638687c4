import csv
import io
import json
import random

import pytest

from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.manifest.database import create
from core.manifest.decisions import undo
from core.review.exchange import export_decisions, import_decisions
from core.workspace import Workspace
from tests.review.made_up import images, say

NOTES = ["=1+1", "'=x", "@SUM(A1)", '**bold** <b>"x"</b>', "two\nlines; é, 漢", "-", None]
RECORD = "SELECT sha256, reviewer, decision, note, cause, created_at FROM v_reviews ORDER BY 1, decision_id"
LABELS = "SELECT sha256, label, label_state FROM v_images ORDER BY 1"


def exported(workspace):
    stream = io.StringIO(newline="")
    export_decisions(workspace, stream)
    return stream.getvalue()


def load(workspace, tmp_path, text, reviewer="importer"):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
    return import_decisions(workspace, tmp_path / "table.csv", reviewer)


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
