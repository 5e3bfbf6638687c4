import pytest
from PIL import Image, ImageEnhance
from skimage import data
from sqlalchemy import update

from core.audits.lightness.faces import band_edges, examine, example_faces
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions
from core.manifest.database import writing
from core.manifest.tables.audits import Lightness

BY_NAME = "SELECT face_found, band FROM v_lightness JOIN v_images USING (image_id) ORDER BY path"


@pytest.fixture
def portraits(workspace, tmp_path):
    """Five portraits from dark to light, and a cup of coffee."""
    (folder := tmp_path / "portraits").mkdir()
    portrait = Image.fromarray(data.astronaut()).crop((125, 20, 325, 220))
    for number in range(1, 6):
        ImageEnhance.Brightness(portrait).enhance(number / 5).save(folder / f"{number}.png")
    Image.fromarray(data.coffee()).save(folder / "coffee.png")
    ingest(workspace, [folder], RootOptions(label="real"))
    return folder


def test_examining_stores_the_bands_and_sees_each_picture_once(workspace, portraits, query):
    Image.open(portraits / "1.png").save(portraits / "1b.bmp")
    ingest(workspace)
    assert [examine(workspace), examine(workspace)] == [6, 0]
    assert query(workspace, BY_NAME) == [(1, 1), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (0, None)]
    assert len(example_faces(workspace, 1, "real", 9)) == 1


def test_results_of_an_earlier_finder_stay_until_the_next_examination(workspace, portraits, query):
    examine(workspace)
    right = query(workspace, BY_NAME)
    with writing(workspace) as connection:  # as the first release stored them, and each one wrong
        connection.execute(update(Lightness).values(face_found=~Lightness.face_found, face=None, band=None))
        connection.execute(update(Lightness).values(lightness=None))
        mistaken = update(Lightness).where(Lightness.face_found)
        connection.execute(mistaken.values(lightness=9, face={"box": [0, 0, 1, 1]}))
    assert band_edges(workspace) == [9] * 4
    assert query(workspace, BY_NAME) == [(0, None)] * 5 + [(1, None)]
    assert examine(workspace) == 6
    assert query(workspace, BY_NAME) == right
