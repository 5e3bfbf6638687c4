"""An idle or small retrain does work for the new images only."""

import builtins
import io
import os
from pathlib import Path

import pytest

from core.audits.update import quick_audits_due
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.database import writing
from core.manifest.filters import ImageFilter
from core.models.training import train
from core.pipeline.run import retrain
from core.review.similarity import extend_map, map_result, map_view
from tests.embedded import embed


@pytest.fixture
def opened(monkeypatch):
    """The image files that this process opens."""
    paths, real_open = set(), io.open

    def counted(file, *arguments, **options):
        if isinstance(file, str | os.PathLike) and Path(file).suffix == ".jpg":
            paths.add(Path(file))
        return real_open(file, *arguments, **options)

    for module in (builtins, io):
        monkeypatch.setattr(module, "open", counted)
    return paths


def test_no_old_image_is_read_again(workspace, image_tree, opened, query, tmp_path):
    counts = {f"{name}/{label}": 5 for name in ("train", "val") for label in ("real", "fake")}
    ingest(workspace, [folder := image_tree(tmp_path / "images", counts | {"test/real": 1})])
    split(workspace)
    train(workspace)
    retrain(workspace)
    old, layout = set(folder.rglob("*.jpg")), map_result(workspace).read()
    assert opened == old and layout

    opened.clear()
    assert retrain(workspace).outcome == "unchanged" and not opened

    image_tree(folder, {"train/real": 1, "val/fake": 1, "inbox": 1}, seed=1)
    opened.clear()
    assert retrain(workspace).challenger == "auto-2"
    assert opened == set(folder.rglob("*.jpg")) - old
    assert query(workspace, "SELECT count(*) FROM lightness") == [(24,)]
    assert map_result(workspace).read() == layout
    assert len(map_view(workspace, layout.value, ImageFilter()).points) == 24


def test_the_map_is_laid_out_again_when_the_images_have_more_than_doubled(workspace, image_tree, tmp_path):
    sizes = []
    for seed, count in enumerate((10, 10, 1)):
        ingest(workspace, [image_tree(tmp_path / "images", {"real": count}, size=32, seed=seed)])
        embed(workspace)
        extend_map(workspace)
        sizes.append(len(map_result(workspace).read().value.pictures))
    assert sizes == [10, 10, 21]


def test_faces_and_the_map_can_be_switched_off(trained, image_tree, query, tmp_path):
    ingest(trained, [image_tree(tmp_path / "inbox", {".": 1}, seed=1)])
    with writing(trained) as connection:
        connection.exec_driver_sql("DELETE FROM audits WHERE kind IN ('map', 'lightness')")
    trained.save_settings("steps", {"faces": False, "map": False})
    retrain(trained, hashes_only=True)
    assert map_result(trained).read() is None and not query(trained, "SELECT * FROM lightness")
    assert "lightness" not in quick_audits_due(trained, "forensic-1")
