import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import ImageCms

from core.curation.splits.assign import split
from core.datasets import rehash
from core.datasets.ingest import ingest
from core.features import cache
from core.imaging import profiles
from core.imaging.edits import encode
from core.imaging.hashes import fingerprint
from core.imaging.loader import load
from core.manifest.decisions import decide
from core.models.prediction import predict

KEPT = "SELECT image_id, picture_id, status, label, label_state, split FROM v_images"
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SWAPPED = SRGB.replace(b"rXYZ", b"xXYZ").replace(b"bXYZ", b"rXYZ").replace(b"xXYZ", b"bXYZ")


@pytest.mark.parametrize("tagged_since", [False, True])
def test_what_came_from_other_pixels_is_refreshed_and_nothing_moves(
    trained, arrive, photo, query, monkeypatch, tagged_since
):
    folder = arrive(1, {"test/real": 1}) / "test/real"
    (wide := folder / "wide.jpg").write_bytes(encode(photo(1, 48), "JPEG", icc_profile=SWAPPED))
    (folder / "srgb.jpg").write_bytes(encode(photo(2, 48), "JPEG", icc_profile=SRGB))
    (folder / "large.png").write_bytes(encode(photo(3, 64), "PNG"))
    monkeypatch.setattr(rehash, "REDUCED_FROM", 64)
    with monkeypatch.context() as earlier:
        earlier.setattr(profiles, "transform_for", lambda *_: None)
        ingest(trained)
        split(trained)
        predict(trained)
    named = "SELECT rel_path, picture_id, key FROM images JOIN pictures ON pictures.id = picture_id"
    rows = {path.rpartition("/")[2]: row for path, *row in query(trained, named)}
    (picture, _), keys = rows["wide.jpg"], {key for _, key in rows.values()}
    shown = dict(query(trained, "SELECT id, picture_id FROM images WHERE picture_id = ?", picture))
    decide(trained, shown, "fake", "ann", "grid")
    cache.write(trained.cache_dir, "any", [(key, 0, np.ones(2, np.float16)) for key in keys])
    with closing(sqlite3.connect(trained.manifest_path)) as manifest, manifest:
        manifest.execute(
            """UPDATE contents SET pixel_hash = NULL, decoder = NULL, provenance = '{"hint": "fake"}'"""
        )
        manifest.execute("REPLACE INTO lightness (picture_id, face_found) SELECT id, 0 FROM pictures")
    if tagged_since:
        wide.write_bytes(wide.read_bytes() + b"tag")
    scores = "SELECT picture_id, logit FROM predictions"
    before, scores_before = query(trained, KEPT), dict(query(trained, scores))

    ingest(trained)

    assert query(trained, KEPT) == before
    stored = query(trained, "SELECT pixels FROM thumbnails WHERE picture_id = ?", picture)
    assert stored == [(fingerprint(load(str(wide)).image).thumbnail,)]
    assert query(trained, "SELECT id FROM pictures EXCEPT SELECT picture_id FROM lightness") == [(picture,)]
    assert (
        query(
            trained,
            "SELECT 1 FROM images JOIN contents ON contents.id = content_id WHERE provenance NOT NULL",
        )
        == []
    )
    cached = dict(cache.read(trained.cache_dir, "any", keys, None))
    assert keys - cached.keys() == {rows["wide.jpg"][1], rows["large.png"][1]}
    assert predict(trained) == 2
    assert {key for key, logit in query(trained, scores) if logit != scores_before[key]} == {picture}
