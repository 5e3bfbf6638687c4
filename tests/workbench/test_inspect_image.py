import io
from pathlib import Path

import pytest
from PIL import PngImagePlugin
from streamlit.testing.v1 import AppTest

from core.imaging import loader
from core.models import registry
from core.models.training import train
from core.reporting.evidence import percent

PAGE = Path(__file__).parents[2] / "workbench/app_pages/inspect_image.py"


def opened(workspace, monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKSPACE", str(workspace.root))
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)  # it needs the other pages
    return AppTest.from_file(PAGE, default_timeout=120).run()


def text(app):
    assert not app.exception
    elements = *app.markdown, *app.caption, *app.warning
    return " ".join(element.value for element in elements).replace("\\", "")


def test_a_workspace_image_shows_the_models_own_score_and_its_parts(ingested, query, monkeypatch):
    model = registry.load(ingested, train(ingested, "forensic").model)
    ((path,),) = query(ingested, "SELECT max(path) FROM v_images WHERE label = 'fake'")
    app = opened(ingested, monkeypatch).text_input[0].set_value(path).run()
    assert f"generated at {percent(model.score_picture(loader.load(path)).probability)}" in text(app)
    assert app.subheader[0].value == "Likely fake"
    assert "spectrum" in app.dataframe[0].value["Part"].tolist()
    assert "5 copies" in text(app)


@pytest.fixture
def modelless(workspace, monkeypatch, tmp_path):
    monkeypatch.setattr("core.models.loading.STARTER_FOLDER", tmp_path / "gone")
    return opened(workspace, monkeypatch)


def test_without_a_model_a_dropped_file_still_shows_signals_and_provenance(modelless, photo):
    data, info = io.BytesIO(), PngImagePlugin.PngInfo()
    info.add_text("parameters", "a **bold** cat\nSteps: 20, Sampler: Euler, Seed: 1")
    photo(0).save(data, "PNG", pnginfo=info)
    app = modelless.file_uploader[0].set_value([("cat.png", data.getvalue(), "image/png")]).run()
    assert all(
        words in text(app)
        for words in ("No score", "kurtosis", "curvature", "straight lines", "AUTOMATIC1111")
    )
    assert app.code[0].value.startswith("a **bold** cat")


def test_a_file_that_is_no_image_is_named(modelless):
    app = modelless.file_uploader[0].set_value([("*notes*.png", b"hello", "image/png")]).run()
    assert r"\*notes\*\.png cannot be inspected: not a JPEG" in app.error[0].value
