import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit, softmax

from core.errors import FauxlensError
from core.models import registry
from core.models.adding import add_hugging_face, add_onnx
from core.models.scoring import score_images

SCALING = {"mean": "0.5,0.4,0.3", "std": "0.25"}


def linear_network(path, shape, classes, softmax=False):
    """Write a linear classifier with its weights in a second file, and return the weights."""
    weights = np.random.default_rng(0).normal(0, 0.05, (3 * 8 * 8, classes)).astype(np.float32)
    nodes = [
        helper.make_node("Flatten", ["pixels"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
        helper.make_node("Softmax" if softmax else "Identity", ["logits"], ["out"]),
    ]
    taken = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, shape)
    given = helper.make_tensor_value_info("out", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "net", [taken], [given], [numpy_helper.from_array(weights, "weights")])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path, save_as_external_data=True, location="net.data", size_threshold=0)
    return weights


def probability(workspace, image):
    [row] = score_images(registry.load(workspace, "mine"), [image])
    return row.probability


@pytest.mark.parametrize(
    ("shape", "classes", "options", "expected"),
    [
        (["n", 3, 8, 8], 1, {"logits": True}, lambda logits: expit(logits[0])),
        ([4, 8, 8, 3], 2, {"logits": True, "fake_classes": ["0"]}, lambda logits: softmax(logits)[0]),
        ([1, 3, "h", "w"], 3, {"size": 8, "fake_classes": [1, 2]}, lambda logits: softmax(logits)[1:].sum()),
        (["n", 3, 8, 8], 1, {"logits": True, "short_side": 11}, lambda logits: expit(logits[0])),
    ],
)
def test_an_onnx_file_scores_as_torchvision_prepares(
    workspace, tmp_path, photo, shape, classes, options, expected
):
    from torchvision import transforms

    weights = linear_network(tmp_path / "net.onnx", shape, classes, softmax="logits" not in options)
    add_onnx(workspace, "mine", tmp_path / "net.onnx", SCALING | options)
    assert add_onnx(workspace, "mine", tmp_path / "net.onnx", SCALING | options).outcome == "unchanged"
    for name in ("net.onnx", "net.data"):
        (tmp_path / name).unlink()
    geometry = [transforms.Resize(options.get("short_side", (8, 8))), transforms.CenterCrop(8)]
    steps = [*geometry, transforms.ToTensor(), transforms.Normalize([0.5, 0.4, 0.3], 0.25)]
    pixels = transforms.Compose(steps)(image := photo(0, (75, 41))).numpy()
    pixels = pixels if shape[1] == 3 else pixels.transpose(1, 2, 0)
    assert probability(workspace, image) == pytest.approx(expected(pixels.ravel() @ weights), abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "classes", "options", "message"),
    [
        (["n", 3, 8, 8], 1, {}, "how its pixels are scaled"),
        (["n", 3, 8, 8], 1, SCALING, "--logits"),
        (["n", 3, 8, 8], 2, SCALING | {"logits": True}, "--fake-class, from 0 to 1"),
        (["n", 3, 8, 8], 2, SCALING | {"logits": True, "fake_classes": [2]}, "--fake-class, from 0 to 1"),
        (["n", 3, 8, 8], 1, SCALING | {"size": 9}, "8 × 8 px, not of 9"),
        (["n", 3, 8, 8], 1, SCALING | {"std": "0"}, "std"),
        (["n", 3, "h", "w"], 1, SCALING, "--size"),
        (["n", 192], 1, SCALING, "not one batch of RGB images"),
    ],
)
def test_nothing_about_an_onnx_file_is_guessed(workspace, tmp_path, shape, classes, options, message):
    linear_network(tmp_path / "net.onnx", shape, classes)
    with pytest.raises(FauxlensError, match=message):
        add_onnx(workspace, "mine", tmp_path / "net.onnx", options)
    assert not list(workspace.models_dir.glob("*"))


@pytest.fixture
def classifier(tmp_path):
    """`classifier(labels)` saves a tiny ViT in `tmp_path / "vit"`, and gives its class probabilities."""
    transformers = pytest.importorskip("transformers")

    def save(labels, kind="ViTForImageClassification"):
        transformers.set_seed(0)
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
        config = transformers.ViTConfig(
            image_size=32, initializer_range=0.5, id2label=dict(enumerate(labels)), **sizes
        )
        network = getattr(transformers, kind)(config).eval()
        processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
        for part in (network, processor):
            part.save_pretrained(tmp_path / "vit")
        return lambda image: network(**processor([image], return_tensors="pt")).logits.softmax(1)[0].tolist()

    return save


def test_a_hugging_face_classifier_scores_as_transformers_does(workspace, classifier, photo, tmp_path):
    folder, image = str(tmp_path / "vit"), photo(0, (70, 50))
    expected = classifier(["AI-generated", "human"])(image)
    add_hugging_face(workspace, "mine", folder)
    assert probability(workspace, image) == pytest.approx(expected[0], abs=1e-5)
    assert add_hugging_face(workspace, "mine", folder, fake_classes=["Human"]).outcome == "replaced"
    assert probability(workspace, image) == pytest.approx(expected[1], abs=1e-5)


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1"], ["fake", "real", "edited"], ["not ai", "real"]])
def test_unclear_labels_are_not_guessed(workspace, classifier, tmp_path, labels):
    classifier(labels)
    with pytest.raises(FauxlensError, match=rf"--fake-class. Its classes are: 0 \({labels[0]}\)"):
        add_hugging_face(workspace, "mine", str(tmp_path / "vit"))


def test_a_repository_s_code_pickles_and_missing_head_are_refused(workspace, classifier, tmp_path):
    folder = tmp_path / "vit"
    classifier(["real", "fake"], "ViTModel")
    with pytest.raises(FauxlensError, match="not a trained classifier"):
        add_hugging_face(workspace, "mine", str(folder))
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(FauxlensError, match="cannot load"):
        add_hugging_face(workspace, "mine", str(folder))
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(FauxlensError, match="safetensors weights"):
        add_hugging_face(workspace, "mine", str(folder))
