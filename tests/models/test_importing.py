import pickle
from fractions import Fraction

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn
from torchvision import transforms

from core.detectors.protocol import Context
from core.errors import FauxlensError
from core.features.samples import Sample
from core.imaging.loader import DecodedImage
from core.models import registry
from core.models.importing import convert, import_model

IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@pytest.fixture(scope="module")
def sight():
    """A network and checkpoint of Synthetic Sight's shape, with random weights."""
    torch.manual_seed(0)
    network = torchvision.models.resnet50(zero_init_residual=True)
    network.fc = nn.Sequential(
        nn.Linear(2048, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, 1)
    )
    return network.eval(), {
        "model_state_dict": network.state_dict(),
        "head_configuration": {"hidden_units": 256, "dropout": 0.3},
        "label_convention": {"Real": 0, "Fake": 1},
        "image_size": [64, 64],
        "decision_threshold": 0.51,
    }


def assert_scores_as(model, network, geometry, normalise, image):
    steps = transforms.Compose([*geometry, transforms.ToTensor(), transforms.Normalize(*normalise)])
    found = model.detector.score(
        [Sample.of(DecodedImage(image, "PNG", *image.size, lossless=True))], Context()
    )
    assert found.logits[0] == pytest.approx(network(steps(image)[None]).item(), abs=1e-4)


def test_a_synthetic_sight_checkpoint_scores_as_torchvision_does(sight, workspace, photo, tmp_path):
    network, checkpoint = sight
    mean, std = [0.5, 0.4, 0.3], [0.2, 0.3, 0.1]
    torch.save(checkpoint | {"normalize_mean": mean, "normalize_std": std}, tmp_path / "best.pth")
    model = registry.load(workspace, import_model(workspace, tmp_path / "best.pth"))
    assert (model.name, model.card.threshold) == ("synthetic-sight-1", 0.51)
    assert_scores_as(model, network, [transforms.Resize((64, 64))], (mean, std), photo(0, (150, 90)))


def test_community_forensics_weights_score_as_timm_does(photo, tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("vit_small_patch16_384", num_classes=1).eval()
    save_file(
        {f"vit.{name}": value for name, value in network.state_dict().items()}, tmp_path / "model.safetensors"
    )
    geometry = [transforms.Resize(440), transforms.CenterCrop(384)]
    assert_scores_as(
        convert(tmp_path / "model.safetensors"), network, geometry, IMAGENET, photo(0, (701, 523))
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label_convention": {"Real": 1, "Fake": 0}}, "label order"),
        ({"label_convention": {0: "Fake", 1: "Real"}}, "label order"),
        ({"image_size": 100_000}, "preprocessing.*size"),
        ({"image_size": [224, 160]}, "not a square"),
        ({"normalize_std": [0, 0, 0]}, "preprocessing.*std"),
        ({}, "architecture.*backbone.bn1.bias is missing"),
        ({"model_state_dict": {"fc.0.weight": torch.full((256, 2048), torch.nan)}}, "not numbers"),
        ({"model_state_dict": {}}, "lacks 'fc.0.weight'"),
        ({"extra": Fraction(1, 2)}, "more than tensors"),
    ],
)
def test_a_wrong_checkpoint_is_refused_by_name(sight, workspace, tmp_path, changes, message):
    head_only = {"model_state_dict": {"fc.0.weight": torch.zeros(256, 2048)}}
    torch.save(sight[1] | head_only | changes, tmp_path / "best.pth")
    with pytest.raises(FauxlensError, match=f"best.pth is refused: .*{message}"):
        import_model(workspace, tmp_path / "best.pth")
    assert registry.champion(workspace) is None


@pytest.mark.parametrize("name", ["model.pt", "model.safetensors"])
@pytest.mark.parametrize("content", [None, b"", b"hello there", b"PK\3\4 cut short", pickle.dumps([1], 2)])
def test_other_files_are_refused(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(FauxlensError, match="is refused"):
        convert(tmp_path / name)
