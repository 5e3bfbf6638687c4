"""CLIP in int8, against timm's float32 network; its cache; and the device that torch uses."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from onnx import numpy_helper

from core.errors import FauxlensError
from core.features import backbones, network, presets, runtime, weights
from core.features.extraction import extract, places
from core.features.extractor import Extractor
from core.features.samples import Sample
from core.imaging.loader import DecodedImage


def clip(*layers, precision="int8", size=48):
    changes = {"layers": layers, "size": size, "precision": precision, "whole": False}
    return presets.CLIP_BASE.model_copy(update=changes)


SHALLOW = clip("blocks.0")


@pytest.fixture
def views(photo):
    return np.stack([np.asarray(photo(seed, 48)) for seed in range(3)])


@pytest.fixture
def converted_files(tmp_path, monkeypatch):
    """An empty cache of converted graphs. Calling it forgets the open ones, and lists the files."""
    checksums = weights._checksums_dir()
    monkeypatch.setattr(weights, "_checksums_dir", lambda: checksums)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def files():
        runtime._tower.cache_clear()
        return list(tmp_path.glob("cache/fauxlens/onnx/*"))

    files()
    return files


def test_every_kind_of_layer_is_close_to_timms_at_each_place(views, monkeypatch):
    monkeypatch.setattr(backbones, "fast_dtype", lambda: torch.float32)
    layers = (
        "blocks.3",
        "blocks.5.mlp.act:mean",
        "blocks.6.attn:cls",
        "blocks.7.mlp",
        "blocks.11:cls",
        "output",
    )
    expected = network.parts(clip(*layers, precision="float"), views, pooled=False)
    found = runtime.parts(clip(*layers), views, pooled=False)
    assert [part.shape for part in found] == [part.shape for part in expected]
    assert all(np.linalg.norm(a - b) < 0.1 * np.linalg.norm(b) for a, b in zip(found, expected, strict=True))


def test_a_vector_is_the_mean_of_its_places_whatever_else_is_in_the_batch(photo):
    extractor, images = Extractor(backbones=[SHALLOW]), [photo(seed, 60) for seed in range(5)]
    samples = [Sample.of(DecodedImage(image, "JPEG", 60, 60, lossless=False)) for image in images]
    together = extract(extractor, samples, None, None)
    assert np.array_equal(together, np.vstack([extract(extractor, [s], None, None) for s in samples]))
    means = np.hstack([part.mean(1) for part in places(extractor, [extractor.views(i) for i in images])])
    assert together == pytest.approx(means, rel=1e-3, abs=1e-4)


def test_no_pair_of_products_overflows_16_bits():
    """x86 without VNNI would clip such a sum."""
    tensors = map(numpy_helper.to_array, runtime.converted(SHALLOW).graph.initializer)
    levels = [array.astype(int) for array in tensors if array.dtype == np.int8]
    assert len(levels) == 6 and all(255 * np.abs(w[::2] + w[1::2]).max() < 2**15 for w in levels)


def test_it_converts_once_and_again_after_damage(views, converted_files, monkeypatch):
    first = runtime.parts(SHALLOW, views, pooled=True)
    [file] = converted_files()
    with monkeypatch.context() as patch:
        patch.delattr(runtime, "converted")
        assert np.array_equal(runtime.parts(SHALLOW, views, pooled=True), first)
    whole = file.read_bytes()
    file.write_bytes(whole[:1_000_000] + bytes(1000) + whole[1_001_000:])
    converted_files()
    assert np.array_equal(runtime.parts(SHALLOW, views, pooled=True), first)
    assert converted_files() == [file] and file.read_bytes() == whole


def test_it_scores_where_the_cache_cannot_be_written(views, converted_files, tmp_path):
    (tmp_path / "cache").write_text("a file, so that even root cannot make the folder")
    assert np.isfinite(runtime.parts(SHALLOW, views, pooled=True)).all()


def test_it_loads_no_torch_and_turns_telemetry_off():
    code = f"""
import os, sys, numpy
from core.features import extraction, extractor
backbone = extractor.Backbone.model_validate_json({SHALLOW.model_dump_json()!r})
extraction.places(extractor.Extractor(backbones=[backbone]), [[numpy.zeros((48, 48, 3), "u1")]])
print("torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, env=environment) == b"False 1\n"


def test_what_int8_cannot_read_is_named(views):
    with pytest.raises(FauxlensError, match=r"no layer 'blocks\.12'"):
        runtime.parts(clip("blocks.12"), views, pooled=True)
    with pytest.raises(FauxlensError, match="cannot run in int8"):
        runtime.parts(SHALLOW.model_copy(update={"name": "resnet18.tv_in1k"}), views, pooled=True)


def test_the_environment_can_force_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    choose = backbones.device.__wrapped__
    assert choose().type == "mps"
    monkeypatch.setenv("FAUXLENS_DEVICE", "cpu")
    assert choose().type == "cpu"
    monkeypatch.setenv("FAUXLENS_DEVICE", "cuda")
    with pytest.raises(FauxlensError, match="This machine has: cpu, mps"):
        choose()


def test_running_out_of_memory_is_not_blamed_on_the_size(views, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    monkeypatch.setattr(network, "_network", lambda *_: full)
    with pytest.raises(FauxlensError, match="ran out of memory") as raised:
        network.parts(clip("blocks.0", precision="float"), views, pooled=True)
    assert "size" not in str(raised.value)


def test_an_accelerator_takes_one_thread_at_a_time(monkeypatch):
    monkeypatch.setattr(backbones, "device", lambda: torch.device("mps"))
    entered = threading.Event()

    def enter():
        with backbones.using_device():
            entered.set()

    with backbones.using_device():
        threading.Thread(target=enter).start()
        assert not entered.wait(0.3)
    assert entered.wait(60)
