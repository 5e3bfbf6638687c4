import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from core.curation.search.index import index_path
from core.curation.search.indexing import IndexUpdate, image_embeddings, update_index
from core.curation.search.query import search
from core.datasets.ingest import ingest
from core.errors import UsageError
from core.features import extraction
from core.features.embeddings import unit
from core.features.presets import AUTO
from core.features.samples import Sample
from core.maintenance.forget import forget
from core.manifest.filters import ImageFilter
from core.workspace import Workspace
from tests.embedded import by_origin, embed
from tests.review.made_up import images


@pytest.fixture
def shapes(workspace, tmp_path):
    (folder := tmp_path / "shapes/real").mkdir(parents=True)
    for colour, shape in (("red", "ellipse"), ("blue", "rectangle"), ("green", "ellipse")):
        image = Image.new("RGB", (200, 200), "white")
        getattr(ImageDraw.Draw(image), shape)((40, 40, 160, 160), colour)
        image.save(folder / f"{colour}.png")
    ingest(workspace, [folder.parent])
    return folder


def test_text_and_examples_find_what_they_describe(workspace, shapes):
    for text, colour in (("a red circle", "red"), ("a blue square", "blue"), ("green dot " * 99, "green")):
        assert search(workspace, text).matches[0].path.endswith(f"{colour}.png")
    blue = images(workspace, search="blue")[0]
    for example in (blue.path, blue.image_id, Image.open(blue.path).convert("RGBA").resize((150, 150))):
        assert search(workspace, like=example).matches[0].path == blue.path


def test_the_command_prints_a_list_and_loads_no_torch(workspace, shapes):
    code = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules, file=sys.stderr))\n"
    command = [sys.executable, "-c", code + "from core.cli.main import main; main()", "--workspace"]
    arguments = [workspace.root, "search", "a red circle", "--json", "--filter=label=real", "--limit=2"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    first, second = json.loads(done.stdout)
    assert first["path"].endswith("red.png") and first["similarity"] > second["similarity"]
    assert done.stderr.endswith("False\n")


def test_one_pass_serves_the_detector_and_the_index_and_only_new_images_are_read(
    workspace, shapes, photo, monkeypatch
):
    assert update_index(workspace) == IndexUpdate(3, 3, 0)
    photo(0).save(shapes / "new.jpg", quality=95)
    photo(1).save(shapes / "gone.jpg", quality=95)
    ingest(workspace)
    (shapes / "gone.jpg").unlink()
    assert update_index(workspace) == IndexUpdate(4, 1, 1)
    rows = [row for row in images(workspace) if "gone" not in row.path]
    monkeypatch.setattr(Sample, "load", lambda *_: pytest.fail("an image was read again"))
    samples = [Sample(row.path, 200, row.sha256, row.sha256) for row in rows]
    features = extraction.extract(AUTO, samples, 95, workspace.cache_dir)
    stored = image_embeddings(workspace, [row.image_id for row in rows])
    assert np.diag(stored @ unit(features[:, -512:]).T) == pytest.approx(1, abs=0.002)


def test_results_are_the_exact_nearest_of_the_filter_with_each_picture_once(ingested, tmp_path):
    example, *_ = rows = images(ingested)
    embed(ingested)
    shutil.copy(rows[-1].path, tmp_path / "images/real/scans/copy.jpg")
    ingest(ingested)
    reals = [row for row in rows if row.label == "real"]
    expected = {row.path: unit(by_origin(row)) @ unit(by_origin(example)) for row in reals}
    found = search(ingested, like=example.image_id, wanted=ImageFilter(label="real"), limit=99)
    assert (len(found.matches), found.searched, found.unindexed) == (40, 40, 0)
    assert {m.path: m.similarity for m in found.matches} == pytest.approx(expected, abs=0.003)
    assert found.matches == sorted(found.matches, key=lambda match: -match.similarity)


def test_a_search_during_another_step_uses_what_is_indexed_and_counts_the_rest(ingested):
    embed(ingested, rows=images(ingested)[:30])
    with ThreadPoolExecutor(1) as other, ingested.lock():
        found = other.submit(search, ingested, like=1).result()
    assert (found.searched, found.unindexed) == (30, 50)


def test_an_index_of_another_manifest_is_never_used(ingested, image_tree, tmp_path):
    embed(ingested)
    other = Workspace(tmp_path / "other")
    ingest(other, [image_tree(tmp_path / "others", {"real": 80}, size=32, seed=1)])
    shutil.copytree(ingested.cache_dir, other.cache_dir, dirs_exist_ok=True)
    assert update_index(other, compute=False) == IndexUpdate(0, 0, 80)


def test_forget_erases_one_record_and_keeps_the_rest(ingested, monkeypatch):
    embed(ingested)
    gone = images(ingested)[7]
    record = index_path(ingested).read_bytes()[528 * gone.picture_id :][:528]
    forget(ingested, [gone.path])
    left = b"".join(path.read_bytes() for path in ingested.cache_dir.iterdir())
    assert record[:12] == gone.sha256[:12].encode() and record[:12] not in left and record[16:] not in left
    assert update_index(ingested, compute=False) == IndexUpdate(79, 0, 0)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"text": " "}, "give one of the two"),
        ({"text": "a", "like": 1}, "give one of the two"),
        ({"like": 999}, "No readable image has the id 999"),
        ({"like": __file__}, "Cannot search by the image .*: not a JPEG"),
        ({"text": "a", "limit": 0}, "1 to 10,000"),
    ],
)
def test_a_wrong_query_names_its_fault(workspace, query, message):
    with pytest.raises(UsageError, match=message):
        search(workspace, **query)
