import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from PIL import Image

import fauxlens
from core.maintenance.backups import backup
from core.maintenance.forget import forget

ROOT = Path(__file__).parents[2]


def brightness(images):
    return [np.asarray(image).mean() / 255 for image in images]


@pytest.fixture
def uploads(image_tree, tmp_path):
    folder = image_tree(tmp_path / "images", {"real": 40, "fake": 40}, size=48)
    paths = sorted(str(path) for path in folder.rglob("*.jpg"))
    numbers = np.arange(len(paths))
    return pd.DataFrame(
        {
            "path": paths,
            "seller": [f"{number % 40:03}" for number in numbers],
            "country": np.array(["DE", "<b>FR</b>"])[numbers % 2],
            "price": numbers * 1.5,
            "uploaded_at": pd.Timestamp("2026-01-01") + pd.to_timedelta(numbers, "D"),
        }
    )


@pytest.fixture
def project(uploads, tmp_path, monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    opened = fauxlens.open(tmp_path / "workspace", create=True)
    opened.ingest(tmp_path / "images", labels=uploads, group_by="seller", time_column="uploaded_at")
    return opened


def test_importing_loads_no_large_library():
    large = "{'torch', 'pandas', 'numpy', 'sqlalchemy', 'streamlit'}"
    code = f"import sys, fauxlens; print({large} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


def test_a_workspace_is_made_only_when_asked_for(tmp_path):
    with pytest.raises(fauxlens.FauxlensError, match="create=True"):
        fauxlens.open(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()
    assert fauxlens.open(tmp_path / "new", create=True).images().empty


def test_a_frame_comes_back_typed_and_its_columns_are_filters(project, uploads):
    images = project.images()
    pd.testing.assert_frame_equal(pd.DataFrame(images[list(uploads)]), uploads, check_dtype=False)
    assert images["split"].notna().all() and images.groupby("seller")["split"].nunique().max() == 1
    chosen = project.images(country="DE", min_price=30, label=["real"], sort="-column.price")
    expected = images.query("country == 'DE' and price >= 30 and label == 'real'")
    assert chosen["image_id"].tolist() == expected["image_id"].tolist()[::-1] != []


@pytest.mark.parametrize(
    "call",
    [
        lambda project: project.images(contry="DE"),
        lambda project: project.images(model="absent"),
        lambda project: project.ingest(project.path, lables="x.csv"),
        lambda project: project.review(pd.DataFrame({"name": ["a"]})),
        lambda project: project.decide([10_000], "real"),
        lambda project: project.evaluate(project.add_model("mine", brightness), by="contry"),
    ],
)
def test_a_misspelt_name_raises(project, call):
    with pytest.raises(fauxlens.UsageError):
        call(project)


def test_rates_by_a_column_agree_with_plain_sql(project):
    project.add_model("mine", brightness)
    result = project.evaluate("mine", by="country")
    expected = project.sql(
        "SELECT value, avg(predicted = 'fake') AS rate FROM v_predictions JOIN v_attributes USING (image_id)"
        " WHERE name = 'country' AND measured AND split = 'test' AND label = 'real' GROUP BY 1"
    )
    rates = result.table.set_index("country")["false_positive_rate"].dropna()
    assert rates.to_dict() == pytest.approx(dict(expected.to_numpy())) and len(rates)
    assert "&lt;b&gt;FR" in result._repr_html_() and "<b>FR" not in result._repr_html_()
    assert project.evaluate("mine", split="val").table["split"].tolist() == ["val"]


def test_every_audit_gives_a_table_and_displays_itself(project):
    project.add_model("mine", brightness)
    trained = project.train("forensic")
    audits = project.audits
    assert audits.compare("mine", trained).table["model"].tolist() == ["mine", trained]
    robustness = audits.robustness("mine", limit=4, edits=["blur"])
    assert robustness.table["strength"].tolist() == ["", "0.5", "1", "2"] and robustness.charts
    for result in (robustness, audits.shortcuts(), audits.lightness(), audits.labels(), project.evaluate()):
        assert "<p" in result._repr_html_() and repr(result)


def test_decisions_from_a_frame_are_recorded_and_undone(project):
    chosen = project.images(label="real", limit=3)
    action = project.decide(chosen[["path"]], "exclude", reviewer="first", note="blurred")
    assert project.images(label_state="exclude")["image_id"].tolist() == chosen["image_id"].tolist()
    assert project.undo(action) == 3 and project.images(label_state="exclude").empty


def test_a_slice_of_the_images_still_shows_its_thumbnails(project):
    images = project.images()
    assert images[images["price"] < 4]._repr_html_().count("data:image/") == 3
    assert "<table" in images.groupby("split")[["price"]].mean()._repr_html_()


def test_a_model_scores_paths_and_images_in_order(project, uploads):
    folder = project.path / "models" / project.train("forensic")
    path = uploads["path"][0]
    scores = fauxlens.load_model(folder).score([path, "absent.jpg", Image.open(path)])
    stored = project.images(model="champion").set_index("path")["probability"][path]
    assert scores["probability"].tolist() == pytest.approx([stored, np.nan, stored], nan_ok=True, abs=1e-6)


def test_search_and_embeddings_agree(project):
    images = project.images(country="DE", limit=4)
    vectors = project.embeddings(images.iloc[[0, 1, 1]])
    assert vectors.shape == (3, 512) and (vectors[1] == vectors[2]).all()
    found = project.search(like=images["path"][0], limit=80, country="DE", max_price=10).set_index("image_id")
    assert set(found.index) <= set(images["image_id"])
    assert found["similarity"][images["image_id"][1]] == pytest.approx(vectors[0] @ vectors[1], abs=0.02)


def test_a_frame_is_in_a_backup_and_leaves_with_a_forgotten_image(project, workspace, uploads):
    assert fauxlens.open(backup(workspace).path).ingest().unmatched_rows == 0
    forget(workspace, [uploads["path"][0]])
    [saved] = workspace.tables_dir.iterdir()
    assert pd.read_parquet(saved)["path"].tolist() == uploads["path"].tolist()[1:]


def test_a_frame_opens_as_a_review_queue_in_its_order(project, workspace, workbench_server, page):
    chosen = project.images(sort="-column.price", limit=3)
    page.goto(project.review(chosen, address=workbench_server(workspace)).url)
    page.locator(f'img[src$="original/{chosen["sha256"][0]}"]').first.wait_for()
    page.get_by_text("3 left").wait_for()


def test_the_docs_name_every_method(project):
    manual = (ROOT / "docs/python.md").read_text()
    names = [name for owner in (project, project.audits) for name in vars(type(owner)) if name[0] != "_"]
    assert [name for name in names if not re.search(rf"[`.]{name}\(", manual)] == []


def test_the_example_notebook_runs():
    notebook = NotebookClient(nbformat.read(ROOT / "examples/own_detector.ipynb", 4), timeout=600).execute()
    shown = [
        output["data"]["text/html"]
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        if "data" in output
    ]
    assert len(shown) == 6 and "data:image/" in shown[0] and "/review?queue=filter" in shown[-1]
