import shutil

import numpy as np
import pytest

from core.datasets.ingest import ingest
from core.features import embeddings
from core.manifest.database import reading
from core.review.similarity import Indexed, index_images, map_points, map_result, nearest_in_training
from tests.review.made_up import images


@pytest.fixture
def vectors(ingested, monkeypatch):
    """Stand-ins for cached embeddings: one cluster for each generator and source. One image has none."""
    random, rows = np.random.default_rng(0), images(ingested)
    centres = {row.generator or row.source: random.normal(size=384) for row in rows}
    found = {
        row.sha256: centres[row.generator or row.source] + random.normal(0, 0.3, 384) for row in rows[1:]
    }
    monkeypatch.setattr(
        embeddings, "cached_embeddings", lambda asked, _: {s: found[s] for s in asked if s in found}
    )


def test_without_embeddings_there_is_no_map_and_no_neighbour(ingested):
    assert index_images(ingested, compute=False) == Indexed(0, 0)
    assert map_result(ingested).read() is None
    with reading(ingested) as connection:
        assert nearest_in_training(ingested, connection, [1], 4) == {1: []}


def test_alike_images_are_neighbours_in_the_index_and_on_the_map(ingested, vectors):
    assert index_images(ingested, compute=False) == Indexed(79, 79)
    unembedded, *rows = images(ingested)
    with reading(ingested) as connection:
        nearest = nearest_in_training(ingested, connection, [*range(1, 81), 5000], 4)
    assert nearest[unembedded.picture_id] == nearest[5000] == []
    for row in rows:
        found = [
            (n.generator, n.source, n.split) for n in nearest[row.picture_id] if n.image_id != row.image_id
        ]
        assert found == [(row.generator, row.source, "train")] * 4

    points = map_points(ingested, map_result(ingested).read().value, None)
    places, origins = np.array([p[1:] for p in points]), [p[0].generator or p[0].source for p in points]
    closest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert [origins[index] for index in closest] == origins

    written = (ingested.cache_dir / "similarity.npy").stat().st_mtime_ns
    assert index_images(ingested, compute=False) == Indexed(79, 79)
    assert (ingested.cache_dir / "similarity.npy").stat().st_mtime_ns == written


def test_the_map_is_out_of_date_after_new_files_and_shows_a_picture_once(ingested, vectors, tmp_path):
    index_images(ingested, compute=False)
    assert map_result(ingested).read().current
    shutil.copy(images(ingested)[5].path, tmp_path / "images/real/camera/copy.jpg")
    ingest(ingested, [tmp_path / "images"])
    assert not map_result(ingested).read().current
    assert index_images(ingested, compute=False) == Indexed(79, 79)
    stored = map_result(ingested).read()
    assert stored.current and len(map_points(ingested, stored.value, None)) == 79
