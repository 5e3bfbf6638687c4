"""Fixtures that make their own images, workspaces, servers and browser."""

import itertools
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from benchmarks.server import chromium, workbench
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions, add_root
from core.manifest.database import create, reading
from core.models.training import train
from core.pipeline.run import retrain
from core.workspace import Workspace

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Keep the user's workspace, demo and cluster out of the tests, and their downloaded weights in."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("FAUXLENS_")]:
            patch.delenv(name)
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_main_module(monkeypatch):
    """Streamlit's AppTest leaves its page as `__main__`, and a spawned process would run that page."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test images are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def photo():
    """`photo(seed, size)`: a picture unlike any other seed's. `fake=True` adds a grid to learn."""

    def make(seed, size=(96, 96), fake=False):
        random = np.random.default_rng(seed)
        size = (size, size) if isinstance(size, int) else size
        layers = [Image.fromarray(random.integers(0, 256, (n, n, 3), np.uint8)) for n in (4, 9, 20)]
        smooth = [np.asarray(layer.resize(size, Image.Resampling.BICUBIC), float) for layer in layers]
        pixels = np.average(smooth, axis=0, weights=(3, 2, 1)) + random.normal(0, 3, (size[1], size[0], 1))
        if fake:
            pixels[::4] += 18
            pixels[:, ::4] += 18
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    return make


@pytest.fixture(scope="session")
def image_tree(photo):
    """`image_tree(folder, {"real/camera": 20, ...})` writes distinct images, and returns the folder."""

    def write(folder, counts, size=(96, 96), suffix="jpg", seed=0):
        seeds = itertools.count(seed * 1_000_000)
        for name, count in counts.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            for number in itertools.islice(seeds, count):
                photo(number, size, "fake" in name.lower()).save(
                    folder / name / f"{number}.{suffix}", quality=90
                )
        return folder

    return write


@pytest.fixture
def workspace(tmp_path):
    return create(Workspace(tmp_path / "workspace"))


@pytest.fixture
def ingested(workspace, image_tree, tmp_path):
    """A workspace with 80 split images from `tmp_path / "images"`: two generators and two sources."""
    counts = dict.fromkeys(("real/camera", "real/scans", "fake/alpha", "fake/beta"), 20)
    ingest(workspace, [image_tree(tmp_path / "images", counts)])
    split(workspace)
    return workspace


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
def trained(_settled, tmp_path, monkeypatch):
    """A workspace whose champion is forensic-1, with enough validation images for the gate."""
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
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


@pytest.fixture(scope="session")
def query():
    """`query(workspace, sql, *parameters)` gives a list of tuples."""

    def run(workspace, sql, *parameters):
        with reading(workspace) as connection:
            return [tuple(row) for row in connection.exec_driver_sql(sql, parameters)]

    return run


@pytest.fixture
def cli(tmp_path):
    """`cli(*arguments)` runs the real command on `tmp_path / "workspace"`, and returns the process."""

    def run(*arguments, workspace=tmp_path / "workspace", **options):
        folder = workspace.root if isinstance(workspace, Workspace) else workspace
        command = [sys.executable, "-m", "core.cli.main", "--workspace", folder, *arguments]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=ROOT, **options)

    return run


@pytest.fixture(scope="module")
def workbench_server():
    """`workbench_server(workspace, **environment)` starts a workbench for this module, and gives its URL."""
    with ExitStack() as servers:
        yield lambda workspace, **environment: servers.enter_context(
            workbench(workspace.root, **environment)
        )[0]


@pytest.fixture(scope="module")
def browser():
    if not (found := chromium()):
        pytest.skip("there is no Chromium on PATH, so the browser tests cannot run")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
