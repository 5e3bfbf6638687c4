"""Which backbone a probe reads. The features are made up, so no network is loaded."""

import numpy as np
import pytest
import torch

from core.detectors import probe, recipes
from core.detectors.protocol import Context, Example
from core.features import backbones
from core.features.samples import Sample

SMALL, BASE, LARGE = (f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base", "large"))


@pytest.mark.parametrize(
    ("driver", "device", "recipe", "settings", "backbone", "layers"),
    [
        (None, "cpu", "auto", {}, BASE, ("blocks.4", "blocks.5")),
        ("nvidia-smi", "cpu", "auto", {}, BASE, ("blocks.4", "blocks.5")),
        ("nvidia-smi", "cuda", "auto", {}, LARGE, ("blocks.11", "blocks.14")),
        ("nvidia-smi", "cuda", "auto", {"backbone": BASE}, BASE, ("blocks.4", "blocks.5")),
        ("nvidia-smi", "cuda", "dinov2", {}, SMALL, ()),
        (None, "cpu", "auto", {"backbone": LARGE}, LARGE, ("blocks.11", "blocks.14")),
        (None, "cpu", "auto", {"backbone": "resnet50.a1_in1k"}, "resnet50.a1_in1k", ()),
    ],
)
def test_auto_takes_the_large_backbone_on_a_cuda_card_unless_one_is_named(
    monkeypatch, driver, device, recipe, settings, backbone, layers
):
    features = np.random.default_rng(0).standard_normal((10, 4), np.float32)
    monkeypatch.setattr(probe, "extract", lambda *_: features)
    monkeypatch.setattr("shutil.which", lambda _: driver)
    monkeypatch.setattr(backbones, "device", lambda: torch.device(device))
    train = [Example(Sample(f"{number}.jpg", 512), number % 2 == 1) for number in range(10)]
    fitted = probe.fit(recipes.configure(recipe, settings)[1], train, [], Context())
    extractor = fitted.detector.config.extractor
    assert (extractor.backbone, extractor.layers) == (backbone, layers)
