"""Scores of an external model, from a table."""

import json
import shutil

import pytest
from PIL import Image

from core.datasets.ingest import ingest
from core.errors import FauxlensError
from core.models.external import import_predictions


def write_table(path, rows):
    path.write_text("path,probability\n" + "".join(f"{image},{score}\n" for image, score in rows))
    return path


def test_the_command_imports_a_table_and_refuses_a_bad_one_whole(ingested, cli, query, tmp_path):
    rows = query(ingested, "SELECT path, iif(label = 'fake', 0.8, 0.6) FROM v_images")
    table = write_table(tmp_path / "scores.csv", [*rows, ("elsewhere.jpg", 0.5)])
    done = cli("import-predictions", table, "--name", "vendor", "--threshold", "0.7", "--json", check=True)
    assert json.loads(done.stdout) == {"model": "vendor", "scored": 80, "unmatched": 1, "blank": 0}
    assert query(ingested, "SELECT sum(predicted = label) FROM v_predictions") == [(80,)]
    done = cli("import-predictions", write_table(table, [*rows, (rows[0][0], 7)]), "--name", "other")
    assert done.returncode == 1 and "line 82" in done.stderr
    assert query(ingested, "SELECT model FROM v_models") == [("vendor",)]


def test_two_encodings_of_a_picture_may_differ_but_identical_files_may_not(workspace, photo, query, tmp_path):
    (folder := tmp_path / "images").mkdir()
    photo(1).save(folder / "a.jpg")
    ingest(workspace, [folder])
    with Image.open(folder / "a.jpg") as image:
        image.save(folder / "b.png")
    shutil.copy(folder / "a.jpg", folder / "c.jpg")
    ingest(workspace)
    import_predictions(workspace, write_table(tmp_path / "a.csv", [("b.png", 0.9), ("a.jpg", 0.2)]), "one")
    assert query(workspace, "SELECT probability FROM predictions") == [(0.2,)]
    with pytest.raises(FauxlensError, match="line 3: an earlier row"):
        import_predictions(
            workspace, write_table(tmp_path / "b.csv", [("c.jpg", 0.9), ("a.jpg", 0.2)]), "two"
        )
