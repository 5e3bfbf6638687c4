"""Exported files, run by the very lines that the docs give."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from core.detectors.calibration import Calibration
from core.detectors.ensemble import Ensemble, Member
from core.detectors.finetune.detector import NetworkDetector
from core.detectors.finetune.network import Network
from core.detectors.finetune.pixels import prepare
from core.detectors.finetune.settings import Architecture, Preprocessing
from core.detectors.probe import Probe, ProbeConfig
from core.errors import UsageError
from core.features import backbones, presets, runtime
from core.features.extraction import extract
from core.features.extractor import Backbone, Extractor
from core.features.graph import Graph
from core.features.samples import Sample
from core.features.weights import PINNED
from core.imaging.loader import DecodedImage
from core.models import bundles
from core.models.adding import add_onnx
from core.models.exporting.export import export_model
from core.models.exporting.geometry import GraphImage
from core.models.model import assemble
from core.models.scoring import score_paths

LINES = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.S)[1]
INT8 = presets.CLIP_BASE.model_copy(
    update={"layers": ("blocks.0", "blocks.1:cls"), "size": 48, "whole": True, "precision": "int8"}
)
FLOAT = Backbone(name="resnet18.tv_in1k", weights=PINNED["resnet18.tv_in1k"], layers=["layer1"], size=42)


@pytest.fixture
def files(photo, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    photo(0, (90, 70)).save(tmp_path / "small.jpg")
    photo(1, (900, 500)).save(tmp_path / "large.jpg")
    photo(2, (420, 640)).save(tmp_path / "large.png")
    photo(3, (300, 200)).save(tmp_path / "turned.jpg", exif=turned)
    ImageOps.expand(photo(4, 120), 25, "white").save(tmp_path / "framed.png")
    Image.merge("RGBA", [*photo(5).split(), photo(6).convert("L")]).save(tmp_path / "clear.png")
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    photo(7).save(tmp_path / "srgb.jpg", icc_profile=srgb)
    photo(8).save(tmp_path / "profile.jpg", icc_profile=swapped)
    return sorted(tmp_path.glob("*.*g"))


def probe_on(backbone, files):
    """A random head whose logits spread widely over the files."""
    extractor = Extractor(backbones=[backbone])
    features = extract(extractor, [Sample(str(file), 70) for file in files], 80, None)
    weights = np.random.default_rng(0).normal(size=features.shape[1])
    weights /= (features @ weights).std()
    bias = -(features @ weights).mean()
    config = ProbeConfig(extractor=extractor, jpeg_quality=80, penalties=[1], bias=bias, reach=9)
    return Probe(config, weights, features.mean(0), features.std(0) + 1)


def network_on(files):
    torch.manual_seed(0)
    how = Preprocessing(size=32, short_side=40, mirror=True)
    network = Network(Architecture(backbone="test_resnet"), how, None)
    detector = NetworkDetector(network)
    logits = detector.logits(np.stack([prepare(Sample(str(file), 70), how) for file in files]))
    with torch.no_grad():
        network.head.bias.sub_(logits.mean()).div_(logits.std())
        network.head.weight.div_(logits.std())
    return detector


def ensemble_on(files):
    parts = {"probe": probe_on(FLOAT, files), "finetune": network_on(files)}
    calibration = Calibration(slope=1.5, intercept=0.2)
    return Ensemble(
        [
            (
                Member(
                    name=kind, method=kind, config=part.state()[0], calibration=calibration, weight=weight
                ),
                part,
            )
            for (kind, part), weight in zip(parts.items(), (0.7, 0.3), strict=True)
        ]
    )


@pytest.mark.parametrize("method", ["probe", "ensemble"])
def test_the_documented_lines_give_what_score_gives(method, files, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(backbones, "fast_dtype", lambda: torch.float32)
    detector = probe_on(INT8, files) if method == "probe" else ensemble_on(files)
    calibration = Calibration(slope=1.2, intercept=-0.3)
    card = assemble(detector, threshold=0.4, recipe="auto", method=method, calibration=calibration).card
    bundles.write(tmp_path / "model", card, detector.state()[1], [])
    export_model(None, str(tmp_path / "model"), tmp_path / "detector.onnx")
    expected = list(score_paths(bundles.read(tmp_path / "model"), files))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["score.py", *(row.path for row in expected)])
    capsys.readouterr()
    exec(LINES, {})
    _, probabilities, verdicts = zip(*map(str.split, capsys.readouterr().out.splitlines()), strict=True)
    assert np.array(probabilities, float) == pytest.approx([row.probability for row in expected], abs=0.005)
    assert list(verdicts) == [row.predicted for row in expected] and len(set(verdicts)) == 2

    graph = onnx.load("detector.onnx")
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    assert json.loads(graph.metadata_props[0].value)["threshold"] == 0.4


@pytest.fixture(scope="module")
def views():
    graph = Graph()
    image = GraphImage(graph, graph.input("image", np.uint8, ["height", "width", 3]))
    made = [
        image.view(image.inside_frame(), 48, "bicubic"),
        image.view(image.central_square(0.875), 48, "bicubic"),
        image.view(image.whole(), 48, "bilinear"),
        image.view(image.scaled_and_cropped(55, 48), 48, "bilinear"),
    ]
    joined = graph.op("Cast", graph.op("Concat", *made, axis=0), to=onnx.TensorProto.FLOAT)
    return runtime.session(graph.model({"views": joined}, [4, 48, 48, 3]).SerializeToString(), threads=1)


@settings(max_examples=30)
@given(st.tuples(*[st.integers(1, 400)] * 2), st.tuples(*[st.sampled_from([0, 0, 9, 40])] * 4))
def test_the_graph_crops_and_resizes_to_the_very_pixels_that_fauxlens_does(views, photo, size, frame):
    image = ImageOps.expand(photo(sum(size), size), frame, "black")
    sample = Sample.of(DecodedImage(image, "JPEG", *image.size, lossless=False))
    expected = [
        INT8.view(image),
        INT8.model_copy(update={"whole": False, "crop": 0.875}).view(image),
        prepare(sample, Preprocessing(size=48)),
        prepare(sample, Preprocessing(size=48, short_side=55)),
    ]
    [found] = views.run(None, {"image": np.asarray(image)})
    assert np.array_equal(found[:2], expected[:2])
    assert np.abs(found[2:] - expected[2:]).max() <= 1  # bilinear weights can tie; only float32 reads these


def test_other_methods_and_file_names_are_refused_and_nothing_is_written(trained, cli, tmp_path):
    refused = cli("models", "export", "champion", tmp_path / "a.onnx", workspace=trained)
    assert refused.returncode == 2 and "forensic-1 cannot be exported" in refused.stderr
    with pytest.raises(UsageError, match=r"ends in \.onnx"):
        export_model(trained, "starter", tmp_path / "photo.jpg")
    assert not list(tmp_path.glob("*.*"))


def test_an_exported_file_is_added_with_its_preprocessing_and_threshold(files, workspace, tmp_path):
    detector = probe_on(INT8, files)
    card = assemble(detector, threshold=0.4, recipe="auto", method="probe").card
    bundles.write(tmp_path / "model", card, detector.state()[1], [])
    export_model(None, str(tmp_path / "model"), file := tmp_path / "detector.onnx")
    with pytest.raises(UsageError, match="holds its own preprocessing"):
        add_onnx(workspace, "back", file, {"size": 48})
    assert add_onnx(workspace, "back", file, {}).threshold == 0.4
    original, added = (
        [row.probability for row in score_paths(bundles.read(folder), files)]
        for folder in (tmp_path / "model", workspace.models_dir / "back")
    )
    assert added == pytest.approx(original, abs=0.005)
