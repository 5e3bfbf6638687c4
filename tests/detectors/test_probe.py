"""Which backbone a probe reads. The features are made up, so no network is loaded."""

import numpy as np
import pytest
import torch

from core.detectors import probe, recipes
from core.detectors.protocol import Context, Example
from core.features import backbones
from core.features.samples import Sample

SMALL, BASE = (f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base"))
CLIP, CLIP_LARGE = (f"vit_{size}_clip_quickgelu_224.openai" for size in ("base_patch16", "large_patch14"))


@pytest.mark.parametrize(
    ("driver", "device", "recipe", "settings", "expected"),
    [
        (None, "cpu", "auto", {}, [BASE, CLIP]),
        ("nvidia-smi", "cpu", "auto", {}, [BASE, CLIP]),
        ("nvidia-smi", "cuda", "auto", {}, [BASE, CLIP_LARGE]),
        ("nvidia-smi", "cuda", "auto", {"clip": "base"}, [BASE, CLIP]),
        ("nvidia-smi", "cuda", "dinov2", {}, [SMALL]),
        (None, "cpu", "auto", {"clip": "large"}, [BASE, CLIP_LARGE]),
        (None, "cpu", "auto", {"clip": "none"}, [BASE]),
        (None, "cpu", "auto", {"backbone": "resnet50.a1_in1k"}, ["resnet50.a1_in1k"]),
        (None, "cpu", "auto", {"backbone": SMALL, "clip": "base"}, [SMALL, CLIP]),
    ],
)
def test_auto_takes_the_large_clip_on_a_cuda_card_unless_told_otherwise(
    monkeypatch, driver, device, recipe, settings, expected
):
    features = np.random.default_rng(0).standard_normal((10, 4), np.float32)
    monkeypatch.setattr(probe, "extract", lambda *_: features)
    monkeypatch.setattr("shutil.which", lambda _: driver)
    monkeypatch.setattr(backbones, "device", lambda: torch.device(device))
    train = [Example(Sample(f"{number}.jpg", 512), number % 2 == 1) for number in range(10)]
    fitted = probe.fit(recipes.configure(recipe, settings)[1], train, [], Context())
    assert [member.backbone for member in fitted.detector.config.extractor.members] == expected
