import numpy as np
import pytest

from core.curation.splits.plan import FileKind, SplitSettings, plan


@pytest.mark.parametrize(("sellers", "tolerance"), [(8, 0.11), (20, 0.06), (100, 0.02)])
def test_sellers_fill_every_split_though_each_origin_has_few(sellers, tolerance):
    kinds = [FileKind("fake", f"g{n}") for n in range(10)] + [
        FileKind("real", None, f"s{n}") for n in range(10)
    ]
    file = np.arange(2000)
    draw = np.random.default_rng(0).integers(0, 2**59, 2000)
    outcomes, outcome = plan(kinds, file // 100, file * sellers // 2000, draw, SplitSettings())
    splits = np.array([name for name, _ in outcomes])[outcome]
    for of_label in (splits[:1000], splits[1000:]):
        for name in ("val", "test"):
            assert np.mean(of_label == name) == pytest.approx(0.15, abs=tolerance)
