import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from core.curation.export import export_images, export_table
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.errors import FauxlensError, UsageError
from core.manifest.database import create
from core.workspace import Workspace


def test_tables_hold_the_view_and_csv_defuses_formulas(ingested, tmp_path, image_tree, query):
    image_tree(tmp_path / "images", {"fake/=1+1": 1}, seed=1)
    (tmp_path / "images/real/empty.jpg").touch()
    ingest(ingested)
    for name in ("all.csv", "all.parquet"):
        assert export_table(ingested, tmp_path / name).images == 82
    parquet = pd.read_parquet(tmp_path / "all.parquet")
    rows = parquet.astype(object).where(parquet.notna(), None).itertuples(index=False, name=None)
    assert list(rows) == query(ingested, "SELECT * FROM v_images ORDER BY image_id")
    assert "'=1+1" in set(pd.read_csv(tmp_path / "all.csv")["generator"])


def test_a_tree_ingests_to_the_same_splits_with_one_format_and_size(ingested, tmp_path, image_tree, query):
    image_tree(tmp_path / "images", {"fake/gamma": 4}, (96, 96), "png", seed=1)
    image_tree(tmp_path / "images", {"real/wide": 4}, (200, 120), seed=2)
    ingest(ingested)
    split(ingested, ["gamma"])
    done = export_images(ingested, tmp_path / "out")
    assert (done.images, done.side, done.jpeg_quality) == (88, 96, 90)

    copy = create(Workspace(tmp_path / "copy"))
    ingest(copy, [tmp_path / "out"])
    split(copy)
    counts = "SELECT split, label, generator, source, count(*) FROM v_images GROUP BY 1, 2, 3, 4"
    assert query(copy, counts) == query(ingested, counts)
    assert query(copy, "SELECT DISTINCT format, width, height FROM v_images") == [("PNG", 96, 96)]

    row = pd.read_csv(tmp_path / "out/labels.csv").query("generator == 'gamma'").iloc[0]
    Image.open(row["original"]).save(passed := io.BytesIO(), "JPEG", quality=90)
    assert np.array_equal(Image.open(tmp_path / "out" / row["path"]), Image.open(passed))


def test_a_tree_never_lands_among_a_users_files_or_half_done(ingested, tmp_path):
    for folder in (tmp_path, tmp_path / "images/new"):
        with pytest.raises(UsageError):
            export_images(ingested, folder)
    next((tmp_path / "images/real/scans").iterdir()).write_bytes(b"other bytes")
    with pytest.raises(FauxlensError, match="scans"):
        export_images(ingested, tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"images", "workspace"}
