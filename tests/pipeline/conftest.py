import shutil

import pytest

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions, add_root
from core.models.training import train
from core.pipeline.run import retrain
from core.workspace import Workspace


@pytest.fixture(autouse=True)
def _one_worker(monkeypatch):
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")


@pytest.fixture(scope="session")
def _settled(tmp_path_factory, image_tree):
    folder = tmp_path_factory.mktemp("settled")
    sizes = {"train": 30, "val": 55, "test": 5}
    counts = {f"{name}/{label}": n for name, n in sizes.items() for label in ("real", "fake")}
    workspace = Workspace(folder / "workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAUXLENS_WORKERS", "1")
        ingest(workspace, [image_tree(folder / "images", counts, size=48)])
        split(workspace)
        train(workspace, "forensic", policy="fpr:0.1", seed=3)
        retrain(workspace)
    return workspace


@pytest.fixture
def trained(_settled, tmp_path):
    """A workspace whose champion is forensic-1, with enough validation images for the gate."""
    return Workspace(shutil.copytree(_settled.root, tmp_path / "workspace"))


@pytest.fixture
def arrive(trained, image_tree, tmp_path):
    """`arrive(seed)` puts new labelled images under a root of the trained workspace, unscanned."""

    def write(seed, counts=None):
        counts = counts or {"train/real": 4, "train/fake": 4, "val/real": 1, "test/real": 1}
        folder = image_tree(tmp_path / "new", counts, size=48, seed=seed)
        add_root(trained, folder, RootOptions())
        return folder

    return write
