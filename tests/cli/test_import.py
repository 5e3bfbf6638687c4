"""`fauxlens models import`, as a user runs it."""

import json

import pytest
import timm
import torch
from safetensors.torch import save_file


def test_imported_weights_become_a_model_that_scores(cli, workspace, photo, tmp_path):
    network = timm.create_model("vit_small_patch16_224", num_classes=1)
    # With no weights in the head, every image gets the bias: odds of 3 to 1.
    network.head.load_state_dict({"weight": torch.zeros(1, 384), "bias": torch.tensor([3.0]).log()})
    source = tmp_path / "model.safetensors"
    save_file({f"vit.{name}": value for name, value in network.state_dict().items()}, source)
    photo(0).save(tmp_path / "a.jpg")

    imported = cli("models", "import", source, "--json", check=True)
    assert json.loads(imported.stdout) == {"model": "community-forensics-1"}
    [row] = json.loads(cli("score", tmp_path / "a.jpg", "--json", check=True).stdout)
    assert (row["model"], row["probability"]) == ("community-forensics-1", pytest.approx(0.75))


def test_a_damaged_checkpoint_is_refused_by_name_and_leaves_no_model(cli, workspace, tmp_path, query):
    (tmp_path / "best.pth").write_bytes(b"cut short")
    refused = cli("models", "import", tmp_path / "best.pth")
    assert refused.returncode == 1
    assert "best.pth is refused" in refused.stderr and "Traceback" not in refused.stderr
    assert query(workspace, "SELECT model FROM v_models") == []
