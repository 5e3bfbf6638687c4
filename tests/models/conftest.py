import shutil

import pytest

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.models import registry
from core.models.model import assemble
from core.models.prediction import predict


@pytest.fixture(autouse=True)
def _one_worker(monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")


@pytest.fixture
def add_copies(trained, query, tmp_path):
    """`add_copies(condition, count)` ingests and splits identical copies of the first matching image."""

    def add(condition, count):
        path, label = query(trained, f"SELECT path, label FROM v_images WHERE {condition} ORDER BY image_id")[
            0
        ]
        (folder := tmp_path / "copies" / label).mkdir(parents=True)
        for number in range(count):
            shutil.copy(path, folder / f"{number}.jpg")
        ingest(trained, [folder.parent])
        split(trained)

    return add


@pytest.fixture
def imported(trained):
    """The name of a model with no record of images and a fixed threshold, as `models import` makes one."""
    detector = registry.load(trained, None).detector
    name = registry.register(trained, assemble(detector, recipe="vendor", method="forensics", threshold=0.37))
    predict(trained, name)
    return name
