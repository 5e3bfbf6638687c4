"""Pinned weights, in an offline Hugging Face cache that each test makes for itself."""

import hashlib
import os
import re

import pytest
import timm
from huggingface_hub import constants
from safetensors.torch import save

from core.detectors import recipes
from core.detectors.protocol import Context, Example
from core.errors import FauxlensError
from core.features import backbones, network, presets, weights
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.models import bundles, fitting, registry

NAME, FIRST, SECOND = "test_resnet.r160_in1k", "a" * 40, "b" * 40


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """`publish(revision)` downloads, as it were, new random weights for NAME, and gives their file."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub" / f"models--timm--{NAME}"

    def write(revision):
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_text(revision)
        (path := repository / "snapshots" / revision / "model.safetensors").parent.mkdir(parents=True)
        path.write_bytes(save(timm.create_model(NAME).state_dict()))
        return path

    return write


@pytest.fixture
def train(photo, tmp_path):
    pictures = [DecodedImage(photo(n, 72, n % 2), "JPEG", 72, 72, lossless=False) for n in range(14)]
    examples = [Example(Sample.of(picture), n % 2 == 1) for n, picture in enumerate(pictures)]

    def run(recipe="auto", **settings):
        settings |= {"backbone": NAME, "size": 32}
        model = fitting.fit(recipe, examples[:10], examples[10:], Context(), settings=settings).model
        bundles.write(tmp_path / "model", model.card, model.detector.state()[1], [])
        return tmp_path / "model", examples[0].sample

    return run


def record(path):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"repository": f"timm/{NAME}", "file": path.name, "revision": path.parent.name, "sha256": digest}


def alter(path):
    """Change one byte in place, and put the modification time back."""
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_every_recipes_backbone_is_in_the_table():
    named = {recipe.settings.get("backbone") for recipe in recipes.RECIPES.values()} - {None}
    named |= {
        backbone.name for backbone in (*presets.AUTO.backbones, presets.DINOV2_BASE, presets.CLIP_LARGE)
    }
    assert named <= set(weights.PINNED)
    assert all(weights.PINNED[name].repository == backbones.published(name).hf_hub_id for name in named)


def test_a_named_backbone_stays_at_the_weights_that_it_was_trained_with(publish, train):
    path = publish(FIRST)
    folder, sample = train()
    [backbone] = bundles.read_card(folder).detector["extractor"]["backbones"]
    assert backbone["weights"] == record(path)
    before = bundles.read(folder).score([sample]).logit
    publish(SECOND)
    network._network.cache_clear()
    assert backbones.pin(NAME).revision == SECOND
    assert bundles.read(folder).score([sample]).logit == before


def test_altered_weights_are_refused_by_name_on_loading_and_by_verify(publish, train):
    path = publish(FIRST)
    folder, _ = train()
    pinned = backbones.pin(NAME)
    registry.verify(None, str(folder))
    alter(path)
    for use in (registry.load, registry.verify, lambda *_: backbones.create(NAME, pinned)):
        with pytest.raises(FauxlensError, match=f"{re.escape(str(path))} have been altered"):
            use(None, str(folder))


def test_loading_hashes_a_file_once_and_verify_hashes_it_again(publish, train, monkeypatch):
    path = publish(FIRST)
    folder, _ = train()
    digest, hashed = hashlib.file_digest, []
    monkeypatch.setattr(hashlib, "file_digest", lambda file, *a: hashed.append(file.name) or digest(file, *a))
    bundles.read(folder)
    assert str(path) not in hashed
    registry.verify(None, str(folder))
    assert hashed.count(str(path)) == 1


def test_fine_tuning_records_its_initial_weights_and_does_not_need_them_afterwards(publish, train):
    expected = record(path := publish(FIRST))
    folder, _ = train("resnet18", head_epochs=0, epochs=1)
    path.unlink()
    assert bundles.read(folder).detector.state()[0]["initial_weights"] == expected


def test_weights_that_cannot_be_downloaded_say_what_to_do(publish):
    with pytest.raises(FauxlensError, match=r"resnet18.tv_in1k/model.safetensors.*Check the connection"):
        backbones.create("resnet18.tv_in1k", backbones.pin("resnet18.tv_in1k"))
