"""A generated manifest for `scale.py`: a few real files and a real model, padded with made-up rows.

Made-up rows have no files. One in a hundred is a byte-identical copy, and one in a hundred is a near copy
whose edge is recorded already, since confirming it would need its pixels.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from core.audits.lightness.finder import VERSION
from core.curation.search.index import add
from core.curation.splits.assign import split
from core.datasets.examine import DECODER
from core.datasets.ingest import ingest
from core.features.embeddings import WIDTH
from core.manifest.database import reading
from core.manifest.decisions import decide
from core.models import registry
from core.models.training import train
from core.review.similarity import MAP_POINTS, MapLayout, map_result
from core.workspace import Workspace

FILES = 120
CHUNK = 20_000
FITTED, CALIBRATED, DECISIONS = 200_000, 20_000, 5_000
UNIFORM = "((picture_id * 2654435761 + {salt}) % 1000003 * (picture_id % 9973 + {salt}) % 100003 / 100003.0)"


def seed(workspace: Workspace) -> None:
    """Real images, one near copy among them, and a model trained on them."""
    random = np.random.default_rng(0)
    for number in range(FILES):
        folder = workspace.root / "images" / ("real/source-0", "fake/generator-0")[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(random.integers(0, 256, (12, 12, 3), np.uint8)).resize((96, 96))
        picture.save(folder / f"{number}.jpg")
    picture.resize((80, 80)).save(folder / "copy.jpg")
    ingest(workspace, [workspace.root / "images"])
    split(workspace)
    train(workspace, "forensic")


def pad(database: sqlite3.Connection, rows: int) -> None:
    random = np.random.default_rng(1)
    (last,), (edge,) = (
        database.execute(sql).fetchone()
        for sql in ("SELECT max(id) FROM images", "SELECT evidence FROM edges")
    )
    for start in range(last + 1, rows + 1, CHUNK):
        count = min(CHUNK, rows + 1 - start)
        ids, digests = np.arange(start, start + count), random.bytes(32 * count).hex()
        bits = random.permuted(
            np.tile(np.arange(64) < 32, (count, 1)), axis=1
        )  # a pHash has half its bits set
        near, exact = (np.arange(first, count, 100) for first in (32, 64))
        bits[near] = bits[near - 16] ^ (np.arange(64) % 16 == 0)
        phashes = np.packbits(bits, axis=1).tobytes().hex()
        content = ids.copy()
        content[exact] -= 16
        sides, quality = (
            random.integers(256, 1025, (count, 2)).tolist(),
            random.integers(70, 97, count).tolist(),
        )
        own = [(i, id) for i, id in enumerate(ids.tolist()) if content[i] == id]
        database.executemany(
            "INSERT INTO pictures (id, key, phash, blank) VALUES (?, ?, ?, 0)",
            ((id, digests[64 * i : 64 * i + 64], phashes[16 * i : 16 * i + 16]) for i, id in own),
        )
        database.executemany(
            "INSERT INTO contents (id, picture_id, sha256, pixel_hash, decoder, width, height, bytes,"
            " jpeg_quality, format, lossless, subsampling, has_exif)"
            " VALUES (?1, ?1, ?2, ?2, ?3, ?4, ?5, ?6, ?7, 'JPEG', 0, '4:2:0', 0)",
            (
                (
                    id,
                    digests[64 * i : 64 * i + 64],
                    DECODER,
                    *sides[i],
                    sides[i][0] * sides[i][1] * quality[i] // 400,
                    quality[i],
                )
                for i, id in own
            ),
        )
        database.executemany(
            "INSERT INTO thumbnails VALUES (?, ?)", ((id, random.bytes(1024)) for _, id in own)
        )
        database.executemany(
            "INSERT INTO edges VALUES (?1 - 16, ?1, 'hash', ?2)", ((id, edge) for id in ids[near].tolist())
        )
        database.executemany(
            "INSERT INTO images (id, root_id, rel_path, size, stamp, status, content_id, picture_id,"
            " declared_label, label, label_state, generator, source, category, added_at) SELECT ?1, 1,"
            " ?3 || '/' || coalesce(?4, ?5) || '/' || ?1 || '.jpg', 1, 0, 'ok', ?2, ?2, ?3, ?3, label_state,"
            " ?4, ?5, 'subject-' || (?1 / 200 % 20), added_at FROM images WHERE id = 1",
            (
                (id, of, "fake", f"generator-{id // 2 % 8}", None)
                if id % 2
                else (id, of, "real", None, f"source-{id // 2 % 8}")
                for id, of in zip(ids.tolist(), content.tolist(), strict=True)
            ),
        )
        database.commit()


def score(database: sqlite3.Connection) -> None:
    """The record of a large fit, predictions that overlap a little, and faces on a third."""
    first, second, third = (UNIFORM.format(salt=salt) for salt in (11, 223, 3037))
    for role, most in (("train", FITTED), ("val", CALIBRATED)):
        database.execute(
            "INSERT OR IGNORE INTO model_images (model_id, picture_id, role, label)"
            " SELECT 1, picture_id, split, label FROM images WHERE split = ? ORDER BY id LIMIT ?",
            (role, most),
        )
    database.execute(
        "INSERT OR IGNORE INTO predictions (model_id, picture_id, probability, logit, unsure, unfamiliar,"
        " out_of_fold) SELECT 1, picture_id, 1 / (1 + exp(-z)), z, abs(z) < 0.7, 0,"
        " iif(split = 'train', 1 / (1 + exp(-z)), NULL) FROM (SELECT picture_id, split,"
        f" iif(label = 'fake', 3, -3) + 6 * ({first} + {second} - 1) AS z FROM images)"
    )
    database.execute(
        "INSERT OR IGNORE INTO lightness (picture_id, face_found, lightness, face)"
        f" SELECT picture_id, picture_id % 3 = 0, iif(picture_id % 3, NULL, 30 + 60 * {third}),"
        " json_object('box', iif(picture_id % 3, NULL, json_array(0.2, 0.2, 0.8, 0.8)),"
        f" 'finder', {VERSION}) FROM images"
    )
    database.commit()


def review(workspace: Workspace) -> None:
    """Confirm the labels of some images."""
    for label in ("real", "fake"):
        with reading(workspace) as connection:
            shown = connection.exec_driver_sql(
                "SELECT id, picture_id FROM images WHERE id % 19 = 0 AND label = ? ORDER BY id LIMIT ?",
                (label, DECISIONS // 2),
            ).all()
        decide(workspace, dict(shown), label, "first", "filter")


def index(workspace: Workspace, rows: int) -> None:
    """What `index_images` leaves for search, for the map and for a reviewer's nearest training images."""
    random = np.random.default_rng(2)
    with reading(workspace) as connection:
        for chunk in connection.exec_driver_sql("SELECT id, key FROM pictures").partitions(20_000):
            ids, keys = zip(*chunk, strict=True)
            add(workspace, ids, keys, random.standard_normal((len(ids), WIDTH), np.float32))
    pictures = random.permutation(rows)[:MAP_POINTS].tolist()
    places = random.normal(0, 20, (len(pictures), 2)).round(2).tolist()
    map_result(workspace).replace(lambda: MapLayout(pictures, places))


if __name__ == "__main__":
    stage, workspace, rows = sys.argv[1], Workspace(Path(sys.argv[2])), int(sys.argv[3])
    if stage == "images":
        seed(workspace)
    with closing(sqlite3.connect(workspace.manifest_path)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        pad(database, rows) if stage == "images" else score(database)
    if stage == "scores":
        review(workspace)
        index(workspace, rows)
        registry.with_threshold(workspace, None, "fixed:0.7")  # a second model, for the Compare page
