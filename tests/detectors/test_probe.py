"""Which backbones a probe reads, and what it needs of the files."""

import numpy as np
import pytest

from core.detectors import probe, recipes
from core.detectors.protocol import Context, Example
from core.features.samples import Sample

SMALL, BASE = (f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base"))
CLIP, CLIP_LARGE = (f"vit_{size}_clip_quickgelu_224.openai" for size in ("base_patch16", "large_patch14"))


@pytest.mark.parametrize(
    ("recipe", "settings", "expected"),
    [
        ("auto", {}, [CLIP]),
        ("auto", {"clip": "base"}, [CLIP]),
        ("dinov2", {}, [SMALL]),
        ("auto", {"clip": "large"}, [BASE, CLIP_LARGE]),
        ("auto", {"clip": "none"}, [BASE]),
        ("auto", {"layers": ["blocks.5"]}, [BASE, CLIP]),
        ("auto", {"backbone": "resnet50.a1_in1k"}, ["resnet50.a1_in1k"]),
        ("auto", {"backbone": SMALL, "clip": "base"}, [SMALL, CLIP]),
        ("auto", {"extra_backbones": [{"backbone": SMALL}]}, [CLIP, SMALL]),
    ],
)
def test_the_settings_choose_the_backbones(monkeypatch, recipe, settings, expected):
    features = np.random.default_rng(0).standard_normal((10, 4), np.float32)
    monkeypatch.setattr(probe, "extract", lambda *_: features)
    train = [Example(Sample(f"{number}.jpg", 512), number % 2 == 1) for number in range(10)]
    fitted = probe.fit(recipes.configure(recipe, settings)[1], train, [], Context())
    assert [backbone.name for backbone in fitted.detector.config.extractor.backbones] == expected


@pytest.mark.parametrize("first_use", ["training", "scoring"])
def test_images_whose_files_have_gone_are_trained_on_and_scored_from_the_cache(photo, tmp_path, first_use):
    """Scoring caches no edited copies, so training then has to go without them."""
    train, context = [], Context(tmp_path / "cache")
    for number in range(10):
        photo(number, 64, number % 2).save(path := tmp_path / f"{number}.jpg")
        train.append(Example(Sample(str(path), 64, key=str(number)), number % 2 == 1))
    samples = [example.sample for example in train]
    view = {"backbone": SMALL, "layers": ["blocks.1"], "size": 56}
    first = probe.fit(probe.ProbeSettings(**view, steady=first_use == "training"), train, [], context)
    expected = first.detector.score(samples, context).logits
    for path in tmp_path.glob("*.jpg"):
        path.unlink()
    again = probe.fit(probe.ProbeSettings(**view), train, [], context)
    assert again.detector.score(samples, context).logits == pytest.approx(expected)
