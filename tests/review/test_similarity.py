import numpy as np

from core.datasets.ingest import ingest
from core.manifest.database import reading
from core.manifest.filters import ImageFilter
from core.reporting.map import coverage, parse_lasso
from core.review import similarity
from core.review.similarity import Indexed, index_images, map_result, map_view, nearest_in_training
from tests.embedded import embed
from tests.review.made_up import images


def view(workspace, **conditions):
    return map_view(workspace, map_result(workspace).read().value, ImageFilter(**conditions))


def lies_among_its_origin(points):
    places, origins = np.array([p[1:] for p in points]), [p[0].generator or p[0].source for p in points]
    closest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    return [origins[index] for index in closest] == origins


def test_without_embeddings_there_is_no_map_and_no_neighbour(ingested):
    assert index_images(ingested, compute=False) == Indexed(0, 0)
    assert map_result(ingested).read() is None
    with reading(ingested) as connection:
        assert nearest_in_training(ingested, connection, [1], 4) == {1: []}


def test_alike_images_are_neighbours_in_the_index_and_on_the_map(ingested):
    unembedded, *rows = images(ingested)
    embed(ingested, rows=rows)
    assert index_images(ingested, compute=False) == Indexed(79, 79)
    with reading(ingested) as connection:
        nearest = nearest_in_training(ingested, connection, [*range(1, 81), 5000], 4)
    assert nearest[unembedded.picture_id] == nearest[5000] == []
    for row in rows:
        found = [
            (n.generator, n.source, n.split) for n in nearest[row.picture_id] if n.image_id != row.image_id
        ]
        assert found == [(row.generator, row.source, "train")] * 4
    assert lies_among_its_origin(view(ingested).points)


def test_the_map_places_images_outside_its_sample_and_says_how_much_it_shows(
    ingested, image_tree, tmp_path, monkeypatch
):
    monkeypatch.setattr(similarity, "MAP_POINTS", 50)
    embed(ingested)
    assert index_images(ingested, compute=False) == Indexed(80, 50)
    assert coverage(view(ingested)) == "The map shows a random 50 of 80 images."
    ingest(ingested, [image_tree(tmp_path / "later", {"fake/alpha": 5}, seed=1)])
    assert coverage(view(ingested, label="fake")) == "The map shows 40 of 45 images."
    embed(ingested)
    assert coverage(fakes := view(ingested, label="fake")) == "The map shows all 45 images."
    assert lies_among_its_origin(fakes.points)


def test_a_damaged_lasso_in_a_url_is_no_lasso():
    assert parse_lasso("0_0_1_0_1_1").tolist() == [[0, 0], [1, 0], [1, 1]]
    assert not any(len(parse_lasso(text)) for text in ("", "a_b", "0_0_1", "0_0_1_1", "0_0_1_0_1_nan"))
