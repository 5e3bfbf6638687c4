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
from core.features.extraction import extract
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


def test_every_kind_of_layer_is_close_to_timms(views, monkeypatch):
    monkeypatch.setattr(backbones, "fast_dtype", lambda: torch.float32)
    layers = "blocks.3", "blocks.5.mlp.act:mean", "blocks.6.attn:cls", "blocks.7.mlp:mean", "output"
    ends = np.cumsum([768, 768, 3072, 768, 768])
    expected = np.split(network.features(clip(*layers, precision="float"), views), ends, axis=1)
    found = np.split(runtime.features(clip(*layers), views), ends, axis=1)
    assert found[-1].shape == (3, 512)
    assert all(np.linalg.norm(a - b) < 0.1 * np.linalg.norm(b) for a, b in zip(found, expected, strict=True))


def test_a_vector_does_not_depend_on_the_other_images(photo):
    extractor = Extractor(backbones=[SHALLOW])
    samples = [Sample.of(DecodedImage(photo(n, 60), "JPEG", 60, 60, lossless=False)) for n in range(5)]
    alone = [extract(extractor, [sample], None, None) for sample in samples]
    assert np.array_equal(extract(extractor, samples, None, None), np.vstack(alone))


def test_no_pair_of_products_overflows_16_bits():
    """x86 without VNNI would clip such a sum."""
    tensors = map(numpy_helper.to_array, runtime.converted(SHALLOW).graph.initializer)
    levels = [array.astype(int) for array in tensors if array.dtype == np.int8]
    assert len(levels) == 6 and all(255 * np.abs(w[::2] + w[1::2]).max() < 2**15 for w in levels)


def test_it_converts_once_and_again_after_damage(views, converted_files, monkeypatch):
    first = runtime.features(SHALLOW, views)
    [file] = converted_files()
    with monkeypatch.context() as patch:
        patch.delattr(runtime, "converted")
        assert np.array_equal(runtime.features(SHALLOW, views), first)
    whole = file.read_bytes()
    file.write_bytes(whole[:1_000_000] + bytes(1000) + whole[1_001_000:])
    converted_files()
    assert np.array_equal(runtime.features(SHALLOW, views), first)
    assert converted_files() == [file] and file.read_bytes() == whole


def test_it_scores_where_the_cache_cannot_be_written(views, converted_files, tmp_path):
    (tmp_path / "cache").write_text("a file, so that even root cannot make the folder")
    assert np.isfinite(runtime.features(SHALLOW, views)).all()


def test_it_loads_no_torch_and_turns_telemetry_off():
    code = f"""
import os, sys, numpy
from core.features import extraction, extractor
backbone = extractor.Backbone.model_validate_json({SHALLOW.model_dump_json()!r})
extraction._features(backbone, numpy.zeros((1, 48, 48, 3), "u1"))
print("torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, env=environment) == b"False 1\n"


def test_what_int8_cannot_read_is_named(views):
    with pytest.raises(FauxlensError, match=r"no layer 'blocks\.12'"):
        runtime.features(clip("blocks.12"), views)
    with pytest.raises(FauxlensError, match="cannot run in int8"):
        runtime.features(SHALLOW.model_copy(update={"name": "resnet18.tv_in1k"}), views)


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
        network.features(clip("blocks.0", precision="float"), views)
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
