"""Models made of chosen scores, and a small real one."""

import numpy as np
import pytest

from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.manifest.filters import count_images
from core.models.external import import_predictions
from core.reporting.blocks import Chart, Pictures, Row, Table


@pytest.fixture
def held_out(workspace, image_tree, tmp_path):
    """Two generators and a source in the open splits; the generator gamma and the source scans held out."""
    counts = {"real/camera": 60, "real/scans": 12, "fake/alpha": 30, "fake/beta": 30, "fake/gamma": 12}
    ingest(workspace, [image_tree(tmp_path / "images", counts, size=(64, 64))])
    split(workspace, ["gamma", "scans"])
    return workspace


@pytest.fixture
def external(query, tmp_path):
    """`external(workspace, name)` imports noisy scores, and returns them by path."""

    def make(workspace, name="external", seed=0, gap=0.3):
        random = np.random.default_rng(seed)
        files = query(workspace, "SELECT min(path), label FROM v_images GROUP BY sha256 ORDER BY 1")
        scores = {
            path: round(random.uniform(0, 1 - gap) + gap * (label == "fake"), 3) for path, label in files
        }
        (table := tmp_path / f"{name}.csv").write_text(
            "path,probability\n" + "".join(f"{path},{score}\n" for path, score in scores.items())
        )
        import_predictions(workspace, table, name)
        return scores

    return make


@pytest.fixture(scope="session")
def check_links():
    """Assert that each count, rate and bar opens as many images as it shows; return how many there are."""

    def pairs(blocks):
        for block in blocks:
            if isinstance(block, Row):
                yield from pairs(block.blocks)
            elif isinstance(block, Table):
                for text, images in (cell for row in block.rows for cell in row if isinstance(cell, tuple)):
                    if (number := text.rpartition(", ")[2].partition(" of ")[0].replace(",", "")).isdigit():
                        yield int(number), images
            elif isinstance(block, Pictures) and ": " in block.title:
                yield int(block.title.rpartition(": ")[2]), block.images
            elif isinstance(block, Chart):
                for trace, targets in zip(block.figure["data"], block.targets, strict=False):
                    if trace.get("type") == "bar":
                        yield from zip(trace["y"], targets, strict=True)
                    elif block.title.startswith("Reliability"):
                        sizes = (int(text.rpartition(" of ")[2][:-1]) for text in trace["hovertext"])
                        yield from zip(sizes, targets, strict=True)

    def check(workspace, blocks):
        found = list(pairs(blocks))
        assert [(count_images(workspace, images), images) for _, images in found] == found
        return len(found)

    return check
